"""Fuzz targets for the parsers of fields, styles, links, attachments and mailboxes, each called directly.

A check takes any bytes, and raises only if the code under it breaks a promise.
"""

import asyncio
import marshal
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from imapclient import imap_utf7

from nbfilter.config.model import Upstream
from nbfilter.config.settings import Config
from nbfilter.dates import sent_at
from nbfilter.endpoints.hops.connection import Connection
from nbfilter.endpoints.milter.client import Client
from nbfilter.endpoints.milter.forgeries import Forgeries
from nbfilter.engine import originals
from nbfilter.engine.reader import Reader
from nbfilter.errors import InputError
from nbfilter.feedback.imap.client import parse_listed
from nbfilter.mailboxes import emlx, marks, mh, roles, sources, takeout, verdict_fields
from nbfilter.message import addresses, authentication, enclosures, fields, subject_tags, transfer
from nbfilter.message.armour import without_ciphertext
from nbfilter.message.attachments import calendar, kinds, rtf, svg, tnef
from nbfilter.message.charsets import declared_in, to_text
from nbfilter.message.colours import attribute_colour, css_colour
from nbfilter.message.html import read_page
from nbfilter.message.senders import Sender, spelled
from nbfilter.message.upstream import upstream_verdict
from nbfilter.origin import PASSED
from nbfilter.store.transfer import decoded, encoded
from nbfilter.tokens import links, urls
from nbfilter.tokens.hops import public_networks
from tests.support import attachments

_CONFIG = Config()
_VERIFIER = b"mx.example.org"


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[bytes]


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def _authentication(data: bytes) -> None:
    assert authentication.dmarc([data], b"", b"example.com") != PASSED, "a pass from nobody's verifier"
    authentication.dmarc([data], _VERIFIER, b"example.com")
    real = b"Authentication-Results: %b; dmarc=fail\n" % _VERIFIER
    forged = b"Authentication-Results:" + data
    worst = authentication.worst_failure(real, _VERIFIER)
    assert authentication.worst_failure(real + forged, _VERIFIER) == worst, "a forgery hid a failure"


def _upstream(data: bytes) -> None:
    for settings in (Upstream(filter="rspamd"), Upstream(filter="spamassassin")):
        found = upstream_verdict(b"X-Spam-Status: Yes, score=9.0\n" + data, settings)
        assert found and found.is_spam and 9 <= (found.score or 0) < math.inf, "a forgery lowered the verdict"
    verdict_fields.called_spam(data)
    subject_tags.untagged(fields.split_fields(data)[0])


def _senders(data: bytes) -> None:
    sender = Sender(b"From: " + data, "ann@example.org", _CONFIG)
    for author in sender.authors:
        sender.is_believed(author.address)
    with suppress(InputError):
        entry = spelled(data.decode("utf-8", "surrogateescape"))
        try:
            again = spelled(entry)
        except InputError:
            again = ""
        assert again == entry, "an entry cannot be removed by the name that is shown for it"


def _fields(data: bytes) -> None:
    fields.field_text(data)
    fields.parameters(data)
    assert -(2**63) <= sent_at(data) < 2**63
    addresses.mailboxes(data)
    addresses.organisation(data)
    public_networks([data])


def _encodings(data: bytes) -> None:
    label, _, rest = data.partition(b"\n")
    without_ciphertext(to_text(transfer.decode(rest, label), label))
    to_text(rest, declared_in(data))
    head = b"Content-Type: text/html; charset=%b\nContent-Transfer-Encoding: %b\n\n" % (label, label)
    Reader(_CONFIG).read(head + rest)


def _css(data: bytes) -> None:
    css = _text(data)
    css_colour(css)
    attribute_colour(css)
    quoted = css.replace('"', "&quot;")
    for start in ("", "<!doctype html>"):
        read_page(f'{start}<style>{css}</style><div id=i class=a><p class=b style="{quoted}">x<b>y</b></div>')


def _html(data: bytes) -> None:
    links.link_runs(data, [read_page(_text(data))])


def _links(data: bytes) -> None:
    text = _text(data)
    for url in urls.followed(text):
        urls.parsed(urls.without_scheme(url) or url)
    links.link_runs(links.with_real_links(text).encode(), [])


def _wrappers(data: bytes) -> None:
    originals.identities_of(data, sent := originals.as_sent(data))
    originals.as_taught(sent)
    enclosures.forward_in(data)


