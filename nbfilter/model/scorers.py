"""The kinds of model, behind one interface. `scorer_for` is the only place that reads `model.kind`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from nbfilter.config.model import Model
from nbfilter.model import naive_bayes
from nbfilter.model.arithmetic import Floats, Whole
from nbfilter.model.folders.chances import (
    ONLY_MISTAKES,
    SIGNALS_ALONE,
    TRACK_RECORD,
    UNFAMILIAR,
    Stages,
    by_sender,
    for_mistakes,
    without_weak_guesses,
)
from nbfilter.model.folders.scoring import FolderModel, Scores
from nbfilter.model.folders.signals import LINEAR, SIGNALS, Signal
from nbfilter.model.parameters import Parameters
from nbfilter.model.spam.evidence import Weighed
from nbfilter.model.spam.odds import Odds
from nbfilter.model.spam.scoring import SpamModel
from nbfilter.model.spam.vectors import slots_of

# On its own the linear signal needs more weight than it is trained with.
_LINEAR_ALONE = 8.0


class Terms(NamedTuple):
    """A score taken apart: `weights[i]` is the share of the message's feature number `places[i]`.

    `others` names the shares that come from no one feature.
    """

    prior: float
    places: Whole
    weights: Floats
    others: Sequence[tuple[str, float]] = ()


class Scorer(Protocol):
    """How the models are built and trained, and how their answers are read."""

    @property
    def parameters(self) -> Parameters: ...

    @property
    def signals(self) -> Sequence[Signal]: ...

    @property
    def training(self) -> str:
        """A database records this. Two scorers can share one only if they agree on it."""

    def spam_log_odds(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> float:
        """Of the message that has this number among those that were weighed."""

    def spam_terms(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> Terms: ...

    def folder_chances(
        self, folders: FolderModel, scores: Scores, spam: SpamModel, sender: int
    ) -> Stages: ...

    def folder_terms(self, folders: FolderModel, scores: Scores, ours: int, theirs: int) -> Terms:
        """Of the log-odds of one column against another."""


class Mixed:
    """Counts and linear weights for spam, and a mixture of signals for folders."""

    def __init__(self, method: str, parameters: Parameters, signals: Sequence[Signal] = SIGNALS) -> None:
        self.parameters = parameters
        self.signals = signals
        self.training = f"{method}/{parameters.stored.version}"

    def spam_log_odds(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> float:
        log_odds, discount = odds.of(weighed.evidence[number])
        return log_odds - discount

    def spam_terms(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> Terms:
        weights = odds.unit * weighed.terms(number).astype(np.float64)
        _, discount = odds.of(weighed.evidence[number])
        others = [("clues that only one spam has had", -discount)]
        return Terms(odds.prior, np.arange(len(weights)), weights, others)

    def folder_chances(self, folders: FolderModel, scores: Scores, spam: SpamModel, sender: int) -> Stages:
        chances, found, census = folders.mixed(scores), scores.found, scores.found.census
        stages = [(SIGNALS_ALONE, chances)]
        allowance = self.parameters.only_mistakes
        share = folders.mixture.only_mistakes(allowance.onset) if allowance else 0.0
        if allowance and share:
            chances = for_mistakes(folders, scores, share, allowance)
            stages.append((ONLY_MISTAKES, chances))
        if self.parameters.folders.has_reliability_curve:
            chances = folders.reliability.adjusted(chances)
            stages.append((TRACK_RECORD, chances))
        if (rule := self.parameters.open_set) and (census.has_dormant or _expects_other_mail(spam, folders)):
            holders = spam.holders(slots_of(found.features)) - found.left_out
            familiarity = census.familiarity(sum(spam.messages), rule)
            chances = chances * familiarity.kept_shares(found.groups, found.counts, holders)
            chances[0] += max(0.0, 1 - sum(chances.tolist()))
            stages.append((UNFAMILIAR, chances))
        if allowance and share:
            chances = without_weak_guesses(chances, share, allowance)
            stages.append((ONLY_MISTAKES, chances))
        return stages + by_sender(chances, folders.habits, sender, self.parameters.filing)

    def folder_terms(self, folders: FolderModel, scores: Scores, ours: int, theirs: int) -> Terms:
        found = scores.found
        prior, weights, others = 0.0, np.zeros(len(found.places)), []
        gaps = (scores.table[:, ours] - scores.table[:, theirs]).tolist()
        for signal, weight, gap in zip(self.signals, folders.mixture.weights(), gaps, strict=True):
            lead = weight * gap
            if signal.terms:
                weights += weight * signal.terms(found, ours, theirs)
            elif signal.description:
                others.append((signal.description, lead))
            else:
                prior += lead
        return Terms(prior, found.places, weights, others)


class Textbook(Mixed):
    """Plain naive Bayes on the counts that `combined` trains. For spam it uses the shared ones alone."""

    def __init__(self, is_bernoulli: bool, smoothing: float) -> None:
        usual = Parameters()
        super().__init__(
            "combined",
            replace(
                usual,
                near_duplicates=replace(usual.near_duplicates, remembered=0),
                senders=None,
                padding=None,
            ),
        )
        self._is_bernoulli, self._smoothing = is_bernoulli, smoothing

    def spam_log_odds(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> float:
        terms = self.spam_terms(model, odds, weighed, number)
        return terms.prior + float(terms.weights.sum())

    def spam_terms(self, model: SpamModel, odds: Odds, weighed: Weighed, number: int) -> Terms:
        slots, places = np.unique(weighed.vector.of(number).slots, return_index=True)
        priors, added = self._terms(model.shared.counts(slots))
        return Terms(float(priors[1] - priors[0]), places, added[:, 1] - added[:, 0])

    def folder_chances(self, folders: FolderModel, scores: Scores, spam: SpamModel, sender: int) -> Stages:
        priors, added = self._terms(folders.counts(scores.found.features))
        return [(SIGNALS_ALONE, scores.probabilities(priors + added.sum(axis=0)))]

    def folder_terms(self, folders: FolderModel, scores: Scores, ours: int, theirs: int) -> Terms:
        priors, added = self._terms(folders.counts(scores.found.features))
        return Terms(
            float(priors[ours] - priors[theirs]), scores.found.places, added[:, ours] - added[:, theirs]
        )

    def _terms(self, counts: naive_bayes.Counts) -> tuple[Floats, Floats]:
        return naive_bayes.terms(counts, self._is_bernoulli, self._smoothing)


def _linear(settings: Model) -> Scorer:
    usual = Parameters()
    parameters = replace(
        usual,
        spam=replace(usual.spam, count_weight=0.0),
        folders=replace(usual.folders, has_reliability_curve=False),
        only_mistakes=None,
        open_set=None,
    )
    return Mixed("linear", parameters, [LINEAR._replace(weight=_LINEAR_ALONE, reach=0.0)])


_SCORERS: dict[str, Callable[[Model], Scorer]] = {
    "combined": lambda settings: Mixed("combined", Parameters()),
    "linear": _linear,
    "multinomial": lambda settings: Textbook(False, settings.smoothing),
    "bernoulli": lambda settings: Textbook(True, settings.smoothing),
}


def scorer_for(settings: Model) -> Scorer:
    return _SCORERS[settings.kind](settings)


def _expects_other_mail(spam: SpamModel, folders: FolderModel) -> bool:
    """Not if someone has named two or more classes of their own, and no ham: those are then all there are."""
    sorted_away = folders.messages[1:]
    return (
        bool(folders.messages[0])
        or any(known.bound for known in folders.classes)
        or bool(np.count_nonzero(sorted_away) < 2)
        or bool(spam.messages[False] > sorted_away.sum() + sum(folders.too_old))
    )
