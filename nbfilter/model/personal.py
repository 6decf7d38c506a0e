"""What belongs to one user alone."""

from typing import NamedTuple

from nbfilter.entry import Entry
from nbfilter.model.copies import Copies
from nbfilter.model.folders import FolderModel


class Corrections:
    """The lessons that went against the verdict of their time."""

    def __init__(self) -> None:
        self.copies = Copies()

    @property
    def nbytes(self) -> int:
        return 2500 * len(self.copies)

    def apply(self, entry: Entry, added: bool) -> None:
        if entry.corrected and added:
            self.copies.add(entry)
        elif entry.corrected:
            self.copies.remove(entry.id)


class Personal(NamedTuple):
    folders: FolderModel
    corrections: Corrections

    @property
    def nbytes(self) -> int:
        # The fixed part bounds how many users who have taught nothing are held.
        return 100_000 + self.folders.nbytes + self.corrections.nbytes
