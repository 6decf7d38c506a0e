"""A message's header, as plugins see it. No input makes it raise."""

import re
from email.utils import getaddresses
from functools import cached_property

from nbfilter.message.charsets import to_text
from nbfilter.message.fields import Field, field_text, split_fields

_FIELD_BYTES = 16 * 1024
_BRACKETED = re.compile(r"<([^<>\s]++)>")


class Message:
    """Field names match in any letter case, and values come topmost first."""

    def __init__(self, header: bytes) -> None:
        self._header = header

    def get(self, name: str) -> str:
        """The first such field as a reader sees it, or an empty string."""
        values = self._values(name)
        return " ".join(field_text(values[0]).split()) if values else ""

    def fields(self, *names: str) -> list[str]:
        """Unfolded, but with encoded words left alone: decoding could make syntax of a sender's text."""
        return [" ".join(to_text(value).split()) for value in self._values(*names)]

    def addresses(self, *names: str) -> list[str]:
        """In lower case, without display names."""
        found = []
        for value in self.fields(*names):
            try:
                found += [address.lower() for _, address in getaddresses([value]) if "@" in address]
            except RecursionError:  # The parser recurses into nested comments and groups.
                continue
        return found

    def ids(self, *names: str) -> list[str]:
        """What stands in angle brackets, as in Message-ID, References and List-Id."""
        return [found for value in self.fields(*names) for found in _BRACKETED.findall(value)]

    @cached_property
    def _fields(self) -> list[Field]:
        return split_fields(self._header)[0]

    def _values(self, *names: str) -> list[bytes]:
        wanted = {name.lower().encode() for name in names}
        return [value[:_FIELD_BYTES] for name, value in self._fields if name in wanted]
