"""Ask the two questions of a message, and give a verdict: P(folder) = P(not spam) × P(folder | not spam).

The caller holds the replica's lock. No message makes this raise.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from nbfilter.config.model import Model
from nbfilter.engine import forwarders
from nbfilter.engine.model_cache import ModelCache
from nbfilter.engine.unpadding import padding_shift
from nbfilter.entry import SPAM_ID
from nbfilter.lessons import Reading
from nbfilter.model import near_duplicates, upstream
from nbfilter.model.arithmetic import Floats, log_odds_of, logistic
from nbfilter.model.folders.chances import Stages
from nbfilter.model.folders.scoring import FolderModel, Scores
from nbfilter.model.labels import FolderAnswer, SpamAnswer, decide
from nbfilter.model.near_duplicates import Correction
from nbfilter.model.scorers import Scorer
from nbfilter.model.senders import History
from nbfilter.model.spam.scoring import Evidence, SpamModel
from nbfilter.model.spam.vectors import Vector
from nbfilter.model.users import UserModel
from nbfilter.origin import Origin
from nbfilter.screening import CALLED_SPAM
from nbfilter.verdict import HAM, SPAM, UNSURE, Cause, Decider, Verdict

COPY = "a copy of a corrected message"
_JUNKED = "mail from this sender was moved to Junk"
_RESCUED = "mail from this sender was put right"
_OVERRULED = "mail from this sender was rescued from the upstream filter"
_BY_THE_MODEL = Cause()


class SpamWorking(NamedTuple):
    """`shifts` names each addition to the log-odds that came from no one feature.

    `cause` is what had the last word on whether it is spam.
    """

    model: SpamModel
    vector: Vector
    evidence: Evidence
    shifts: list[tuple[str, float]]
    log_odds: float
    own_ham: int
    settled: bool | None
    cause: Cause


class FolderWorking(NamedTuple):
    """`chances` has one for each of the model's columns, given that the message is not spam.

    `stages` led to them, and `copied` is the column that a correction of a close copy speaks for.
    """

    model: FolderModel
    scores: Scores
    stages: Stages
    copied: int | None

    @property
    def chances(self) -> Floats:
        return self.stages[-1][1]


class Judgement(NamedTuple):
    """A verdict, and the working that a lesson or an explanation goes on from.

    `copy_of` is the class of a corrected message that this one is a close copy of.
    """

    verdict: Verdict
    spam: SpamWorking
    folders: FolderWorking | None
    copy_of: int | None


def judge(
    cache: ModelCache,
    user: UserModel | None,
    reading: Reading,
    settings: Model,
    sort: bool = True,
    taught: int | None = None,
) -> Judgement:
    """`taught` is the class that the message is about to be learned as. Folders learn with sorting off."""
    folders = user.folders if sort and user and user.folders.has_folders() else None
    if folders and taught is None and not folders.sorts:
        folders = None
    model = user.spam if user and any(user.spam.members) else cache.spam
    copied = user.corrections.closest(reading.features, model) if user else None
    copied = copied or cache.corrections.closest(reading.features, model)
    copy_of = copied.class_id if copied else None
    if taught is not None:
        # The ledger keeps no text, and a rebuild must find what the lesson found.
        reading = reading._replace(own_text=b"")
    spam = _ask_if_spam(cache, user, model, reading, copied, settings)
    spam_chance, other_chance = logistic(spam.log_odds), logistic(-spam.log_odds)
    posteriors = {HAM: other_chance, SPAM: spam_chance}
    sorting, folder = None, FolderAnswer()
    if folders:
        sorting = _ask_which_folder(cache.scorer, folders, model, reading, copy_of, taught)
        posteriors |= _by_name(folders, sorting.chances * other_chance)
        folder = _folder_answer(sorting, other_chance, cache.scorer.parameters.folders.enough)

    label, mailbox = decide(SpamAnswer(spam_chance, model.is_ready(), spam.settled), folder, settings)
    ranked = dict(sorted(posteriors.items(), key=lambda item: -item[1]))
    cause = Cause(Decider.TOO_LITTLE_LEARNED) if label == UNSURE and not model.is_ready() else spam.cause
    return Judgement(Verdict(label, ranked, mailbox, cause), spam, sorting, copy_of)


def as_not_spam(judgement: Judgement, scorer: Scorer, settings: Model) -> Verdict:
    """The verdict, given that the message is not spam: only the question of its folder is left."""
    posteriors, folder = {HAM: 1.0}, FolderAnswer()
    if sorting := judgement.folders:
        posteriors = _by_name(sorting.model, sorting.chances)
        folder = _folder_answer(sorting, 1.0, scorer.parameters.folders.enough)
    label, mailbox = decide(SpamAnswer(0.0, is_ready=False, settled=False), folder, settings)
    return Verdict(label, dict(sorted(posteriors.items(), key=lambda item: -item[1])) | {SPAM: 0.0}, mailbox)


def _ask_if_spam(
    cache: ModelCache,
    user: UserModel | None,
    model: SpamModel,
    reading: Reading,
    copied: Correction | None,
    settings: Model,
) -> SpamWorking:
    # What was taught with no user is everyone's own.
    own_ham = cache.senders.good_mail_seen(model.parameters.prior)
    if user and user.senders is not cache.senders:
        own_ham += user.senders.good_mail_seen(model.parameters.prior)
    vector = model.vector(reading.features)
    evidence = model.evidence(vector)
    settled, found = _history(cache, user, reading.origin)
    if settled is None and forwarders.is_strangers_forward(cache, user, reading):
        settled = _history(cache, user, forwarders.as_forwarder(reading.origin)).settled
    shifts = list(found)
    # Until good mail is known, the lack of any from this sender says nothing.
    settled = None if settled and not model.is_ready() else settled
    if user and user.folders.has_folders() and not model.messages[True]:
        # Laplace's rule of succession bounds the chance.
        shifts.append(("no spam has been seen", -math.log(user.folders.messages.sum() + 1)))
    log_odds = cache.scorer.spam_log_odds(model, vector, evidence, own_ham) + sum(by for _, by in shifts)
    reason = _JUNKED if settled else _RESCUED
    cause = _BY_THE_MODEL
    if copied:
        settled, reason = copied.class_id == SPAM_ID, COPY
    if settled is not None:
        cause = Cause(Decider.COPY, _described(copied)) if copied else Cause(Decider.SENDER_HISTORY, reason)
        goal = settings.spam_threshold if settled else 1 - settings.unsure_threshold
        shifts.append(
            (reason, near_duplicates.shift(log_odds, settled, goal, model.parameters.near_duplicates))
        )
        log_odds += shifts[-1][1]
    elif rule := model.parameters.padding:
        history = sum(by for _, by in shifts)
        if unpadded := padding_shift(model, reading, evidence, history, log_odds, settings, rule):
            shifts.append(unpadded)
            log_odds += unpadded[1]
    if settled is None and found and _tipped(log_odds, sum(by for _, by in found), settings):
        cause = Cause(Decider.SENDER_HISTORY, max(found, key=lambda shift: abs(shift[1]))[0])
    working = SpamWorking(model, vector, evidence, shifts, log_odds, own_ham, settled, cause)
    if settled is None and (reading.screening.verdict or reading.screening.failure):
        return _with_upstream(working, cache, user, reading, settings)
    return working


def _with_upstream(
    working: SpamWorking, cache: ModelCache, user: UserModel | None, reading: Reading, settings: Model
) -> SpamWorking:
    """What the filter and the verifier before us found. It can only add to the log-odds."""
    found, parameters = reading.screening, working.model.parameters
    books = [cache.senders, *([user.senders] if user and user.senders is not cache.senders else [])]
    is_accused = found.verdict == CALLED_SPAM
    if is_accused and any(book.overrules_upstream(reading.origin) for book in books):
        cause = Cause(Decider.SENDER_HISTORY, _OVERRULED)
        return (
            working
            if logistic(working.log_odds) >= settings.spam_threshold
            else working._replace(cause=cause)
        )
    records = [book.upstream for book in books]
    added = dict(upstream.shifts(records, found, parameters.upstream))
    is_ready = working.model.is_ready()
    is_final = is_accused and not (
        is_ready and upstream.false_alarms(records) >= parameters.upstream.doubted_from
    )
    if is_final:
        shortfall = log_odds_of(settings.spam_threshold) + parameters.near_duplicates.lead - working.log_odds
        added[upstream.CALLED] = max(added.get(upstream.CALLED, 0.0), shortfall)
    if not added:
        return working
    shift = sum(added.values())
    cause, log_odds = working.cause, working.log_odds + shift
    if _tipped(log_odds, shift, settings) or (is_final and not is_ready):
        reason = max(added, key=added.__getitem__)
        cause = Cause(Decider.UPSTREAM, found.said if reason in upstream.THE_FILTERS else reason)
    return working._replace(
        shifts=[*working.shifts, *added.items()], log_odds=log_odds, settled=is_final or None, cause=cause
    )


def _tipped(log_odds: float, shift: float, settings: Model) -> bool:
    """Whether it was this part of the log-odds that took them across a threshold."""
    low, high = sorted((logistic(log_odds), logistic(log_odds - shift)))
    return low < settings.spam_threshold <= high or low < settings.unsure_threshold <= high


def _described(correction: Correction) -> str:
    """The ledger keeps no text, so the date is all by which someone can find the message."""
    dated = time.strftime(" dated %Y-%m-%d %H:%M UTC", time.gmtime(correction.sent_at))
    side = "spam" if correction.class_id == SPAM_ID else "good mail"
    return f"a message{dated if correction.sent_at else ''} that was put right as {side}"


def _history(cache: ModelCache, user: UserModel | None, origin: Origin) -> History:
    """The user's own, or failing that what was taught with no user."""
    rule, found = cache.scorer.parameters.senders, None
    if rule and user and user.senders is not cache.senders:
        found = user.senders.history(origin, rule)
    if rule and (found is None or found.knows_only_the_name):
        found = cache.senders.history(origin, rule) or found
    return found or History()


