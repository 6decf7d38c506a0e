"""Find the X-NBFilter-* fields that a message came with, in bounded memory whatever its size."""

from nbfilter.endpoints.milter import wire
from nbfilter.message.tagging import strip

# Room for about a thousand deletions. Postfix reads the whole header again for each.
_ROOM = 128 * 1024
_ENTRY = 100


class Forgeries:
    """`too_many` says that there is a forgery which `edits` does not remove."""

    def __init__(self) -> None:
        self.too_many = False
        self._seen: dict[bytes, int] = {}
        self._edits: list[bytes] = []
        self._room = _ROOM

    def clean(self, name: bytes, value: bytes) -> bytes | None:
        """Note the next field, and give its value as it will be, or None if it is to be deleted."""
        key = name.lower()
        if key in self._seen or self._fits(key):
            self._seen[key] = self._seen.get(key, 0) + 1
        if key.startswith(b"x-nbfilter-"):
            self._change(name, b"")
            return None
        # Some readers end a line at a bare CR, so a field can hide in another's value.
        if b"\r" in value and (cleaned := strip(b":" + value)[1:]) != value:
            self._change(name, cleaned or b" ")
            return cleaned
        return value

    def edits(self) -> bytes:
        # Last first, because a deletion renumbers the fields after it.
        return b"".join(reversed(self._edits))

    def _change(self, name: bytes, value: bytes) -> None:
        if self._fits(name + value):
            self._edits.append(wire.change_header(name, self._seen[name.lower()], value))
        else:
            self.too_many = True

    def _fits(self, entry: bytes) -> bool:
        self._room -= len(entry) + _ENTRY
        return self._room >= 0
