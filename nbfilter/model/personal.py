"""What belongs to one user alone."""

from typing import NamedTuple

from nbfilter.entry import Entry
from nbfilter.model.copies import MOST_CORRECTIONS, Copies
from nbfilter.model.folders import FolderModel
from nbfilter.model.spam import PrivateSpam


class Corrections:
    """The lessons that went against the verdict of their time."""

    def __init__(self) -> None:
        self.copies = Copies()
        # Set when a removal has made room for an older correction, which only the ledger has.
        self.has_gap = False

    @property
    def nbytes(self) -> int:
        return 2500 * len(self.copies)

    def apply(self, entry: Entry, added: bool) -> None:
        if entry.corrected and added:
            self.copies.add(entry)
        elif entry.corrected:
            self.has_gap = self.has_gap or len(self.copies) == MOST_CORRECTIONS
            self.copies.remove(entry.id)


class Personal(NamedTuple):
    spam: PrivateSpam
    folders: FolderModel
    corrections: Corrections

    @property
    def nbytes(self) -> int:
        # The fixed part bounds how many users who have taught nothing are held.
        return 100_000 + self.spam.table.nbytes + self.folders.nbytes + self.corrections.nbytes
