"""From the models' answers to a verdict: P(folder) = P(not spam) × P(folder | not spam)."""

import math
from typing import NamedTuple

import numpy as np

from nbfilter.config.model import Model
from nbfilter.engine.memory import Memory
from nbfilter.entry import SPAM_ID
from nbfilter.lessons import Reading
from nbfilter.model import plain
from nbfilter.model.belonging import kept_shares
from nbfilter.model.folders import LINEAR_SHARPNESS, FolderModel, Opinion, Opinions
from nbfilter.model.personal import Personal
from nbfilter.model.spam import Evidence, Placed, SharedSpam, SpamModel, place
from nbfilter.model.weighting import Floats, log_odds_of, logistic
from nbfilter.verdict import HAM, SPAM, UNSURE, Verdict

_ENOUGH_FOR_A_FOLDER = 2
_WORTH_OF_A_COPY = 3.5
_LEAD_OF_A_COPY = 1.05
COPY = "a copy of a corrected message"
PLAIN = ("multinomial", "bernoulli")


class Judgement(NamedTuple):
    """A verdict, and the working that a lesson or an explanation goes on from.

    `shifts` names each addition to the log-odds of spam that came from no one feature.
    """

    verdict: Verdict
    model: SpamModel
    placed: Placed
    evidence: Evidence
    shifts: list[tuple[str, float]]
    opinions: Opinions | None
    copy_of: int | None


def judge(
    memory: Memory, personal: Personal | None, reading: Reading, settings: Model, sort: bool = True
) -> Judgement:
    placed = place(reading.features)
    model = personal.spam if personal and any(personal.spam.members) else memory.spam
    evidence = model.evidence(placed)
    folders = personal.folders if sort and personal and personal.folders.has_folders() else None
    copy_of = None if settings.kind in PLAIN else _copy_of(memory, personal, reading)

    log_odds = _spam_log_odds(memory.spam, model, placed, evidence, settings)
    shifts = []
    if folders and not model.messages[True]:
        # Laplace's rule of succession bounds the chance.
        shifts.append(("no spam has been seen", -math.log(folders.messages.sum() + 1)))
    log_odds += sum(by for _, by in shifts)
    if copy_of is not None:
        shifts.append((COPY, _shift_for_a_copy(log_odds, copy_of == SPAM_ID, settings)))
        log_odds += shifts[-1][1]
    spam, not_spam = logistic(log_odds), logistic(-log_odds)

    opinions, choice = None, None
    is_ready = model.is_ready() or copy_of is not None
    knows_enough = is_ready
    posteriors = {HAM: not_spam, SPAM: spam}
    if folders:
        opinions = folders.opinions(reading.features, reading.sent_at)
        chances = _folder_chances(folders, reading, opinions, settings)
        if settings.kind == "combined" and _expects_other_mail(model, folders):
            holders = model.holders(placed.slots[: len(opinions.counts)])
            chances *= kept_shares(
                reading.features, opinions.counts, folders.messages, holders, sum(model.messages)
            )
            chances[0] += max(0.0, 1 - chances.sum())
        if copy_of in folders.columns:
            _put_in_the_lead(chances, folders.columns[copy_of])
        posteriors[HAM], *others = (chances * not_spam).tolist()
        for known, chance, messages in zip(
            folders.classes, others, folders.messages[1:].tolist(), strict=True
        ):
            if messages:
                posteriors[known.name] = chance
        knows_enough = is_ready or int(np.sum(folders.messages >= _ENOUGH_FOR_A_FOLDER)) > 1
        best = int(chances.argmax())
        if best and (copy_of in folders.columns or others[best - 1] >= settings.folder_threshold):
            choice = folders.classes[best - 1]
            knows_enough = knows_enough or bool(folders.messages[best] >= _ENOUGH_FOR_A_FOLDER)

    if copy_of == SPAM_ID or (spam >= settings.spam_threshold and is_ready):
        label, choice = SPAM, None
    elif copy_of is None and (spam >= settings.unsure_threshold or not knows_enough):
        label, choice = UNSURE, None
    else:
        label = choice.name if choice else HAM
    ranked = dict(sorted(posteriors.items(), key=lambda item: -item[1]))
    verdict = Verdict(label, ranked, choice.folder if choice else None)
    return Judgement(verdict, model, placed, evidence, shifts, opinions, copy_of)


def folder_weights(folders: FolderModel, settings: Model) -> Floats:
    if settings.kind == "linear":
        return np.array([2 * LINEAR_SHARPNESS * (opinion == Opinion.LINEAR) for opinion in Opinion])
    return np.array(folders.mixture.weights())


def plain_terms(counts: plain.Counts, settings: Model) -> tuple[Floats, Floats]:
    return plain.terms(counts, settings.kind == "bernoulli", settings.smoothing)


def _copy_of(memory: Memory, personal: Personal | None, reading: Reading) -> int | None:
    own = personal.corrections.copies.class_of(reading.features) if personal else None
    return memory.common.copies.class_of(reading.features) if own is None else own


def _shift_for_a_copy(log_odds: float, is_spam: bool, settings: Model) -> float:
    """Up to the threshold, or against strong evidence only into the lead: a correction can be a slip."""
    sign, goal = (1, settings.spam_threshold) if is_spam else (-1, 1 - settings.unsure_threshold)
    own = sign * log_odds
    wanted = min(max(own + _WORTH_OF_A_COPY, 0.2), log_odds_of(goal) + 0.2) + 0.1 * logistic(own)
    return sign * max(0.0, wanted - own)


def _spam_log_odds(
    shared: SharedSpam, model: SpamModel, placed: Placed, evidence: Evidence, settings: Model
) -> float:
    if settings.kind in PLAIN:
        priors, added = plain_terms(shared.counts(np.unique(placed.slots)), settings)
        ham, spam = priors + added.sum(axis=0)
        return float(spam - ham)
    return model.log_odds(evidence, settings.kind != "linear")


def _folder_chances(folders: FolderModel, reading: Reading, opinions: Opinions, settings: Model) -> Floats:
    if settings.kind in PLAIN:
        priors, added = plain_terms(folders.counts(reading.features), settings)
        return folders.probabilities(priors + added.sum(axis=0))
    chances = folders.probabilities(folder_weights(folders, settings) @ opinions.scores)
    return folders.reliability.adjusted(chances) if settings.kind == "combined" else chances


def _expects_other_mail(model: SpamModel, folders: FolderModel) -> bool:
    """Not if someone has named two or more classes of their own, and no ham: those are then all there are."""
    sorted_away = folders.messages[1:]
    return (
        any(known.bound for known in folders.classes)
        or bool(np.count_nonzero(sorted_away) < 2)
        or bool(folders.messages[0] > 0)
        or bool(model.messages[False] > sorted_away.sum() + sum(folders.beyond))
    )


def _put_in_the_lead(chances: Floats, column: int) -> None:
    """No more than that, as people do file copies of one message in different folders."""
    rival = float(np.delete(chances, column).max())
    chances[column] = max(chances[column], _LEAD_OF_A_COPY * rival)
    chances /= chances.sum()
