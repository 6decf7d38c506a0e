"""The named folders of a mailbox that is given as one path. Trouble raises OSError or InputError."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nbfilter.mailboxes import maildir
from nbfilter.mailboxes.roles import INBOX
from nbfilter.mailboxes.sources import Source, children, messages

MailFolder = tuple[str, Path, Iterator[Source]]

_SPOOLS = (Path("/var/mail"), Path("/var/spool/mail"))
# Thunderbird keeps a folder's children in NAME.sbd.
_SUFFIXES = re.compile(r"(?:\.(?:mbox|mbx|sbd))?(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)


def folders_in(mailbox: Path) -> Iterator[MailFolder]:
    """`mailbox` is a Maildir tree or one folder of it, one mbox, or a folder of mboxes and folders."""
    whole = mailbox.resolve()
    if maildir.is_maildir(mailbox):
        root = whole.parent if maildir.is_maildir(whole.parent) else whole
        for name, path in maildir.folders(root).items():
            if Path(path).is_relative_to(whole):
                yield name, Path(path), messages(Path(path))
    elif mailbox.is_dir():
        yield from _walk(mailbox, _name(whole), "")
    else:
        yield INBOX if whole.parent in _SPOOLS else _name(mailbox), mailbox, messages(mailbox)


def _walk(directory: Path, name: str, prefix: str) -> Iterator[MailFolder]:
    loose: list[Source] = []
    for child in children(directory):
        child_name = prefix + _name(child)
        if maildir.is_maildir(child):
            for below, path in maildir.folders(child).items():
                full_name = child_name if below == INBOX else f"{child_name}/{below}"
                yield full_name, Path(path), messages(Path(path))
        elif child.is_dir():
            yield from _walk(child, child_name, f"{child_name}/")
        elif first := next(mail := messages(child), None):
            second = next(mail, None)
            if second or (first.length is not None and not _is_message_name(child)):
                yield child_name, child, chain([first], [second] if second else [], mail)
            else:
                loose.append(first)
    yield name, directory, iter(loose)


def _is_message_name(file: Path) -> bool:
    """A saved message may start with a `From ` line too. Only its name tells it from an mbox of one."""
    if file.suffix.lower() in (".mbox", ".mbx"):
        return False
    return file.suffix.lower() in (".eml", ".txt", ".msg") or re.search(r"^\d|\d$", file.name) is not None


def _name(path: Path) -> str:
    name = maildir.folder_name(_SUFFIXES.sub("", path.name, count=1))
    return INBOX if name in ("", "mbox") else name
