"""Take a judgement apart into clues whose weights add up to its log-odds. The caller holds the lock."""

import math
from collections import defaultdict
from collections.abc import Iterable

from nbfilter.engine.judging import Judgement
from nbfilter.explanation import Clue, Explanation, Question
from nbfilter.model.arithmetic import TINY
from nbfilter.model.scorers import Scorer, Terms
from nbfilter.tokens.naming import Name
from nbfilter.verdict import HAM, SPAM

WHOLE = "message"


def explain(scorer: Scorer, judgement: Judgement, names: list[Name]) -> Explanation:
    """`names` has one for each of the message's features."""
    spam = judgement.spam
    terms = spam.terms(scorer)
    questions = [_question(SPAM, "not spam", terms, names, spam.shifts)]
    if found := folder_terms(scorer, judgement):
        subject, rival, terms, shifts = found
        questions.append(_question(subject, rival, terms, names, shifts))
    return Explanation(judgement.verdict, questions)


def folder_terms(
    scorer: Scorer, judgement: Judgement
) -> tuple[str, str, Terms, list[tuple[str, float]]] | None:
    """The two likeliest classes that are not spam, and the terms and shifts of one against the other."""
    rivals = [name for name, chance in judgement.verdict.posteriors.items() if chance and name != SPAM]
    if not (sorting := judgement.folders) or len(rivals) < 2:
        return None
    folders, (subject, rival) = sorting.model, rivals[:2]
    columns = {known.name: folders.columns[known.id] for known in folders.classes} | {HAM: 0}
    ours, theirs = columns[subject], columns[rival]
    terms = scorer.folder_terms(folders, sorting.scores, ours, theirs)
    so_far = terms.prior + float(terms.weights.sum()) + sum(weight for _, weight in terms.others)
    shifts = []
    for reason, chances in sorting.stages:
        # Ham has no chance while it has no mail, until a step gives it what a folder may not keep.
        if chances[ours] and chances[theirs]:
            log_odds = math.log(chances[ours]) - math.log(chances[theirs])
            shifts.append((reason, log_odds - so_far))
            so_far = log_odds
    return subject, rival, terms, shifts


def _question(
    subject: str, rival: str, terms: Terms, names: list[Name], shifts: Iterable[tuple[str, float]]
) -> Question:
    merged: defaultdict[Name, float] = defaultdict(float)
    for place, weight in zip(terms.places.tolist(), terms.weights.tolist(), strict=True):
        merged[names[place]] += weight
    for reason, weight in (*terms.others, *shifts):
        if abs(weight) > TINY:
            merged[WHOLE, reason] += weight
    clues = [Clue(*name, weight) for name, weight in merged.items()]
    clues.sort(key=lambda clue: -clue.weight)
    return Question(subject, rival, terms.prior, clues, terms.prior + sum(clue.weight for clue in clues))