def _attached(read: Callable[[kinds.File], object], seed: bytes) -> Target:
    """The child that runs these reports any exception as a damaged file, so only their cost can fail."""

    def check(data: bytes) -> None:
        kinds.kinds_of(data, b"", _text(data[:20]))
        found: list[kinds.File] = []
        try:
            found.extend(read(kinds.File(data)))  # type: ignore[arg-type]
        except MemoryError:
            raise
        except Exception:
            pass
        assert len(marshal.dumps([tuple(file) for file in found])) < 2**20, "a small file grew without bound"

    return Target(check, [seed])


def _imap(data: bytes) -> None:
    line, has_literal, literal = data.partition(b"\n")
    if listed := parse_listed(line, literal if has_literal else None):
        assert not set(listed[2]) & set(b"\0\r\n"), "a name could end a command"
        with suppress(ValueError):
            roles.usual_roles().of(imap_utf7.decode(listed[2]))
    roles.usual_roles().of(_text(data))


def _mailboxes(data: bytes) -> None:
    takeout.filing(data)
    marks.marks_in_header(data)
    with suppress(InputError):
        emlx.unwrapped(data, "1.emlx")
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        for name in (mh.SEQUENCES_FILE, "1", "2.emlx"):
            Path(folder, name).write_bytes(data)
        for source in sources.messages(Path(folder)):
            source.read()


def _export(data: bytes) -> None:
    with suppress(InputError):
        list(decoded(data.splitlines()))


def _milter_fields(data: bytes) -> None:
    received = Client.connected(data).greeted(data).received()
    assert len(received.splitlines()) <= 1, "one field became two"
    name, _, value = data.partition(b"\0")
    assert b"\rx-nbfilter-" not in (Forgeries().clean(name, value) or b"").lower()


class _Line(asyncio.Transport):
    def write(self, data: object) -> None:
        """The request goes nowhere."""

    def abort(self) -> None:
        """There is nothing to close."""

    def get_write_buffer_size(self) -> int:
        return 0


def _replies(data: bytes) -> None:
    async def greeting(*chunks: bytes) -> bytes:
        connection = Connection()
        connection.connection_made(_Line())
        for chunk in chunks:
            if connection.usable:
                connection.data_received(chunk)
        connection.connection_lost(None)
        with suppress(ConnectionError):
            return (await connection.greeting(1)).wire
        return b""

    async def compare() -> None:
        cut = len(data) // 2
        assert await greeting(data) == await greeting(data[:cut], data[cut:])

    asyncio.run(compare())


_SHEET = (
    rb"@media screen and (max-width:600px){.a>p.b,#i b:not(.c){display:none!important}}/* c */"
    rb":root{--x:#fff}div[class~=a] p{color:var(--x,red);background:url(a) rgba(255,255,255,.5)}"
    rb"@supports (a:b){*{f\6f nt:bold 0.1em/2 a;opacity:1e-2}}p+b:first-child{width:calc(1px*2)}"
)
_STYLE = (
    b"color:hsl(120deg 50% 50%/1);font-size:1e1%;position:absolute;left:-999px;text-indent:-9em;"
    b"margin:0 -1in;overflow:hidden;max-height:0;clip:rect(0,0,0,0);"
    b"transform:scale(0);visibility:hidden;opacity:50%"
)
_WRAPPED = (
    b"Received: from localhost by mx with SpamAssassin (version 4.0.0);\nFrom: a@example.com\n"
    b"Subject: Fwd: hi\nX-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n"
    b"Spam detection software, running on the system\n--b\n"
    b"Content-Type: message/rfc822; x-spam-type=original\n"
    b"Content-Description: original message before SpamAssassin\n\n"
    b"Received: from a ([192.0.2.1]) by mx\nFrom: a@example.com\nSubject: hi\n\nhello\n--b--\n"
)

