"""Find the X-NBFilter-* fields that a message came with, in bounded memory whatever its size."""

from nbfilter.endpoints.milter import wire
from nbfilter.message.tagging import strip_fields

# Room for about a thousand deletions, since Postfix reads the whole header again for each. The names of
# other fields have as much again, so that no number of those can crowd out a deletion.
_ROOM = 128 * 1024
_ENTRY = 100


class Forgeries:
    """`too_many` says that there is a forgery which `edits` does not remove."""

    def __init__(self) -> None:
        self.too_many = False
        self._seen: dict[bytes, int] = {}
        self._edits: list[bytes] = []
        self._room_for_edits = self._room_for_names = _ROOM

    def clean(self, name: bytes, value: bytes) -> bytes | None:
        """Note the next field, and give its value as it will be, or None if it is to be deleted."""
        key = name.lower()
        is_ours = key.startswith(b"x-nbfilter-")
        if key in self._seen:
            self._seen[key] += 1
        elif is_ours and not self.too_many:
            self._seen[key] = 1
        elif self._room_for_names >= 0:
            self._room_for_names -= len(key) + _ENTRY
            self._seen[key] = 1
        if is_ours:
            self._change(name, b"")
            return None
        # Some readers end a line at a bare CR, so a field can hide in another's value.
        if b"\r" in value and (cleaned := strip_fields(b":" + value)[1:]) != value:
            self._change(name, cleaned or b" ")
            return cleaned
        return value

    def edits(self) -> bytes:
        # Last first, because a deletion renumbers the fields after it.
        return b"".join(reversed(self._edits))

    def _change(self, name: bytes, value: bytes) -> None:
        self._room_for_edits -= len(name) + len(value) + _ENTRY
        if self._room_for_edits >= 0 and name.lower() in self._seen:
            self._edits.append(wire.change_header(name, self._seen[name.lower()], value))
        else:
            self.too_many = True
