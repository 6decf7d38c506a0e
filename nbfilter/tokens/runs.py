"""A message's tokens while they are still readable: runs of words, each with its place in the message."""

from dataclasses import dataclass, field

from nbfilter.features import Group

Run = tuple[Group, bytes, list[bytes]]


@dataclass(slots=True)
class Tokens:
    """`runs` holds (group, place, words); `opening` is the text that is also read letter by letter."""

    runs: list[Run] = field(default_factory=list)
    opening: bytes = b""
    sent_at: int = 0
