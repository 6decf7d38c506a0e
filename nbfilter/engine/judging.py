"""From the models' answers to a verdict: P(folder) = P(not spam) × P(folder | not spam)."""

from typing import NamedTuple

from nbfilter.config.model import Model
from nbfilter.engine.memory import Memory
from nbfilter.entry import SPAM_ID
from nbfilter.lessons import Reading
from nbfilter.model.personal import Personal
from nbfilter.model.spam import Evidence, Placed, place
from nbfilter.model.weighting import logistic
from nbfilter.verdict import HAM, SPAM, UNSURE, Verdict

# With fewer messages than this of spam, or of the rest, nothing is called spam.
ENOUGH = 5
_DOUBT_OF_A_COPY = 0.005


class Judgement(NamedTuple):
    verdict: Verdict
    placed: Placed
    evidence: Evidence


def is_ready(memory: Memory) -> bool:
    return min(memory.spam.messages) >= ENOUGH


def judge(memory: Memory, personal: Personal | None, reading: Reading, settings: Model) -> Judgement:
    placed = place(reading.features)
    evidence = memory.spam.evidence(placed)
    spam = logistic(5 * (evidence.bayes + evidence.linear))
    copy_of = personal.corrections.copies.class_of(reading.features) if personal else None
    if copy_of is None:
        copy_of = memory.common.copies.class_of(reading.features)
    if copy_of is not None:
        spam = _DOUBT_OF_A_COPY * spam + (1 - _DOUBT_OF_A_COPY) * (copy_of == SPAM_ID)
    shares, folders = {HAM: 1.0}, {}
    if personal and personal.folders.classes:
        found = personal.folders.posteriors(reading.features)
        if copy_of in personal.folders.columns:
            found *= _DOUBT_OF_A_COPY
            found[personal.folders.columns[copy_of]] += 1 - _DOUBT_OF_A_COPY
        folders = {known.name: known.folder for known in personal.folders.classes}
        shares = dict(zip([HAM, *folders], found.tolist(), strict=True))
    posteriors = {name: share * (1 - spam) for name, share in shares.items()} | {SPAM: spam}
    posteriors = dict(sorted(posteriors.items(), key=lambda item: -item[1]))
    best = next(iter(posteriors))
    if copy_of is None and not is_ready(memory):
        label = UNSURE
    elif spam >= settings.unsure_threshold:
        label = SPAM if spam >= settings.spam_threshold else UNSURE
    else:
        label = best if best in folders and posteriors[best] >= settings.folder_threshold else HAM
    return Judgement(Verdict(label, posteriors, folders.get(label)), placed, evidence)
