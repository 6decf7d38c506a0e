"""One user who only moves mistakes, behind a filter whose verdicts are known. It uses no peer itself."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from benchmarks.streams import Message
from nbfilter.config.model import Upstream
from nbfilter.config.settings import Config
from nbfilter.evaluation.index import Mail
from nbfilter.evaluation.site import Site
from nbfilter.evaluation.stream import Protocol
from nbfilter.mailboxes.sources import Source
from nbfilter.message.tagging import header_end
from nbfilter.verdict import SPAM

Program = Literal["", "rspamd", "spamassassin"]

_EARLIER_VERDICTS = re.compile(rb"^x-(?:spam|rspamd).*\n(?:[ \t].*\n)*", re.I | re.M)


class Errors(NamedTuple):
    junked: int
    missed: int


def marked(message: Message, status: str) -> Message:
    """With this verdict in the place of any that the archive's own filter wrote."""
    end = header_end(message.raw)
    field = f"X-Spam-Status: {status}\n".encode() if status else b""
    return message._replace(raw=_EARLIER_VERDICTS.sub(b"", message.raw[:end]) + field + message.raw[end:])


def called_spam(mail: Sequence[Message], program: Program) -> list[bool]:
    """nbfilter's verdicts, with `[upstream] filter` set to that program."""
    config = Config(database=":memory:", upstream=Upstream(filter=program))
    with TemporaryDirectory() as folder, Site(config, Protocol()) as site:
        for number, (label, raw) in enumerate(mail):
            path = Path(folder, str(number))
            path.write_bytes(raw)
            site.receive(Mail(Source(path.name, str(path)), label), site.filter.read(raw))
        return [answer.label == SPAM for answer in site.answers]


def errors(mail: Sequence[Message], verdicts: Sequence[bool], part: slice) -> Errors:
    pairs = [(label == SPAM, verdict) for (label, _), verdict in zip(mail[part], verdicts[part], strict=True)]
    return Errors(pairs.count((False, True)), pairs.count((True, False)))
