"""Keep the shared model fair: discount users whom others contradict, and hold each user to their share.

The work comes in steps of one transaction each, and its progress is stored, so any process can go on with it.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from nbfilter.engine.replica import Replica
from nbfilter.engine.teaching import Teacher
from nbfilter.engine.upkeep import give_way
from nbfilter.entry import NOBODY, SPAM_ID
from nbfilter.errors import StoreError
from nbfilter.model.parameters import Review
from nbfilter.model.spam import sharing
from nbfilter.model.spam.contradiction import Sample, contradicted
from nbfilter.store import teachers
from nbfilter.store.ledger import Ledger, Offer
from nbfilter.store.teachers import Standing

log = logging.getLogger(__name__)

_LESSONS_A_STEP = 1000
_STEPS_AT_ONCE = 40
# More than any number of lessons can weigh.
_OVERDUE = 1 << 40


class _Span(NamedTuple):
    """Some lessons of one user and side: of all time, or only since their last review."""

    owner: str
    is_spam: bool
    is_recent: bool


def enrol_everyone(ledger: Ledger) -> None:
    """Have every teacher looked at as if for the first time."""
    for owner in {owner for owner, _, _ in ledger.tally()}:
        standing = teachers.standing(ledger.session, owner)
        teachers.put_standing(ledger.session, standing._replace(reviewed=0, unreviewed=_OVERDUE))


def has_work(ledger: Ledger, rule: Review) -> bool:
    count, most_unreviewed, redoing = teachers.workload(ledger.session)
    # The more people there are, the less one of them can do between reviews.
    due_at = rule.due_at * min(max(1.0, count / rule.panel), rule.most_patience)
    return redoing or (count > 1 and most_unreviewed >= due_at)


def adopt(replica: Replica) -> None:
    """Format 1 knew no teachers, and shared only what the model already believed. Put that right."""
    with suppress(StoreError):
        if replica.database.peek(teachers.NONE_ENROLLED)[0]:
            with replica.writing() as (ledger, _):
                enrol_everyone(ledger)
            catch_up(replica)


def catch_up(replica: Replica) -> None:
    """What is left, after a failure or for being too much at once, waits for the next lesson."""
    try:
        for _ in range(_STEPS_AT_ONCE):
            with replica.writing() as (ledger, cache):
                if not has_work(ledger, replica.scorer.parameters.review):
                    return
                teacher = Teacher(ledger, cache, replica.config.model)
                if standing := teachers.next_to_redo(ledger.session):
                    _redo(teacher, standing)
                else:
                    _review(teacher)
            give_way()
    except StoreError as error:
        log.warning("the review of what users share is put off: %s", error)


def after_taking_back(teacher: Teacher, first: int, head: int, owner: str | None = None) -> None:
    """Lessons numbered from `first` have gone since change `head`: some of `owner`'s, or all of a user's.

    They may have been the reason why someone is discounted. `catch_up` does the rest of the work.
    """
    session = teacher.ledger.session
    asked = teachers.standings(session) if owner is None else [teachers.standing(session, owner)]
    if discounted := [each for each in asked if each.ham_discounted or each.spam_discounted]:
        for standing in discounted:
            teachers.put_standing(session, standing._replace(unreviewed=_OVERDUE))
        _review(teacher)
    _retrain_after(teacher, first, head, () if owner is None else [owner])


def _review(teacher: Teacher) -> None:
    ledger, rule = teacher.ledger, teacher.cache.scorer.parameters.review
    panel = _panel(teachers.standings(ledger.session), rule)
    lessons = {standing.owner: ledger.offers(standing.owner) for standing in panel}
    rates = _contradiction_rates(ledger, panel, lessons, rule)
    doubted_from = head = teacher.cache.head
    for standing in panel:
        if standing.owner != NOBODY:
            standing, first_doubted = _judged(teacher, standing, lessons[standing.owner], rates)
            doubted_from = min(doubted_from, first_doubted or head)
        teachers.put_standing(ledger.session, standing._replace(reviewed=teacher.cache.head, unreviewed=0))
    _retrain_after(teacher, doubted_from, head)


def _retrain_after(teacher: Teacher, first: int, head: int, also: Collection[str] = ()) -> None:
    """Lessons that came after withdrawn ones took their steps against them, and would now lean too far."""
    ledger, since = teacher.ledger, max(first, head - teacher.cache.scorer.parameters.review.retrained)
    for owner in {*ledger.sharers_since(since), *also} if since < head else ():
        standing = teachers.standing(ledger.session, owner)
        after = min(since, standing.redo_after) if standing.redo_through > standing.redo_after else since
        teachers.put_standing(
            ledger.session, standing._replace(redo_after=after, redo_through=teacher.cache.head)
        )


def _panel(everyone: list[Standing], rule: Review) -> list[Standing]:
    """Those who have taught most since their review, those who have waited longest, and the postmaster."""
    busiest = sorted(everyone, key=lambda each: -each.unreviewed)[: rule.panel // 2]
    rest = sorted(
        set(everyone) - set(busiest), key=lambda each: (each.owner != NOBODY, each.reviewed, each.owner)
    )
    return (busiest + rest)[: rule.panel]


def _contradiction_rates(
    ledger: Ledger, panel: list[Standing], lessons: dict[str, list[Offer]], rule: Review
) -> dict[_Span, float]:
    drawn: dict[_Span, list[int]] = {}
    for standing in panel:
        own = lessons[standing.owner]
        junks = _junks(own)
        for is_spam in (False, True):
            ids = _offered(own, is_spam, junks)
            recent = [entry_id for entry_id in ids if entry_id > standing.reviewed]
            drawn[_Span(standing.owner, is_spam, False)] = _spread(ids, rule.sample)
            if len(recent) < len(ids):
                drawn[_Span(standing.owner, is_spam, True)] = _spread(recent, rule.sample // 2)
    entries = list(ledger.entries(sorted({entry_id for ids in drawn.values() for entry_id in ids})))
    if not entries:
        return {}
    numbers = {standing.owner: number for number, standing in enumerate(panel)}
    # Only a majority can discount someone's good mail, and whoever is outvoted so has no vote.
    votes = {each.owner: int(not each.ham_discounted) for each in panel} | {NOBODY: rule.postmaster_votes}
    samples = [Sample(numbers[e.owner], votes[e.owner], e.class_id == SPAM_ID, e.features) for e in entries]
    found = dict(zip((entry.id for entry in entries), contradicted(samples, rule).tolist(), strict=True))
    totals = {span: sum(found.get(entry_id, 0) for entry_id in ids) for span, ids in drawn.items()}
    return {span: total / len(drawn[span]) for span, total in totals.items() if total >= rule.fewest}


def _judged(
    teacher: Teacher, was: Standing, own: list[Offer], rates: dict[_Span, float]
) -> tuple[Standing, int | None]:
    """The user's new standing, and the first lesson that is withdrawn for being contradicted."""
    rule, sides = teacher.cache.scorer.parameters.review, (False, True)
    ever, lately = ([rates.get(_Span(was.owner, side, recent), 0.0) for side in sides] for recent in sides)
    # It is harder to get back in than to stay in, so that a borderline user is not moved to and fro.
    limits = [rule.restored_below if was.is_discounted(side) else rule.discounted_from for side in sides]
    now = was._replace(ham_discounted=int(ever[0] >= limits[0]), spam_discounted=int(ever[1] >= limits[1]))
    shared = [(each.id, each.class_id == SPAM_ID) for each in own if each.shared]
    quota = _quota(teacher, own)
    most = max(sum(is_spam == side for _, is_spam in shared) for side in sides)
    if now != was or not was.reviewed or most > rule.trimmed_from * quota:
        wanted = _to_share(now, own, quota, _junks(own))
        # All the later ones are entered again too, which keeps the user's lessons in their order.
        if first := next((each.id for each in own if each.shared != (each.id in wanted)), None):
            now = now._replace(redo_after=first - 1, redo_through=own[-1].id, redo_sharing=1)
        return now, next((entry_id for entry_id, is_spam in shared if now.is_discounted(is_spam)), None)
    doubted = {n for n, is_spam in shared if n > was.reviewed and lately[is_spam] >= rule.withdrawn_from}
    if doubted:
        later = [each for each in own if each.id >= min(doubted)]
        _enter_again(teacher, later, {each.id for each in later if each.shared} - doubted)
    return now, min(doubted, default=None)