def _ask_which_folder(
    scorer: Scorer,
    folders: FolderModel,
    spam: SpamModel,
    reading: Reading,
    copy_of: int | None,
    taught: int | None,
) -> FolderWorking:
    scores, sender = folders.scores(reading.features, reading.sent_at, taught), reading.origin.sender
    stages = scorer.folder_chances(folders, scores, spam, sender)
    copied = None if copy_of is None else folders.columns.get(copy_of)
    # A reply that quotes a message in full can pass for a copy of it.
    if copied and (scores.found.dormant[copied] or folders.habits.kept_for_another(sender)[copied]):
        copied = None
    if copied is not None:
        chances = stages[-1][1].copy()
        near_duplicates.put_in_the_lead(chances, copied, scorer.parameters.near_duplicates)
        stages.append((COPY, chances))
    return FolderWorking(folders, scores, stages, copied)


def _by_name(folders: FolderModel, posteriors: Floats) -> dict[str, float]:
    """Ham, and each class that has any mail."""
    ham, *others = posteriors.tolist()
    rows = zip(folders.classes, others, folders.messages[1:].tolist(), strict=True)
    return {HAM: ham} | {known.name: chance for known, chance, messages in rows if messages}


def _folder_answer(sorting: FolderWorking, not_spam: float, enough: int) -> FolderAnswer:
    folders, chances = sorting.model, sorting.chances
    best, has_enough = int(chances.argmax()), folders.messages >= enough
    return FolderAnswer(
        best=folders.classes[best - 1] if best else None,
        chance=float(chances[best]) * not_spam,
        is_ready=int(np.count_nonzero(has_enough)) > 1,
        has_enough=bool(has_enough[best]),
        is_corrected=sorting.copied is not None,
        caution=folders.caution(best),
    )
