"""The one function that turns an address into a user, for scoring and learning alike."""

import unicodedata

from nbfilter.engine.classes import storable


def user_of(address: str) -> str:
    """Without brackets, quotes, letter case or a `+detail`; a name with no domain stays one."""
    bare = address.strip().removeprefix("<").removesuffix(">")
    bare = unicodedata.normalize("NFC", storable(bare)).lower()
    local, at, domain = bare.rpartition("@") if "@" in bare else (bare, "", "")
    if len(local) > 2 and local[0] == local[-1] == '"':
        local = local[1:-1]
    return (local.partition("+")[0] or local) + at + domain.removesuffix(".")
