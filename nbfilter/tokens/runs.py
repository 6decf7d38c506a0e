"""A message's tokens while they are still readable: runs of text, each with its place in the message."""

from collections.abc import Sequence
from typing import NamedTuple

from nbfilter.features import Group
from nbfilter.origin import Origin
from nbfilter.screening import UNSCREENED, Screening
from nbfilter.tokens.words import words

Run = tuple[Group, bytes, bytes]


class Tokens(NamedTuple):
    """A run is (group, place, text). `prose` is cut into words, and `terms` at spaces alone.

    `opening` is the text that is also read letter by letter. `own_text` is the body, unless it may quote
    other mail. `parts` has each piece of the body with its place. `may_enclose` is false if no part can
    be a message. `screening` gives no features, and is for whoever knows the settings to fill in.
    `date` and `header` are as in `Reading`.
    """

    prose: list[Run]
    terms: list[Run]
    opening: bytes
    date: int | bytes
    origin: Origin = Origin()
    own_text: bytes = b""
    parts: Sequence[tuple[str, bytes]] = ()
    may_enclose: bool = False
    header: bytes = b""
    screening: Screening = UNSCREENED

    def spelled_out(self) -> list[tuple[bytes, bytes]]:
        """Each token with its place, in the order in which they are hashed."""
        cut = [(place, words(text)) for _, place, text in self.prose]
        cut += [(place, text.split(b" ")) for _, place, text in self.terms]
        return [(place, word) for place, found in cut for word in found if word]


def one_term(text: bytes) -> bytes:
    """A tab stands for a space within a term."""
    return b"\t".join(text.split())
