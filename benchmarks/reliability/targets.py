"""What is fuzzed: each target takes any bytes, and raises only if the code under it breaks a promise."""

import re
from contextlib import suppress
from email.parser import BytesHeaderParser

from benchmarks.reliability.parser_targets import PARSER_TARGETS, Target
from nbfilter.config.listen import Headers
from nbfilter.config.model import ReadingLimits
from nbfilter.config.settings import Config
from nbfilter.endpoints.milter import wire as milter
from nbfilter.endpoints.smtp_syntax.data import DataDecoder, encode_data, repair_line_ends
from nbfilter.endpoints.smtp_syntax.paths import parse_path
from nbfilter.endpoints.spamd import wire as spamd
from nbfilter.engine.reader import Reader
from nbfilter.errors import InputError
from nbfilter.message.mime import read_content
from nbfilter.message.tagging import header_end, stamped, strip, tag
from nbfilter.verdict import Verdict
from tests.support import attachments

_VERDICT = Verdict("ham", {"ham": 0.9, "spam": 0.1})


def _halves(data: bytes) -> tuple[bytes, bytes]:
    cut = data[-1] % len(data) if data else 0
    return data[:cut], data[cut:]


def _smtp(data: bytes) -> None:
    if path := parse_path(b"TO", data):
        path.address()
        path.declared_size()
        assert not re.search(rb"[\r\n\0]", path.written_for({b"DSN", b"SIZE"})), "one command became two"
    message = repair_line_ends(data + b"\r\n")
    wire = b"".join(encode_data(message))
    assert len(re.findall(rb"(?:\A|[\r\n])\.(?=[\r\n])", wire)) == 1, "one message became two"
    decoder, cut = DataDecoder(), len(_halves(data)[0])
    assert decoder.feed(wire[:cut]) + decoder.feed(wire[cut:]) == message
    assert decoder.rest == b""


def _milter(data: bytes) -> None:
    buffer, packets = bytearray(), []
    try:
        for half in _halves(data):
            buffer += half
            packets += milter.take_packets(buffer)
    except InputError:
        return
    assert b"".join(milter.packet(bytes([command]), body) for command, body in packets) + buffer == data
    for _, body in packets:
        for read in (milter.negotiate, milter.read_macros, milter.read_header):
            with suppress(InputError):
                read(body)


def _spamd(data: bytes) -> None:
    try:
        if parts := spamd.split_head(data):
            assert b"".join(parts) == data
            assert spamd.parse_request(parts[0]).command in spamd.COMMANDS
        spamd.reply_body(data)
    except spamd.Refusal as error:
        assert len(spamd.refusal(error).splitlines()) == 1
    user = data.decode("utf-8", "surrogateescape")
    assert spamd.parse_request(spamd.request_head("VERDICT", 0, user)).user == user


def _splice(data: bytes) -> None:
    clean, tagged = strip(data), tag(data, _VERDICT, Headers())
    assert clean.endswith(data[header_end(data) :]), "the body changed"
    assert tagged.endswith(data[header_end(data) :]), "the body changed"
    assert strip(clean) == clean
    assert stamped(tagged) == ("ham", None)
    # A reader that shares no code with ours must see no forged field.
    names = BytesHeaderParser().parsebytes(clean).keys()
    assert not [name for name in names if name.lower().startswith("x-nbfilter-")]


def _tokeniser(data: bytes) -> None:
    assert Reader(Config()).read(data).identity


def _attachment(data: bytes) -> None:
    limits = ReadingLimits(text_bytes=4096)
    first, *rest = read_content(attachments.mixed(attachments.part(data), b"\nhello"), limits).texts
    assert first.text == "hello", "an attachment cost the body"
    assert sum(len(text.text) for text in rest) <= limits.text_bytes


_WHOLE_MESSAGES_AND_WIRES = {
    "smtp": Target(_smtp, [b'TO:<@a,@b:"x y"@example.org> NOTIFY=NEVER SIZE=12', b".\r\n..a\n.\n\r.\rb"]),
    "milter": Target(
        _milter, [b"\0\0\0\x0dO\0\0\0\x06\0\0\x01\xff\0\x1f\xff\xff", b"\0\0\0\x05La\0b\0\0\0\0\x06DMi\0x\0"]
    ),
    "spamd": Target(
        _spamd,
        [
            b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: spam\r\nContent-length: 1\r\n\r\nx",
            b"LEARN SPAMC/1.5\r\nUser: a%40b\r\nCompress: zlib\r\n\r\n",
            b"SPAMD/1.0 76 no\r\n",
        ],
    ),
    "splice": Target(
        _splice,
        [b"From a\nX-NBFilter-Class: spam\n more\nTo: b\n\nbody\n", b"To: b\rx-nbfilter-folder: c\r\n\r\n"],
    ),
    "attachment": Target(
        _attachment,
        [
            attachments.pdf(["cheap pills"], link="https://example.org/"),
            attachments.svg("<text>cheap <tspan>pills</tspan></text>"),
            attachments.calendar("SUMMARY:cheap pills", "ATTACH;ENCODING=BASE64:aGk="),
            attachments.tnef(rtf=rb"{\rtf1 cheap pills}", files={"a.html": b"<p>hi"}),
            attachments.signed(b"Content-Type: text/plain\n\ncheap pills"),
        ],
    ),
    "tokeniser": Target(
        _tokeniser,
        [
            b"From: =?utf-8?q?Zo=C3=AB?= <z@example.org>\nSubject: =?koi8-r?b?8NLJ18XU?=\n"
            b"Date: Tue, 14 Nov 2023 22:13:20 +0100\nContent-Type: multipart/mixed; boundary=b\n\n"
            b"--b\nContent-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
            b"<style>.a{display:none}</style><p class=3Da>x<a href=3Dhttp://example.org/>y</a>\n"
            b"--b\nContent-Type: image/png; name*=utf-8''a.png\nContent-Transfer-Encoding: base64\n\n"
            b"aGk=\n--b\nContent-Type: message/rfc822\n\nSubject: inner\n\nhi\n--b--\n"
        ],
    ),
}
TARGETS = _WHOLE_MESSAGES_AND_WIRES | PARSER_TARGETS
