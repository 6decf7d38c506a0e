"""An IMAP account as `train` and `evaluate` read it. It is only read, and trouble raises InputError.

Mail is learned in date order, which is known only once all of it has been seen. So each message is downloaded
once, and waits in a file.
"""

from collections.abc import Hashable, Iterable
from pathlib import Path

from nbfilter.config.folders import Folders, Watch
from nbfilter.engine.originals import as_sent, identities_of
from nbfilter.errors import InputError
from nbfilter.feedback.imap.account import open_account
from nbfilter.feedback.imap.login import AccountError
from nbfilter.feedback.imap.ration import Ration
from nbfilter.feedback.imap.view import ImapView
from nbfilter.feedback.training import Fate, FolderSurvey
from nbfilter.mailboxes.marks import Mark
from nbfilter.mailboxes.roles import INBOX, Roles, is_all_mail
from nbfilter.mailboxes.sources import Source
from nbfilter.store.mailbox_state import Place


def folders_of_account(
    watch: Watch, folders: Folders, user: str | None, spool: Path, ration: Ration | None = None
) -> list[FolderSurvey]:
    """The mail is kept under `spool`, which the caller removes. With no `ration`, all of it is read."""
    location = f"{watch.account_name} at {watch.imap}"
    try:
        with open_account(watch) as session:
            view = ImapView(session, Roles(folders))
            found = {
                name: FolderSurvey(name, state.role, location, state.sent)
                for name, state in view.folders.items()
            }
            listed = _listed(view, found.values())
            chosen = ration.choose(view, listed) if ration else listed.keys()
            for copies in _messages(view, list(listed)):
                is_chosen = any(place in chosen for place in copies)
                for place in copies:
                    folder = found[place[0]]
                    if is_chosen:
                        identity = _download(view, folder, place[1], listed[place], user, spool)
                        if ration and identity is not None:
                            ration.took(place, listed[place], identity)
                            ration.downloaded_bytes = view.downloaded_bytes
                    elif ration:
                        folder.leave_out(ration.earlier.get(place))
    except AccountError as error:
        raise InputError(f"{location}: {error}; {error.mend}") from None
    except OSError as error:
        raise InputError(f"cannot download {location}: {error}") from None
    return sorted(found.values(), key=lambda folder: (folder.name != INBOX, folder.name))


def _listed(view: ImapView, folders: Iterable[FolderSurvey]) -> dict[Place, Mark]:
    listed = {}
    for folder in folders:
        try:
            listing = view.listing(folder.name, None) if folder.is_read else None
        except OSError as error:
            folder.problem = InputError(f"cannot list {folder.name}: {error}")
            continue
        for key, marks in listing.marks.items() if listing else ():
            if marks & Mark.DELETED:
                folder.fates[Fate.DELETED] += 1
            else:
                listed[folder.name, key] = marks
    return listed


def _messages(view: ImapView, places: list[Place]) -> list[list[Place]]:
    """Gmail's copies of one message come together, in the order of All Mail, and so are downloaded once."""
    ids = view.message_ids(places)
    messages: dict[Hashable, list[Place]] = {}
    for place in sorted(places, key=lambda place: not is_all_mail(place[0])):
        messages.setdefault(ids.get(place, place), []).append(place)
    return list(messages.values())


def _download(
    view: ImapView, folder: FolderSurvey, key: str, marks: Mark, user: str | None, spool: Path
) -> bytes | None:
    """The message's identity, or None if it could not be had."""
    name = f"{folder.name}:{key.rpartition(':')[2]}"
    try:
        raw = view.read(folder.name, key)
    except OSError as error:
        folder.note_unreadable(InputError(f"cannot read {name}: {error}"))
        return None
    if raw is None:
        folder.fates[Fate.DELETED] += 1
        return None
    path = spool / f"{folder.place}-{len(folder.copies)}"
    if folder.add(Source(name, str(path), marks=marks), raw, user, key):
        path.write_bytes(raw)
    return identities_of(raw, as_sent(raw))[0]
