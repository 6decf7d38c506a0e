"""A message to its tokens. No message makes it raise."""

import re

from nbfilter.config.model import ReadingLimits
from nbfilter.features import Group
from nbfilter.message.fields import sent_at
from nbfilter.message.html import read_page
from nbfilter.message.mime import Attachment, read_content
from nbfilter.tokens.header import header_runs
from nbfilter.tokens.runs import Run, Tokens
from nbfilter.tokens.words import fold, words

# Raised whenever the same message would give other features.
VERSION = 1

_OPENING_BYTES = 1500
_MOST_LINKS = 200
_LINK = re.compile(rb"://([^\s<>\"')\]]{1,200})")


def tokenise(raw: bytes, limits: ReadingLimits) -> Tokens:
    content = read_content(raw, limits)
    runs = header_runs(content.fields)
    texts: list[str] = []
    links: list[str] = []
    for text, is_html in content.texts:
        if is_html:
            page = read_page(text)
            texts += page.texts
            links += page.links
            if page.hides_text:
                content.flaws.add(b"hidden-text")
        else:
            texts.append(text)
    body = fold("\n".join(texts))
    runs.append((Group.WORD, b"body", words(body)))
    targets = _LINK.findall(body)[:_MOST_LINKS] + _LINK.findall(fold(" ".join(links[:_MOST_LINKS])))
    if targets:
        runs.append((Group.MARK, b"link", words(b" ".join(targets))))
        runs.append((Group.MARK, b"link host", [target.partition(b"/")[0] for target in targets]))
    runs.append((Group.MARK, b"part", content.media_types))
    if content.flaws:
        runs.append((Group.MARK, b"flaw", sorted(content.flaws)))
    for attachment in content.attachments:
        runs += _attachment_runs(attachment)
    opening = b" ".join(body[: 2 * _OPENING_BYTES].split())[:_OPENING_BYTES]
    return Tokens(runs, opening, sent_at(content.fields))


def _attachment_runs(attachment: Attachment) -> list[Run]:
    name = fold(attachment.name)
    kind = [attachment.media_type, b"." + name.rpartition(b".")[2][:10]]
    return [
        (Group.MARK, b"attachment name", words(name)),
        (Group.MARK, b"attachment", kind),
        (Group.MARK, b"attachment bytes", [attachment.opening[:8], attachment.opening]),
    ]
