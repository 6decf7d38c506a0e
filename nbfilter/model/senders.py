"""One user's history with the people who write to them. It is not thread-safe.

A From line can be forged, so history counts in full only for mail that passed DMARC or came by a route that
the sender's mail has taken before.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nbfilter.entry import SPAM_ID, Entry, Summary
from nbfilter.model.arithmetic import Whole, with_room
from nbfilter.model.parameters import Prior, Senders
from nbfilter.model.upstream import TrackRecord, is_false_alarm
from nbfilter.origin import FAILED, PASSED, STORED, UNCHECKED, Origin, key

_ORIGIN = np.dtype([*((name, "<i8") for name in Origin._fields[:5]), ("dmarc", "i1")])
# What a lesson said. A rescue is good mail that had been called spam.
_GONE, _GOOD, _RESCUED, _JUNKED, _SUSPECTED = range(5)
_GONE_BYTE, _RESCUED_BYTE, _UNCHECKED_BYTE = bytes([_GONE]), bytes([_RESCUED]), bytes([UNCHECKED])
_SEARCHED = ("sender", "name", "domain", "message")
_BORROWED_NAME = "a known sender's name on a strange address"
_FIRST_ROWS = 16
_BYTES_A_ROW = STORED.size + 10
_BYTES_A_CONTACT = 70


class History(NamedTuple):
    """`settled` is True if the user has junked this sender, and False if they have rescued them.

    `shifts` names each addition to the log-odds of spam.
    """

    settled: bool | None = None
    shifts: Sequence[tuple[str, float]] = ()

    @property
    def knows_only_the_name(self) -> bool:
        return self.settled is None and len(self.shifts) == 1 and self.shifts[0][0] == _BORROWED_NAME


def _said(class_id: int, hint: bool, against: int) -> int:
    if class_id == SPAM_ID:
        return _SUSPECTED if hint else _JUNKED
    return _RESCUED if against == SPAM_ID else _GOOD


class SenderBook:
    """A column for each field of `Origin`, and a row for each lesson that has one, oldest first.

    `good` and `junked` count all the user's lessons, and `put_right` the good ones that were corrections.
    `contacts` come from the mail that they sent. `upstream` is how right the filter before us has been.
    """

    def __init__(self, lessons: Iterable[Summary], contacts: Iterable[int]) -> None:
        self.contacts = set(contacts)
        self.good = self.junked = self.put_right = 0
        self.upstream = TrackRecord(())
        packed, ids, says, alarms = bytearray(), [], [], []
        for lesson in lessons:
            said = self._count(lesson, 1)
            if lesson.origin:
                packed += lesson.origin
                ids.append(lesson.id)
                says.append(said)
                alarms.append(is_false_alarm(lesson))
        self._rows = len(ids)
        spare = _FIRST_ROWS + self._rows // 4
        origins = np.frombuffer(packed + bytes(spare * STORED.size), _ORIGIN)
        self._columns = {name: origins[name].copy() for name in Origin._fields[:6]}
        self._columns["id"] = np.array(ids + [0] * spare, dtype=np.int64)
        self._columns["said"] = np.array(says + [_GONE] * spare, dtype=np.int8)
        self._columns["false alarm"] = np.array(alarms + [False] * spare, dtype=np.int8)

    @property
    def nbytes(self) -> int:
        return _BYTES_A_ROW * len(self._columns["id"]) + _BYTES_A_CONTACT * len(self.contacts)

    def _count(self, lesson: Entry | Summary, sign: int) -> int:
        """Gives what it said."""
        said = _said(lesson.class_id, lesson.hint, lesson.against)
        self.good += sign * (said in (_GOOD, _RESCUED))
        self.put_right += sign * (lesson.corrected and lesson.class_id != SPAM_ID)
        self.junked += sign * (said == _JUNKED)
        self.upstream.add(lesson, sign)
        return said

    def apply(self, entry: Entry, added: bool) -> None:
        said = self._count(entry, 1 if added else -1)
        if not entry.origin:
            return
        # A new lesson's is the last row, unless its message has been read again.
        at = int(self._columns["id"][: self._rows].searchsorted(entry.id))
        if not added:
            for name in (*_SEARCHED, "said"):
                self._columns[name][at] = _GONE
            return
        is_new = at == self._rows or self._columns["id"][at] != entry.id
        values = (*STORED.unpack(entry.origin), entry.id, said, is_false_alarm(entry))
        for (name, column), value in zip(self._columns.items(), values, strict=True):
            self._columns[name] = roomy = with_room(column, self._rows + 1)
            if is_new and at < self._rows:
                roomy[at + 1 : self._rows + 1] = roomy[at : self._rows]
            roomy[at] = value
        self._rows += int(is_new)

    def good_mail_seen(self, rule: Prior) -> int:
        """Someone who teaches good mail only when it is misjudged has had more of it than they taught."""
        hard = max(0, self.put_right - rule.first_mistakes)
        return self.good + round(rule.mistake_stands_for * hard * (self.put_right / max(1, self.good)) ** 3)

    def knows(self, origin: Origin) -> bool:
        """Whether the user has had good mail from this address or has written to it."""
        is_known = origin.sender in self.contacts or self._any_good("sender", origin.sender)
        return is_known and origin.dmarc != FAILED

    def overrules_upstream(self, origin: Origin) -> bool:
        """Whether this sender was rescued from the upstream filter, and has not been junked since."""
        if not origin.sender:
            return False
        rows = self._rows_with("sender", origin.sender)
        _, genuine = self._record(rows, origin)
        since = genuine.rfind(_JUNKED) + 1
        alarms = self._columns["false alarm"].take(rows[since:]).tolist()
        return any(is_false and said != _GONE for is_false, said in zip(alarms, genuine[since:], strict=True))

    def history(self, origin: Origin, rule: Senders) -> History | None:
        """None if the user has had nothing to do with this sender, name, domain or thread."""
        if not (origin.sender and (self._rows or self.contacts)):
            return None
        shifts = []
        own = self._rows_with("sender", origin.sender)
        settled, has_good_mail, share = None, False, _share(origin.dmarc == PASSED, origin, rule)
        if len(own):
            said, genuine = self._record(own, origin)
            has_good_mail = _good_in(said) > 0
            share = _share(origin.dmarc == PASSED or _good_in(genuine) > 0, origin, rule)
            settled, credit = _of_the_sender(said, genuine, rule)
            shifts.append(("good mail from this sender", -credit * share))
        elif len(at_domain := self._rows_with("domain", origin.domain)):
            settled, credit = self._of_the_domain(at_domain, origin, rule)
            shifts.append(("good mail from this domain", -credit))
        if origin.sender in self.contacts:
            shifts.append(("you have written to this sender", -rule.written_to * share))
        elif not has_good_mail and self._is_anothers_name(origin, rule):
            shifts.append((_BORROWED_NAME, rule.borrowed_name))
        if not self.contacts.isdisjoint(origin.parents):
            shifts.append(("a reply to your mail", -rule.reply))
        elif origin.parents and any(self._any_good("message", parent) for parent in origin.parents):
            shifts.append(("a reply in a thread of good mail", -rule.thread))
        shifts = [shift for shift in shifts if shift[1]]
        return History(settled, shifts) if shifts or settled is not None or len(own) else None

    def _of_the_domain(self, rows: Whole, origin: Origin, rule: Senders) -> tuple[bool | None, float]:
        _, genuine = self._record(rows, origin)
        if origin.name and _JUNKED in genuine:
            # Bulk senders vary their address from one message to the next, and keep their name.
            _, namesakes = self._record(rows[self._columns["name"].take(rows) == origin.name], origin)
            if set(namesakes) - {_GONE} == {_JUNKED}:
                return True, 0.0
        good = _good_in(genuine)
        is_clean = good == len(genuine) - genuine.count(_GONE) and origin.dmarc != FAILED
        return None, rule.domain * is_clean * good / (good + rule.domain_padding)

    def _is_anothers_name(self, origin: Origin, rule: Senders) -> bool:
        if not origin.name or origin.name in _keys(rule.common_names):
            return False
        rows = self._rows_with("name", origin.name)
        if not len(rows):
            return False
        rows = rows[self._columns["said"].take(rows) <= _RESCUED]
        # People have several addresses at one firm, and bulk senders one for each message.
        if origin.domain in self._columns["domain"].take(rows):
            return False
        addresses = set(self._columns["sender"].take(rows).tolist())
        return 0 < len(addresses) <= rule.most_addresses

    def _rows_with(self, name: str, value: int) -> Whole:
        rows: Whole = (self._columns[name][: self._rows] == value).nonzero()[0]
        return rows

    def _any_good(self, name: str, value: int) -> bool:
        rows = self._rows_with(name, value)
        return len(rows) > 0 and _good_in(self._columns["said"].take(rows).tobytes()) > 0

    def _record(self, rows: Whole, origin: Origin) -> tuple[bytes, bytes]:
        """What these lessons said, a byte each; and the same with _GONE for those that came another way."""
        said, checks = self._columns["said"][rows], self._columns["dmarc"][rows]
        same = self._columns["route"][rows] == origin.route
        if origin.dmarc != UNCHECKED or checks.tobytes().strip(_UNCHECKED_BYTE):
            same &= (checks == FAILED) == (origin.dmarc == FAILED)
            same |= (checks == PASSED) & (origin.dmarc == PASSED)
        return said.tobytes(), (said * same).tobytes()


def _good_in(said: bytes) -> int:
    return said.count(_GOOD) + said.count(_RESCUED)


def _of_the_sender(said: bytes, genuine: bytes, rule: Senders) -> tuple[bool | None, float]:
    """Whether the sender is settled, and the credit that mail has which is really theirs."""
    good = _good_in(said)
    # Only what was junked after their last good mail counts, so one rescue starts the record anew.
    junked = genuine.count(_JUNKED, max(said.rfind(_GOOD), said.rfind(_RESCUED)) + 1)
    if junked and junked > sum(good >= size for size in rule.one_more_move_from):
        return True, 0.0
    if not good:
        return None, 0.0
    credit = min(rule.most_credit, rule.first_credit + rule.credit_growth * math.log(good))
    is_rescued = genuine.rstrip(_GONE_BYTE).endswith(_RESCUED_BYTE) and genuine.count(_JUNKED) <= good
    return (False if is_rescued else None), credit * good / len(said)


@cache
def _keys(names: tuple[str, ...]) -> frozenset[int]:
    return frozenset(key(name.encode()) for name in names)


def _share(is_genuine: bool, origin: Origin, rule: Senders) -> float:
    return 1.0 if is_genuine else 0.0 if origin.dmarc == FAILED else rule.unproven_share
