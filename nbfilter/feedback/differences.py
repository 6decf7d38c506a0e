"""List a mailbox's folders, and find what differs from the records. It reads no mail, and teaches nothing.

A folder that cannot be listed is logged, and taken to be as it was.
"""

import logging
from collections import Counter
from collections.abc import Mapping

from nbfilter.feedback.backlog import Backlog
from nbfilter.feedback.labels import Labels, ServerView
from nbfilter.feedback.listings import Listing, OnDisk, View, interleaved
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX
from nbfilter.store.mailbox_state import LEFT, UNJUDGED, FolderRecord, MailboxState, Place

log = logging.getLogger(__name__)

# A restore replaces most of a folder's files or none, so a large folder is only sampled.
_FILES_SAMPLED = 32


class Differences:
    """What `find` has found.

    `arrivals` are new, in the order to read them, `remarked` have other marks, and `leaving` are empty now.
    `replaced` have another file under the same name. The folders that are `remade` are not the ones that
    had their names before. `uncounted` are Gmail's folders that are no class, but have records.
    The `overtaken` arrive again: a listing took them for new mail before the events of their move had come.
    """

    def __init__(self, view: View, seen: MailboxState, labels: Labels | None, user: str | None) -> None:
        self._view, self._seen, self._labels, self._user = view, seen, labels, user
        self._files = view if isinstance(view, OnDisk) else None
        self.listings: dict[str, Listing] = {}
        self.unlisted: set[str] = set()
        self.arrivals: list[Place] = []
        self.overtaken: set[Place] = set()
        self.remarked: list[Place] = []
        self.leaving: set[Place] = set()
        self.replaced: dict[Place, int] = {}
        self.remade: set[str] = set()
        self.uncounted: list[str] = []

    def find(self, records: Mapping[str, FolderRecord], backlog: Backlog | None, first_look: bool) -> None:
        unseen = {}
        for folder in sorted(self._view.folders.keys() | records.keys()):
            is_due = backlog and backlog.is_due(folder)
            if (listing := self.listing(folder, None if is_due else records.get(folder))) is None:
                continue
            self.listings[folder] = listing
            unseen[folder] = self._compare(folder, listing)
            if listing.scope is None and folder in records and folder in self._view.folders:
                # A name follows the number if other folders have the same UIDVALIDITY.
                uids = records[folder].uid, self._view.folders[folder].uid
                self.remade.update([folder] * (len({uid.partition(" ")[0] for uid in uids}) - 1))
        if backlog:
            unseen = backlog.ration(unseen, first_look)
        self.arrivals = self._in_order(unseen, first_look)

    def listing(self, folder: str, record: FolderRecord | None) -> Listing | None:
        if folder not in self._view.folders or (self._labels and not self._labels.counts(folder)):
            return Listing({})
        try:
            return self._view.listing(folder, record.stamp if record else None)
        except OSError as error:
            log.warning("cannot list folder %r of user %r: %s", folder, self._user, error)
            self.unlisted.add(folder)
            return None

    def is_listed(self, place: Place) -> bool:
        """Mail that has left by being flagged as deleted still is."""
        return place[0] in self.listings and place[1] in self.listings[place[0]].marks

    def file_at(self, place: Place) -> int:
        return self._files.file_number(*place) if self._files else 0

    def _compare(self, folder: str, listing: Listing) -> list[str]:
        """The keys that are new."""
        known = self._seen.marks(folder, listing.scope)
        if known and self._labels and not self._labels.counts(folder):
            self.uncounted.append(folder)
        deleted = {marks for marks in set(listing.marks.values()) if marks & Mark.DELETED}
        present = {key: marks for key, marks in listing.marks.items() if marks not in deleted}
        self.remarked += [(folder, key) for key, marks in known.items() if present.get(key, marks) != marks]
        self.leaving.update((folder, key) for key in known if key not in present)
        if self._files:
            stayed = [(folder, key) for key in present if key in known]
            if replaced := self._replaced(sample := stayed[:: -1 - len(stayed) // _FILES_SAMPLED]):
                self.replaced |= replaced if len(sample) == len(stayed) else self._replaced(stayed)
        if not self._labels:
            self._find_overtaken([(folder, key) for key in listing.moved if key in known and key in present])
        return [key for key in present if key not in known or (folder, key) in self.overtaken]

    def _find_overtaken(self, moved: list[Place]) -> None:
        unexplained = [copy for copy in self._seen.at(moved) if copy.placed in (UNJUDGED, LEFT)]
        copies = Counter(copy.identity for copy in self._seen.copies(each.identity for each in unexplained))
        self.overtaken.update(copy.place for copy in unexplained if copies[copy.identity] == 1)

    def _replaced(self, places: list[Place]) -> dict[Place, int]:
        files = ((copy, self.file_at(copy.place)) for copy in self._seen.at(places) if copy.file)
        return {copy.place: file for copy, file in files if file not in (0, copy.file)}

    def _in_order(self, unseen: Mapping[str, list[str]], first_look: bool) -> list[Place]:
        ordered = interleaved([[(folder, key) for key in keys] for folder, keys in unseen.items()])
        if self._labels:
            ids = self._view.message_ids(ordered) if isinstance(self._view, ServerView) else {}
            return self._labels.in_order(ordered, ids, first=first_look)
        if not first_look:
            # Of two copies that are new at once, the one in INBOX is the delivery.
            ordered.sort(key=lambda place: place[0] != INBOX)
        # Sent mail must be known as such before a copy of it is met elsewhere.
        ordered.sort(key=lambda place: not self._view.folders[place[0]].sent)
        return ordered