PARSER_TARGETS = {
    "authentication": Target(
        _authentication,
        [_VERIFIER + b' 1; spf=pass (a (b) \\)) x="y;z";\n dmarc=pass header.from=example.com'],
    ),
    "upstream": Target(
        _upstream,
        [
            b"X-Spam-Status: No, hits=-1.5\nX-Spamd-Result: default: False [2.10 / 15]\nX-Spam: Yes\n"
            b"X-Rspamd-Action: add header\nSubject: ***SPAM(5.1)*** =?utf-8?q?[SPAM]_hi?=\n"
        ],
    ),
    "senders": Target(
        _senders,
        ['"Zoë, K" <mailto:Zoë+a@Bücher.example.>'.encode(), b"*@*.example.org", b"a@b.example (c), g: d@e;"],
    ),
    "fields": Target(
        _fields,
        [
            b'=?utf-8?q?Zo=C3=AB?= =?koi8-r*ru?b?8NLJ?= <z@example.co.uk>, (a\\)) "b" <c@d>',
            b'text/plain; name*0*=utf-8\'en\'a%20; name*1="b\\""; charset=x',
            b"Tue, 14 Nov 2023 22:13:20 +0100 (CET)",
            b"from a (b [93.184.216.34]) by c ([IPv6:2a00:1::1])",
        ],
    ),
    "encodings": Target(
        _encodings,
        [
            b"base64\naGk=\naGk",
            b"quoted-printable\na=3D=\n=C3",
            b"x-uuencode\nbegin 644 a\n#86)C\n`\nend\n",
            b"utf-7\n+2AA-<meta charset=iso-2022-jp>\x1b$B",
            b"utf-16\n\xff\xfea\0",
        ],
    ),
    "css": Target(_css, [_SHEET, _STYLE, b"rgb(1 2 3/50%)", b"font-size:2rem;color:#abc8;line-height:0"]),
    "html": Target(
        _html,
        [
            b"<body bgcolor=#fff text=white><base href=http://a.example/><font size=-2 color=fff>x</font>"
            b"<table width=0 height=1%><td hidden>y<!--[if mso]>z<![endif]--><details><a href=//b.example>"
            b"c.example</a><svg><text>t</text></svg><img src=x width=1 alt=a><noscript>n</noscript>"
        ],
    ),
    "links": Target(
        _links,
        [
            "https://u:p@bücher。example:443/a?url=http%3A%2F%2F0x7f.1/#b www.a.example".encode(),
            b"https://urldefense.com/v3/__https://a.example/*b__;Iw!!x$ http://[::1]:8/",
            b"https://urldefense.proofpoint.com/v2/url?u=http-3A__a.example_b&d=1",
            b"https://a.safelinks.protection.outlook.com/?url=https%3A%2F%2Fb.example&data=1",
            b"https://www.bing.com/ck/a?u=a1aHR0cHM6Ly9hLmV4YW1wbGUv https://www.google.com/amp/s/a.example",
        ],
    ),
    "wrappers": Target(_wrappers, [_WRAPPED]),
    "tnef": _attached(tnef.read, attachments.tnef(rtf=rb"{\rtf1 pills}", files={"a.html": b"<p>hi"})),
    "calendar": _attached(
        calendar.read, attachments.calendar("SUMMARY:a\\nb", "ATTACH;ENCODING=BASE64:aGk=")
    ),
    "svg": _attached(
        svg.read, attachments.svg("<a href='http://a.example/'><text>a<tspan>b</tspan></text></a>")
    ),
    "rtf": _attached(rtf.read, rb'{\rtf1 \u233? \'e9{\field HYPERLINK "http://a.example/"}}'),
    "imap": Target(
        _imap, [rb'(\Junk) "/" "[Gmail]/Entw&APw-rfe \"a\""', b"() NIL {3}\na.b", b'() "\\\\" INBOX.Sent']
    ),
    "mailboxes": Target(
        _mailboxes,
        [
            b'From 1@xxx Tue Nov 14 22:13:20 +0000 2023\nX-Gmail-Labels: Inbox,"a,b",=?utf-8?q?Spam?=\n'
            b"From: a@b\nStatus: RO\nX-Mozilla-Status2: 0\n\n>From a\n\nFrom b Tue Nov 14 22:13:20 2023\n"
            b"X-Mozilla-Status: 0009\nTo: c\n\nd\n",
            b"13\nFrom: a@b\n\nc\n<key>flags</key><integer>5</integer>",
            b"unseen: 1-3\n 5\nreplied: 1\n",
        ],
    ),
    "export": Target(_export, [b"".join(encoded(iter(())))]),
    "milter-fields": Target(
        _milter_fields, [b"a.example\x006\0\x19IPv6:::1%lo\0", b"Subject\0a\n\n\rX-NBFilter-Class: b\n c\rd"]
    ),
    "replies": Target(_replies, [b"220-a\r\n220 b\r\n", b"421 c\n250\r\n"]),
}
