"""Keep a user's classes in step with folders that are renamed, made and deleted. None of it is a lesson."""

import logging
from collections import Counter

from nbfilter.engine.filter import Filter
from nbfilter.feedback.listings import View
from nbfilter.lessons import Folder
from nbfilter.mailboxes.roles import INBOX
from nbfilter.store.mailbox_state import FolderRecord, MailboxState

log = logging.getLogger(__name__)


def follow_folders(
    view: View, seen: MailboxState, mail_filter: Filter, user: str | None
) -> dict[str, FolderRecord]:
    """Returns the folders' records, under the names that they have now."""
    records = seen.folders()
    moves = _renamed(view, seen, records)

    def rename(old: str, new: str) -> None:
        # The class goes wherever its folder does, so that it is at hand if the folder comes back.
        mail_filter.rename_folder(old, new, user)
        if new not in view.folders or not isinstance(view.folders[new].role, Folder):
            mail_filter.set_folder_active(new, False, user)
        seen.rename_folder(old, new)
        records[new] = records.pop(old)

    for new, old in list(moves.items()):
        log.info("a folder of user %r has been renamed", user)
        if old in moves:  # Another folder is taking its name, perhaps in exchange.
            moves[new] = f"{old}~{records[old].uid}"
            rename(old, moves[new])
    for new, old in moves.items():
        rename(old, new)
    made = {name: FolderRecord(state.uid, "") for name, state in view.folders.items() if name not in records}
    for name, state in view.folders.items():
        if isinstance(state.role, Folder) and (
            name in made or name in moves or records[name].uid != state.uid
        ):
            mail_filter.set_folder_active(name, True, user)
    for name in records.keys() - view.folders.keys():
        mail_filter.set_folder_active(name, False, user)
    # A new folder is recorded before its mail is, but left out of the result so that all of it is listed.
    seen.set_folders(made)
    return records


def follow_migration(routes: Counter[tuple[str, str]], mail_filter: Filter, user: str | None) -> None:
    """`routes` counts the mail that a migration took from a folder that is gone to one of another name."""
    done: set[str] = set()
    for (old, new), _ in routes.most_common():
        if done.isdisjoint((old, new)) and new not in mail_filter.status(user).classes:
            mail_filter.rename_folder(old, new, user)
        done.update((old, new))


def _renamed(view: View, seen: MailboxState, records: dict[str, FolderRecord]) -> dict[str, str]:
    """The old name by the new. A folder may have left its name to another, or taken another's."""
    now = {name: state.uid for name, state in view.folders.items()}
    left = {
        record.uid: name for name, record in records.items() if name != INBOX and now.get(name) != record.uid
    }
    moves = {}
    for name, uid in now.items():
        old = left.pop(uid, None)
        if old is not None and name != INBOX and _same_mail(view, name, seen, old, records[old]):
            moves[name] = old
    return moves


def _same_mail(view: View, name: str, seen: MailboxState, old: str, record: FolderRecord) -> bool:
    """A file system gives a deleted folder's number to the next new one, so the uid alone proves nothing."""
    listing = view.listing(name, None)
    if listing is None:
        return False
    # After a restore, a folder holds more of its own mail than of the one to which some had been moved.
    theirs, own = (len(seen.marks(folder).keys() & listing.marks.keys()) for folder in (old, name))
    return theirs > own or (listing.stamp == record.stamp != "")
