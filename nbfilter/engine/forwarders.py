"""Keep a record of strangers whose forwards were junked, apart from that of their other mail. Never fails.

Nothing tells a stranger who reports spam from one who sends it as an attachment. So one move to Junk settles
what they forward, and leaves the rest of their mail alone.
"""

from functools import cache

from nbfilter.engine.model_cache import ModelCache
from nbfilter.features import Group
from nbfilter.lessons import Reading
from nbfilter.model.users import UserModel
from nbfilter.origin import Origin
from nbfilter.tokens.hashing import features_of
from nbfilter.tokens.runs import Tokens

# The ledger holds hashes with these bits turned over, so it must never change.
_AS_FORWARDER = 0x5BD1E9955BD1E995


def as_forwarder(origin: Origin) -> Origin:
    sender, name, domain = (key and key ^ _AS_FORWARDER for key in origin[:3])
    return Origin(sender, name, domain, origin.route, dmarc=origin.dmarc)


def is_known(models: ModelCache, user: UserModel | None, origin: Origin) -> bool:
    """Whether this user, or whoever teaches with no user, knows the sender for good mail."""
    return bool(user and user.senders.knows(origin)) or models.senders.knows(origin)


def is_strangers_forward(
    models: ModelCache, user: UserModel | None, reading: Reading, edges: list[int]
) -> bool:
    """`edges` are those of the message's groups."""
    structure = reading.features[edges[Group.STRUCTURE] : edges[Group.STRUCTURE + 1]]
    return not _marks().isdisjoint(structure.tolist()) and not is_known(models, user, reading.origin)


@cache
def _marks() -> frozenset[int]:
    terms = [
        (Group.STRUCTURE, b"part", b"message/rfc822 message/global"),
        (Group.STRUCTURE, b"attachment", b".eml"),
    ]
    return frozenset(features_of(Tokens([(Group.WORD, b"body", b"")], terms, b"", 0)).tolist())