def _redo(teacher: Teacher, standing: Standing) -> None:
    own = teacher.ledger.offers(standing.owner)
    waiting = [each for each in own if standing.redo_after < each.id <= standing.redo_through]
    step = waiting[:_LESSONS_A_STEP]
    if standing.redo_sharing:
        _enter_again(teacher, step, _to_share(standing, waiting, _quota(teacher, own), _junks(own)))
    else:
        _enter_again(teacher, step, {each.id for each in step if each.shared})
    if len(waiting) > len(step):
        standing = standing._replace(redo_after=step[-1].id)
    else:
        standing = standing._replace(redo_after=0, redo_through=0, redo_sharing=0)
    teachers.put_standing(teacher.ledger.session, standing._replace(reviewed=teacher.cache.head))


def _enter_again(teacher: Teacher, lessons: list[Offer], shared: set[int]) -> None:
    """In their order, but those that leave the shared model do so first, so that none is trained on them."""
    entries = list(teacher.ledger.entries([each.id for each in lessons]))
    leaving = [entry for entry in entries if entry.shared and entry.id not in shared]
    left = dict(zip((entry.id for entry in leaving), teacher.learner.enter_again(leaving, ()), strict=True))
    teacher.learner.enter_again([left.get(entry.id, entry) for entry in entries], shared)


def _quota(teacher: Teacher, own: list[Offer]) -> float:
    others = sum(teacher.cache.spam.messages) - sum(each.shared for each in own)
    return sharing.quota(others, teacher.cache.scorer.parameters.sharing)


def _to_share(standing: Standing, lessons: list[Offer], quota: float, junks: bool) -> set[int]:
    """The latest of each side that is not discounted, up to the quota."""
    wanted: set[int] = set()
    for is_spam in (False, True):
        if not standing.is_discounted(is_spam):
            ids = _offered(lessons, is_spam, junks)
            wanted.update(ids[len(ids) - int(min(quota, len(ids))) :])
    return wanted


def _junks(lessons: list[Offer]) -> bool:
    return any(each.class_id == SPAM_ID and not each.hint for each in lessons)


def _offered(lessons: list[Offer], is_spam: bool, junks: bool) -> list[int]:
    side = (each for each in lessons if (each.class_id == SPAM_ID) == is_spam)
    return [each.id for each in side if sharing.is_offered(is_spam, bool(each.hint), junks)]


def _spread(ids: Sequence[int], count: int) -> list[int]:
    """At most that many, evenly from first to last."""
    return list(ids) if len(ids) <= count else [ids[at * len(ids) // count] for at in range(count)]
