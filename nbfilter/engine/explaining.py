"""Take a judgement apart into clues whose weights add up to its log-odds."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from nbfilter.config.model import Model
from nbfilter.engine.judging import COPY, PLAIN, Judgement, folder_weights, plain_terms
from nbfilter.explanation import Clue, Explanation, Question
from nbfilter.lessons import Reading
from nbfilter.model.folders import FolderModel, Opinion, Opinions
from nbfilter.model.spam import SharedSpam
from nbfilter.tokens.naming import Name
from nbfilter.verdict import HAM, SPAM

_WHOLE = "message"
_OPINIONS = {
    Opinion.AVERAGE_LIKENESS: "likeness to the folder's mail",
    Opinion.NEAREST: "the most similar messages",
    Opinion.NEAREST_IN_TIME: "similar messages of about that date",
    Opinion.ACTIVITY: "the folder's use around that date",
    Opinion.SENDER: "where this sender's mail goes",
    Opinion.TWIN: "a nearly identical message",
}


def explain(
    model: SharedSpam,
    folders: FolderModel | None,
    judgement: Judgement,
    reading: Reading,
    names: list[Name],
    settings: Model,
) -> Explanation:
    questions = [_spam_question(model, judgement, names, settings)]
    if folders and judgement.opinions and len(_rivals(judgement)) > 1:
        questions.append(_folder_question(folders, judgement, judgement.opinions, reading, names, settings))
    return Explanation(judgement.verdict, questions)


def _spam_question(model: SharedSpam, judgement: Judgement, names: list[Name], settings: Model) -> Question:
    if settings.kind in PLAIN:
        slots, first = np.unique(judgement.placed.slots, return_index=True)
        priors, added = plain_terms(model.counts(slots), settings)
        prior, weights, names = priors[1] - priors[0], added[:, 1] - added[:, 0], [names[at] for at in first]
    else:
        prior, bayes_unit, linear_unit = judgement.model.units(settings.kind != "linear")
        bayes, linear = judgement.model.contributions(judgement.placed)
        weights = bayes_unit * bayes + linear_unit * linear
    clues = list(zip(names, weights.tolist(), strict=True))
    return _question(
        SPAM, "not spam", float(prior), clues + [((_WHOLE, why), by) for why, by in judgement.shifts]
    )


def _folder_question(
    folders: FolderModel,
    judgement: Judgement,
    opinions: Opinions,
    reading: Reading,
    names: list[Name],
    settings: Model,
) -> Question:
    subject, rival = _rivals(judgement)[:2]
    columns = {known.name: folders.columns[known.id] for known in folders.classes} | {HAM: 0}
    ours, theirs = columns[subject], columns[rival]
    clues: list[tuple[Name, float]] = []
    if settings.kind in PLAIN:
        priors, added = plain_terms(folders.counts(reading.features), settings)
        prior, weights = priors[ours] - priors[theirs], added[:, ours] - added[:, theirs]
    else:
        mixture = folder_weights(folders, settings)
        leads = mixture * (opinions.scores[:, ours] - opinions.scores[:, theirs])
        rates = folders.log_rates(opinions.counts)
        weights = mixture[Opinion.COUNTS] * opinions.count_weights * (rates[:, ours] - rates[:, theirs])
        weights += mixture[Opinion.LINEAR] * (
            folders.linear_terms(opinions, ours) - folders.linear_terms(opinions, theirs)
        )
        prior = leads[Opinion.SIZE]
        clues = [((_WHOLE, text), float(leads[opinion])) for opinion, text in _OPINIONS.items()]
    clues += zip(names, weights.tolist(), strict=False)
    chances = judgement.verdict.posteriors
    rest = math.log(chances[subject]) - math.log(chances[rival]) - prior - sum(weight for _, weight in clues)
    clues.append(((_WHOLE, "calibration" if judgement.copy_of is None else COPY), float(rest)))
    return _question(subject, rival, float(prior), clues)


def _rivals(judgement: Judgement) -> list[str]:
    return [name for name, chance in judgement.verdict.posteriors.items() if chance and name != SPAM]


def _question(subject: str, rival: str, prior: float, weights: Iterable[tuple[Name, float]]) -> Question:
    merged: defaultdict[Name, float] = defaultdict(float)
    for name, weight in weights:
        merged[name] += weight
    clues = sorted(
        (Clue(*name, weight) for name, weight in merged.items() if abs(weight) > 1e-9),
        key=lambda c: -c.weight,
    )
    return Question(subject, rival, prior, clues, prior + sum(clue.weight for clue in clues))
