"""Who a message is from, spelled as sender lists and pins spell it, and whether that can be believed.

No message makes this raise. Text that names no sender is an InputError from `spelled`.
"""

import re
import unicodedata
from codecs import BOM_UTF8
from typing import NamedTuple

from nbfilter.config.settings import Config
from nbfilter.errors import InputError
from nbfilter.message.addresses import is_same_organisation, mailboxes
from nbfilter.message.authentication import dmarc
from nbfilter.message.fields import Field, split_fields, without_comments
from nbfilter.message.remembering import remembered
from nbfilter.origin import FAILED, PASSED

# RFC 5321 section 4.5.3.1.3, less the angle brackets.
_LONGEST_ADDRESS = 254
# RFC 5322 allows one From. A few more are read, so that adding one does not evade a block.
_MOST_FIELDS = 8
# Some readers end a line at a bare CR, and would show a From that stands behind one.
# The word comes first because a pattern that starts with a literal is searched for far more quickly.
_FROM = re.compile(rb"from(?<=[\r\n]from)[ \t]*+:([^\r\n]*+(?:\r?\n[ \t][^\r\n]*+)*)")
_QUOTED = re.compile(rb'"(?:[^"\\]|\\.)*"?', re.DOTALL)
_WORD = re.compile(rb"[^\s<>,]++")
# RFC 5322 section 3.2.3, with the UTF-8 of RFC 6532.
_PLAIN_ADDRESS = re.compile(rb"[\w.!#$%&'*+/=?^`{|}~\x80-\xff-]++@[\w.\x80-\xff-]++")
_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_BRACKETED = re.compile(r'(?:"[^"]*"|[^<>@"])*<([^<>]*)>')


class Author(NamedTuple):
    """An address in From. `entries` are all that would cover it, the narrowest first.

    It is `alone` if From holds nothing else that a verifier or a reader could take for the address.
    """

    address: str
    entries: tuple[str, ...]
    alone: bool


class Sender:
    """The From of one copy of a message. `user` is whose copy it is, if that is one person's."""

    def __init__(self, header: bytes, user: str | None, config: Config) -> None:
        self._header, self._user, self._config = header.removeprefix(BOM_UTF8), user or "", config
        values = _FROM.findall(b"\n" + self._header.lower())[:_MOST_FIELDS]
        self.authors = (
            _authors(values[0])
            if len(values) == 1
            else tuple(each._replace(alone=False) for value in values for each in _authors(value))
        )

    def claims(self, entry: str) -> bool:
        """Whether From has this address, or one at this very `@domain`. It may be forged."""
        return any(entry in (each.address, "@" + _domain_of(each.address)) for each in self.authors)

    def is_believed(self, entry: str) -> bool:
        """Whether the message may be let through on the strength of an entry that covers its sender."""
        return not self.doubt(entry)

    def doubt(self, entry: str) -> str:
        """Why it may not be, in words. It is empty if it may."""
        if len(self.authors) != 1 or not self.authors[0].alone:
            return "From is not one plain address"
        address, fields = self.authors[0].address, split_fields(self._header)[0]
        domain = _domain_of(address).encode()
        results = [value for name, value in fields if name == b"authentication-results"]
        result = dmarc(results, self._config.upstream.authserv_id.lower().encode(), domain)
        if result in (PASSED, FAILED):
            return "" if result == PASSED else "the mail failed DMARC"
        is_easy = self._is_easy_to_guess(entry, fields)
        return "mail from your own domain needs a DMARC pass" if is_easy else ""

    def _is_easy_to_guess(self, entry: str, fields: list[Field]) -> bool:
        """Any spammer knows the recipient's address and domain, and many put one of those in From."""
        user, author = _normal(self._user), self.authors[0]
        to = next((value for name, value in fields if name == b"to"), b"")
        recipients = [user] if user else [each.address for each in _authors(to)]
        local = [_normal("@" + each) for each in self._config.relay.local_domains]
        own = [user, *local] if user or local else recipients[:1]
        domain = _domain_of(author.address).encode()
        is_own = any(is_same_organisation(domain, _domain_of(each).encode()) for each in own if each)
        return is_own and (entry.startswith("@") or any(each in author.entries for each in recipients))


def spelled(typed: str) -> str:
    """An address or `@domain` in its one spelling, from any of the ways in which people write it."""
    if not isinstance(typed, str):
        raise InputError(f"a sender must be text, not {type(typed).__name__}")
    text = typed.strip()
    if len(text) <= 4 * _LONGEST_ADDRESS and (bracketed := _BRACKETED.fullmatch(text)):
        text = bracketed[1].strip()
    local, at, domain = re.sub(r"(?i)^mailto:", "", text).rpartition("@")
    if local in ("", "*"):
        local, domain = "", domain.removeprefix("*.").removeprefix(".")
    entry = _normal(f"{local}@{domain}") if text.isprintable() and (at or "." in domain) else ""
    # An address that From could not be read as would never match.
    if (
        not entry
        or "*" in entry
        or (local and [each.address for each in _authors(entry.encode())] != [entry])
    ):
        raise InputError(f"{typed[:300]!r} is not one address, such as kim@example.org, or one @domain")
    return entry


@remembered(4096, longest=300)
def _authors(value: bytes) -> tuple[Author, ...]:
    outside_names = _WORD.findall(_QUOTED.sub(b'"', without_comments(value)))
    written = {word for word in outside_names if b"@" in word}
    addresses, found = {each.address for each in mailboxes(value)}, []
    # `mailboxes` starts an address after a rare character such as "#", which would make it someone else's.
    whole = [word for word in written if _PLAIN_ADDRESS.fullmatch(word)]
    if len(written) == len(whole) == 1 and all(map(whole[0].endswith, addresses)):
        addresses = set(whole)
    for raw in sorted(addresses):
        text = raw.decode("utf-8", "replace")
        if address := _normal(text):
            alone = written == addresses == {raw} and _is_plainly(_domain_of(text), _domain_of(address))
            found.append(Author(address, _entries(address), alone))
    return tuple(dict.fromkeys(found))


def _entries(address: str) -> tuple[str, ...]:
    local, _, domain = address.rpartition("@")
    labels = domain.split(".")
    without_detail = f"{local.partition('+')[0] or local}@{domain}"
    return (address, without_detail, *("@" + ".".join(labels[at:]) for at in range(len(labels))))


def _normal(address: str) -> str:
    """In lower case, with the domain in A-labels (RFC 5890). It is empty for what is no address."""
    local, at, domain = unicodedata.normalize("NFC", address.lower()).rpartition("@")
    if not domain.isascii():
        import idna  # slow to import, and seldom needed

        try:
            domain = idna.encode(address.rpartition("@")[2], uts46=True).decode()
        except UnicodeError:
            return ""
    found = f"{local}@{(domain := domain.removesuffix('.'))}"
    return found if at and len(found) <= _LONGEST_ADDRESS and _DOMAIN.fullmatch(domain) else ""


def _is_plainly(written: str, domain: str) -> bool:
    """A verifier finds no policy for a name that only maps to the domain, as one in wide letters does."""
    labels = written.lower().split(".")
    encoded = (each if each.isascii() else "xn--" + each.encode("punycode").decode() for each in labels)
    # The Kelvin sign's lower case is a plain "k".
    return ".".join(encoded) == domain and (written.isascii() or not written.lower().isascii())


def _domain_of(address: str) -> str:
    return address.rpartition("@")[2]
