"""SPF, DKIM and DMARC results as features, from the admin's own Authentication-Results fields (RFC 8601)."""

import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from nbfilter.hooks.api import Message, Section, hook

_PIECE = re.compile(r'\\.|[()";]|[^\\()";]+')
_RESULT = re.compile(r"\s*(spf|dkim|dmarc)\s*(?:/\s*\d+\s*)?=\s*([a-z]+)")


class Settings(Section, frozen=True):
    authserv_id: Annotated[str, Meta(pattern=r"^\S+$")]


class Plugin:
    def __init__(self, settings: Settings) -> None:
        self._ours = settings.authserv_id.lower()

    @hook
    def features(self, message: Message) -> list[str]:
        results: dict[str, set[str]] = {}
        for field in message.fields("authentication-results"):
            server, *clauses = _clauses(field.lower())
            if server.replace('"', " ").split()[:1] != [self._ours]:
                continue
            found: dict[str, set[str]] = {}
            for match in filter(None, map(_RESULT.match, clauses)):
                found.setdefault(match[1], set()).add(match[2])
            # Section 4.1: fields are prepended, so one that came with the message cannot outvote ours.
            results = found | results
        return sorted(f"{method}={result}" for method, seen in results.items() for result in seen)


def _clauses(field: str) -> Iterator[str]:
    """Cut at semicolons, without comments. Those and quotes can hold a sender's text (section 2.2)."""
    clause: list[str] = []
    depth, quoted = 0, False
    for piece in _PIECE.findall(field):
        if piece == "(" and not quoted:
            depth += 1
        elif depth:
            depth -= piece == ")"
        elif piece == ";" and not quoted:
            yield "".join(clause)
            clause = []
        else:
            quoted ^= piece == '"'
            clause.append(piece)
    yield "".join(clause)
