"""The argument of MAIL and RCPT, split but never rewritten. What cannot be split gives None."""

import re
from collections.abc import Container
from typing import NamedTuple

# Looser than RFC 5321 section 4.1.2, because judging an address is the next hop's job.
_ARGUMENT = re.compile(
    rb"""(FROM|TO)[ ]*:[ ]*
    ( <(?>"(?>[^"\\]|\\.)*+"|[^">]++)*+> | (?!<)(?>"(?>[^"\\]|\\.)*+"|[^"\s])++ )
    (?:[ \t]+(.*))?""",
    re.I | re.X,
)
_CONTROL = re.compile(rb"[\0\r\n]")
_SOURCE_ROUTE = re.compile(r"^@[^:]*:")
_QUOTING = re.compile(r'\\(.)|"')

# The extension that brings each parameter, where the two names differ.
_EXTENSIONS = {
    b"BODY": b"8BITMIME",
    b"RET": b"DSN",
    b"ENVID": b"DSN",
    b"NOTIFY": b"DSN",
    b"ORCPT": b"DSN",
    b"BY": b"DELIVERBY",
    b"HOLDFOR": b"FUTURERELEASE",
    b"HOLDUNTIL": b"FUTURERELEASE",
}


class MailPath(NamedTuple):
    """A sender or recipient as the client wrote it, angle brackets included."""

    path: bytes
    parameters: tuple[bytes, ...] = ()

    def address(self) -> str:
        """The mailbox that is meant, without brackets, source route or quoting."""
        text = self.path.decode("utf-8", "surrogateescape").removeprefix("<").removesuffix(">").strip()
        return _QUOTING.sub(lambda quoting: quoting[1] or "", _SOURCE_ROUTE.sub("", text))

    def declared_size(self) -> int:
        """RFC 1870's SIZE, or 0."""
        for parameter in self.parameters:
            if parameter[:5].upper() == b"SIZE=" and parameter[5:].isdigit():
                return int(parameter[5:].lstrip(b"0")[:20] or 0)
        return 0

    def written_for(self, offered: Container[bytes]) -> bytes:
        """The path with those parameters whose extensions are `offered`."""
        kept = [self.path]
        for parameter in self.parameters:
            name = parameter.partition(b"=")[0].upper()
            if _EXTENSIONS.get(name, name) in offered:
                kept.append(parameter)
        return b" ".join(kept)


def parse_path(keyword: bytes, argument: bytes) -> MailPath | None:
    """Split `FROM:<path> parameters`, where `keyword` is FROM or TO."""
    match = _ARGUMENT.fullmatch(argument)
    if not match or match[1].upper() != keyword or has_control(argument):
        return None
    return MailPath(match[2], tuple((match[3] or b"").split()))


def has_control(argument: bytes) -> bool:
    """Whether a next hop could read the argument as ending early, or as two commands."""
    return _CONTROL.search(argument) is not None
