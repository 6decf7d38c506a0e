"""What a source of feedback shows of one mailbox. The rules know mailboxes by this alone."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import Role

T = TypeVar("T")


class FolderState(NamedTuple):
    """`uid` stays the same when the folder is renamed. `sent` says that it holds the user's own mail."""

    role: Role
    uid: str
    sent: bool = False


class Listing(NamedTuple):
    """A folder's messages by their keys, oldest first.

    With a `scope`, only those keys were looked for. `stamp` changes whenever the folder does, and is empty
    when that cannot be promised. `moved` holds the keys that the source saw come from another folder.
    """

    marks: dict[str, Mark]
    stamp: str = ""
    scope: Collection[str] | None = None
    moved: Collection[str] = ()


class View(Protocol):
    """One look at a mailbox, which it never changes. Trouble raises OSError or InputError."""

    @property
    def folders(self) -> Mapping[str, FolderState]: ...

    def listing(self, folder: str, stamp: str | None) -> Listing | None:
        """None if there is no news since `stamp`. With no stamp, the whole folder."""

    def read(self, folder: str, key: str) -> bytes | None:
        """None if the message is no longer there."""


@runtime_checkable
class OnDisk(Protocol):
    """A view in which each message is a file."""

    def file_number(self, folder: str, key: str) -> int:
        """The same after a rename or a link, and another for a copy. It is 0 if the file has gone."""


def interleaved(folders: Sequence[Sequence[T]]) -> list[T]:
    """Spread each folder's messages evenly among the others', since the model learns as it goes."""
    spread = [((n + 0.5) / len(folder), item) for folder in folders for n, item in enumerate(folder)]
    return [item for _, item in sorted(spread, key=lambda pair: pair[0])]
