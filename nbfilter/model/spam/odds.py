"""From evidence to log-odds: the prior and the slope, given how much has been learned. Never fails."""

import math
from typing import NamedTuple

from nbfilter.model.parameters import Parameters, SpamScoring
from nbfilter.model.spam.evidence import Evidence


class Odds(NamedTuple):
    """What turns evidence into log-odds, for one user while the model stands still.

    `unit` is the log-odds for one unit of score, and `lone_discount` the share of lone score to take off.
    """

    prior: float
    unit: float
    lone_discount: float
    rule: SpamScoring

    def of(self, evidence: Evidence) -> tuple[float, float]:
        """With the prior; and how much is to be taken off that because it rests on a single lesson."""
        prior, unit, lone_discount, rule = self
        log_odds = prior + unit * (evidence.counts + evidence.linear)
        discount = unit * lone_discount * (evidence.lone - rule.lone_allowed)
        return log_odds, max(0.0, min(discount, log_odds - rule.lone_floor)) if discount > 0 else 0.0


def odds_for(parameters: Parameters, ham: int, spam: int, misses: int, own_ham: int) -> Odds:
    """Of a model with that many messages, and spam that it had missed, for a user with `own_ham`."""
    rule = parameters.spam
    prior = _prior(parameters, ham, spam, misses, own_ham)
    lone_discount = rule.lone_discount * spam / (spam + rule.lone_onset)
    return Odds(prior, rule.slope * maturity_at(min(ham, spam), rule), lone_discount, rule)


def maturity_at(fewest: int, rule: SpamScoring) -> float:
    """Scores are drawn towards zero while one side is all but unknown."""
    start = fewest + rule.maturity_start
    return start / (start + rule.maturity_lag)


def _prior(parameters: Parameters, ham: int, spam: int, misses: int, own_ham: int) -> float:
    rule, enough = parameters.prior, parameters.spam.enough
    is_ready = min(ham, spam) >= enough
    if ham < spam:
        ham = min(max(ham, own_ham), spam)
    lean = math.log((spam + enough) / (ham + enough))
    missed = math.pow(misses / (spam + rule.missed_padding), rule.missed_power)
    score = rule.even * ham / (ham + rule.known_ham)
    well_taught = rule.well_taught * max(0.0, 1 - rule.well_taught_from / (own_ham + spam + 1))
    score += max(well_taught, rule.missed_spam * missed) * own_ham / (own_ham + rule.known_ham)
    if is_ready and lean > 0:
        scarcity = min(1.0, math.pow(rule.scarce_below / ham, rule.ham_fading)) * min(
            1.0, lean / rule.ham_onset
        )
        score -= rule.scarce_ham * min(lean, rule.ham_most_lean) * scarcity
    elif is_ready:
        scarcity = min(-lean, 1.0) * min(1.0, rule.scarce_below / spam)
        fading = min(1.0, math.pow(rule.very_scarce_below / spam, rule.spam_fading))
        excess = rule.very_scarce_spam * max(0.0, -lean - rule.spam_onset) * fading
        # Both make up for spam that was never taught, so they do not add up.
        score = max(score + rule.young * scarcity, rule.scarce_spam * scarcity + excess)
    return parameters.spam.slope * score
