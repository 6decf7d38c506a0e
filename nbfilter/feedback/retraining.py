"""Which of a survey's lessons are news, so that `train` can be run again. Trouble is a StoreError.

Where `train` last saw each message is kept apart from its label. Lying in a folder is weaker evidence than
any lesson or any `forget`, so only a move since the last run changes those.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import NamedTuple

from nbfilter.engine.classes import storable
from nbfilter.engine.train_state import TrainState
from nbfilter.feedback import restores, rules
from nbfilter.feedback.rules import Tag, Teaching
from nbfilter.feedback.training import Copy, Fate, FolderSurvey, Survey
from nbfilter.lessons import Folder
from nbfilter.mailboxes.roles import is_inbox
from nbfilter.store.mailbox_state import ERASED, FILED, PUT_BACK, Habits, SeenCopy
from nbfilter.store.moves import Move
from nbfilter.store.past_lessons import PastLesson
from nbfilter.tokens.tokeniser import VERSION
from nbfilter.verdict import SPAM

# Mail that has left every folder may yet turn up in one that is trained on less often.
ABSENT_SECONDS = 90 * 24 * 3600
_BATCH = 2000


class Step(NamedTuple):
    """What becomes of one message. `is_outdated` says that an older tokeniser read its lesson."""

    copy: Copy
    fate: Fate
    teaching: Teaching | None = None
    is_outdated: bool = False
    records: tuple[SeenCopy, ...] = ()
    stale: tuple[SeenCopy, ...] = ()
    is_made_anew: bool = False


def steps_for(survey: Survey, state: TrainState) -> list[Step]:
    """One for each message, oldest first. It changes nothing."""
    steps = _steps(survey, state, in_upheaval=False)
    if sum(step.is_made_anew for step in steps) >= restores.ENOUGH_SIGNS:
        return _steps(survey, state, in_upheaval=True)
    return steps


def _steps(survey: Survey, state: TrainState, in_upheaval: bool) -> list[Step]:
    places = {folder.place for folder in survey.folders}
    steps = []
    for start in range(0, len(survey.messages), _BATCH):
        messages = survey.messages[start : start + _BATCH]
        identities = [copies[0].identity for copies in messages]
        lessons = state.lessons([*identities, *(c.file_identity for copies in messages for c in copies)])
        moves, seen = state.moves(identities), defaultdict(list)
        for record in state.seen.copies(identities):
            seen[record.identity].append(record)
        for copies in messages:
            copy, before = copies[0], seen[copies[0].identity]
            names = {copy.identity, *(each.file_identity for each in copies)}
            past = [lesson for name in names for lesson in lessons.get(name, ())]
            fate, teaching = _decide(copy, before, past, moves.get(copy.identity), state)
            now, were = _by_key(_record(copy)), [_by_key(old) for old in before if old.delivery]
            newcomer = restores.Newcomer(now, Tag(None, None), (), were, ())
            is_new_copy = bool(were) and not newcomer.is_same_file
            here = [old for old in were if old.folder == now.folder]
            is_restored = newcomer.has_former_name or (in_upheaval and is_new_copy)
            if teaching and is_restored and not here:
                fate, teaching = Fate.RESTORED, None
            is_made_anew = (
                is_new_copy
                and bool(here)
                and all((old.item, old.file) != (now.item, now.file) for old in here)
            )
            is_outdated = any(not lesson.removed and lesson.tokeniser < VERSION for lesson in past)
            changes = _changes(copies, fate, before, past, places)
            steps.append(Step(copy, fate, teaching, is_outdated, *changes, is_made_anew))
    return steps


def is_untrained(mailbox: Sequence[FolderSurvey], state: TrainState) -> bool:
    """Whether no run of `train` has yet come to its end on any of these folders."""
    return not any(state.seen.marks(folder.place) for folder in mailbox)


def _decide(
    copy: Copy, before: list[SeenCopy], past: list[PastLesson], move: Move | None, state: TrainState
) -> tuple[Fate, Teaching | None]:
    held = max(
        (old for old in past if not old.removed), key=lambda o: (not o.hint, o.learned_at), default=None
    )
    kept = Fate.CORRECTED if held else Fate.FORGOTTEN
    placed = rules.placed_by_sort(_record(copy)._replace(folder=copy.folder.name), copy.folder.role, move, ())
    if placed == FILED or (held is None and rules.is_spam_put_back(placed, move)):
        return Fate.FILED, None
    were = [record for record in before if not record.gone] or before
    is_moved = bool(were) and placed != PUT_BACK and _class_at(_record(copy)) not in map(_class_at, were)
    # A script may have moved it by our header, which teaches nothing unless there is a label to put right.
    is_moved = is_moved and not (copy.is_where_sent and not is_inbox(copy.folder.name) and held is None)
    teaching = rules.moved(copy.folder.role) if is_moved else copy.teaching
    if teaching is None or teaching.label is None:
        return copy.passed_over, None
    wanted = state.class_id(teaching.label)
    if held and held.class_id == wanted and (teaching.hint or not held.hint):
        return Fate.KNOWN, None
    if is_moved:
        last_run = max(record.arrived for record in were)
        since = [old for old in past if old.learned_at > last_run and not old.hint]
        # The move has been taught and taken back, or the user has said more since making it.
        if any(
            (old.removed and old.class_id == wanted) or copy.was_there_at(old.learned_at) for old in since
        ):
            return kept, None
    elif held is None:
        if past or any(not record.delivered for record in before):
            return kept, None
    elif held.class_id != wanted and (not held.hint or any(old.class_id == wanted for old in past)):
        return kept, None
    elif any(old.removed and not old.hint and old.class_id == wanted for old in past):
        return kept, None  # An `undo` left only the hint.
    if held and held.class_id != wanted:
        return Fate.RELABELLED, teaching
    return Fate.HINT if teaching.hint else Fate.LEARNED, teaching


def _changes(
    copies: Sequence[Copy],
    fate: Fate,
    before: list[SeenCopy],
    past: list[PastLesson],
    places: Collection[str],
) -> tuple[tuple[SeenCopy, ...], tuple[SeenCopy, ...]]:
    """The records to write for a message, and those to drop."""
    untaught = fate in (copies[0].passed_over, Fate.FILED) and all(record.delivered for record in before)
    # Emptying Junk must not look like a move to a folder that held a copy all along.
    noted = copies if copies[0].folder.role == SPAM else copies[:1]
    now = {record.place: record._replace(delivered=int(untaught)) for record in map(_record, noted)}
    for old in (old for old in before if old.delivery):
        for place, heir in now.items():
            has_left = old.place not in now
            trail = (
                restores.trail_after(_by_key(old), _by_key(heir), may_return=False) if has_left else old.trail
            )
            now[place] = heir._replace(trail=max(trail, heir.trail, key=len))
    latest = max((lesson.learned_at for lesson in past), default=0.0)
    current = {
        old.place
        for old in before
        if not old.gone
        and old.delivered == untaught
        and old.arrived >= latest
        and fate not in Fate.taught()
        and old.place in now
        and (old.delivery, old.file) == (now[old.place].delivery, now[old.place].file)
    }
    stale = [old for old in before if old.place not in now and (old.gone or old.folder in places)]
    return tuple(record for place, record in now.items() if place not in current), tuple(stale)


def _record(copy: Copy) -> SeenCopy:
    """`delivered` will say that lying here has taught nothing, and `arrived` when this was written.

    `delivery` is a hash of the copy's key, if it has one.
    """
    role = copy.folder.role
    name = f"/{storable(role.name).casefold().replace('.', '/')}" if isinstance(role, Folder) else role
    key = sha256(ascii(copy.key).encode()).digest()[:8] if copy.key else b""
    item = f"{copy.identity[:8].hex()} {name}"
    return SeenCopy(copy.folder.place, item, copy.identity, key, 0, 0, 0, 0.0, file=copy.file)


def _by_key(record: SeenCopy) -> SeenCopy:
    """As the watcher would have recorded it."""
    return record._replace(item=record.delivery.hex())


def _class_at(record: SeenCopy) -> str:
    return record.item.partition(" ")[2]


def remember(survey: Survey, done: Sequence[Step], state: TrainState, now: float) -> None:
    """After the lessons, so that a run that is cut short is simply repeated."""
    seen = state.seen
    if seen.habits().known == ERASED:
        seen.set_habits(Habits())  # The records are the user's again, to be erased with them.
    for start in range(0, len(done), _BATCH):
        steps = done[start : start + _BATCH]
        records = [record._replace(arrived=now) for step in steps for record in step.records]
        stale = [record.place for step in steps for record in step.stale]
        if records or stale:
            seen.save(records, stale)
    present = {copies[0].identity[:8].hex() for copies in survey.messages}
    present |= {identity[:8].hex() for folder in survey.folders for identity in folder.earlier}
    for place in {folder.place for folder in survey.folders}:
        absent = [(place, item) for item in seen.marks(place) if item.partition(" ")[0] not in present]
        if absent:
            seen.save([old._replace(gone=1, due=now + ABSENT_SECONDS) for old in seen.at(absent)], [])
    while due := seen.due(now, _BATCH):
        seen.save([], [old.place for old in due])
