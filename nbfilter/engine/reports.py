"""Decide what a forwarded report teaches: as spam the attached message, and as good mail only the note.

The lesson is kept under the report's own identity, so it never touches a lesson of the attached message.
A damaged entry is a StoreError.
"""

from typing import NamedTuple

import numpy as np

from nbfilter.engine.forwarders import as_forwarder, is_known
from nbfilter.engine.identities import identities
from nbfilter.engine.model_cache import ModelCache
from nbfilter.entry import NOBODY, SPAM_ID, Entry
from nbfilter.features import HASH_BITS, Features, Group
from nbfilter.lessons import Reading
from nbfilter.model.users import UserModel
from nbfilter.origin import STORED, Origin
from nbfilter.screening import Screening
from nbfilter.store.ledger import Ledger
from nbfilter.store.packing import Packer


class Sides(NamedTuple):
    """What a message teaches and, for a report, what it would teach as the other of spam and good mail."""

    taught: Reading
    other: Reading | None = None

    def packed_other(self, packer: Packer) -> bytes:
        if self.other is None:
            return b""
        return STORED.pack(*self.other.origin[:6]) + packer.pack_features(self.other.features)


def sides_of(reading: Reading, is_spam: bool, owner: str, ledger: Ledger, cache: ModelCache) -> Sides:
    if reading.reported is None:
        return Sides(reading)
    note = reading._replace(
        features=np.setdiff1d(reading.features, reading.reported.features, assume_unique=True), reported=None
    )
    junked = _as_spam(reading, reading.reported, owner, ledger, cache)._replace(reported=None)
    return Sides(junked, note) if is_spam else Sides(note, junked)


def stored_sides(entry: Entry, is_spam: bool, packer: Packer) -> Sides:
    """As `sides_of`, from the ledger alone."""
    own = Reading(entry.identity, entry.features, entry.sent_at, origin=Origin.unpacked(entry.origin))
    own = own._replace(tagged_spam=bool(entry.tagged_spam), screening=Screening.unpacked(entry.screening))
    if not entry.other_side:
        return Sides(own)
    origin, features = entry.other_side[: STORED.size], entry.other_side[STORED.size :]
    other = own._replace(features=packer.unpack_features(features), origin=Origin.unpacked(origin))
    return Sides(own, other) if is_spam == (entry.class_id == SPAM_ID) else Sides(other, own)


def _as_spam(report: Reading, attached: Reading, owner: str, ledger: Ledger, cache: ModelCache) -> Reading:
    """Anyone can attach anything, so what the user holds to be good is not blamed."""
    user = cache.user(ledger, owner)
    is_stranger = not is_known(cache, user, report.origin)
    lessons = ledger.find_all(owner, identities(attached)) or ledger.find_all(NOBODY, identities(attached))
    # A hint may be no more than the user's reading of the spam before they passed it on.
    if lessons and lessons[-1].class_id != SPAM_ID and not lessons[-1].hint:
        features, origin = report.features if is_stranger else report.features[:0], Origin()
    elif is_known(cache, user, attached.origin):
        features, origin = attached.features[attached.features >> HASH_BITS != Group.SENDER], Origin()
    else:
        features, origin = attached.features, attached.origin
    if is_stranger:
        origin = as_forwarder(report.origin)
        if not _has_been_junked(origin, user, cache):
            features = _with_note(features, report.features)
    return report._replace(features=features, origin=origin)


def _has_been_junked(forwarder: Origin, user: UserModel, cache: ModelCache) -> bool:
    rule = cache.scorer.parameters.senders
    history = rule and user.senders.history(forwarder, rule)
    return bool(history and history.settled)


def _with_note(attached: Features, report: Features) -> Features:
    """The note may be the pitch, and a copy from another address is known by its subject and pairs of words.

    Only those are learned, once for each stranger. Single words told against a reporter's signature.
    """
    words = np.isin(report >> HASH_BITS, (Group.SUBJECT, Group.PAIR))
    return np.union1d(attached[attached >> HASH_BITS != Group.SUBJECT], report[words])
