"""A Maildir for each recipient as the next hop. An unknown user is 550; trouble with the disk is 451."""

import asyncio
import logging
import os
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import cast

from nbfilter.config.folders import Folders
from nbfilter.endpoints.faults import describe
from nbfilter.endpoints.smtp_syntax.paths import MailPath
from nbfilter.endpoints.smtp_syntax.reply import OK, Reply, reply
from nbfilter.errors import InputError, NBFilterError
from nbfilter.mailboxes.delivery import deliver
from nbfilter.mailboxes.maildir import is_maildir
from nbfilter.mailboxes.template import expand, fixed_part
from nbfilter.message.tagging import header_end
from nbfilter.verdict import Verdict

log = logging.getLogger(__name__)

_BAD_ADDRESS = reply(550, "5.1.3 That address cannot name a mailbox")
_NO_SUCH_USER = reply(550, "5.1.1 No such user")
_UNAVAILABLE = reply(451, "4.2.0 The mailbox is unavailable, try again later")
_PIECE_BYTES = 256 * 1024
_RETURN_PATH = re.compile(rb"^return-path[ \t]*:.*?(?:\n(?![ \t])|\Z)", re.I | re.M | re.S)


class MaildirHop:
    # Without DSN on offer, the server before us sends the notices of success that we cannot.
    extensions: tuple[str, ...] = ()

    def __init__(self, template: str, folders: Folders, create: bool) -> None:
        self._template = template
        self._folders = folders
        self._create = create
        self._sender = MailPath(b"<>")

    async def mail(self, sender: MailPath, xforward: Sequence[bytes], ahead: MailPath | None) -> Reply:
        self._sender = sender
        return OK

    async def rcpt(self, recipient: MailPath, user: str) -> tuple[Reply, Hashable]:
        try:
            root = expand(self._template, user)
            known = self._create or await asyncio.to_thread(self._exists, root)
        except InputError:
            return _BAD_ADDRESS, None
        except OSError as error:
            return _trouble(error), None
        return (OK if known else _NO_SUCH_USER), root

    async def send(
        self, copy: Hashable, recipients: Sequence[MailPath], added: bytes, message: bytes, verdict: Verdict
    ) -> list[Reply]:
        try:
            await asyncio.to_thread(self._deliver, cast(Path, copy), self._sender, added, message, verdict)
        except (OSError, NBFilterError) as error:
            return [_trouble(error)] * len(recipients)
        return [OK] * len(recipients)

    def finish(self) -> None:
        """Nothing is held open."""

    def _deliver(self, root: Path, sender: MailPath, added: bytes, message: bytes, verdict: Verdict) -> None:
        deliver(root, _as_stored(sender, added, message), verdict, self._folders, self._create)

    def _exists(self, root: Path) -> bool:
        if is_maildir(root):
            return True
        # Only a user who is absent from a sound store is unknown. The rest is our fault, and must not
        # bounce mail: a store that is missing, unreadable or a bare mount point, or a damaged Maildir.
        store = fixed_part(self._template)
        # A store that may be entered but not listed (mode 711) is sound.
        with suppress(PermissionError), os.scandir(store) as entries:
            if next(entries, None) is None:
                raise OSError(f"the mail store {store} is empty")
        with suppress(FileNotFoundError, NotADirectoryError):
            root.stat()
            raise OSError(f"{root} is unreadable or not a Maildir")
        return False


def _as_stored(sender: MailPath, added: bytes, message: bytes) -> bytes:
    """RFC 5321 section 4.4: final delivery records the envelope's sender, in place of any earlier claim.

    Line ends become LF a piece at a time, so that a large message is copied only once.
    """
    path = sender.path if sender.path.startswith(b"<") else b"<%b>" % sender.path
    end = header_end(message)
    head = _RETURN_PATH.sub(b"", message[:end])
    stored = BytesIO()
    stored.write(b"Return-Path: %b\n" % path + (added + head).translate(None, b"\r"))
    for start in range(end, len(message), _PIECE_BYTES):
        stored.write(message[start : start + _PIECE_BYTES].translate(None, b"\r"))
    return stored.getvalue()


def _trouble(error: Exception) -> Reply:
    log.warning("Maildir delivery: %s", describe(error))
    return _UNAVAILABLE
