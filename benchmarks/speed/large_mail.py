"""Messages of a given size, made from a stream's own text. The same mail always gives the same bytes."""

import base64
import random
import re
import zlib
from collections.abc import Sequence

# A report with a picture on each page.
_PAGES, _LINES, _WORDS = 20, 40, 12
_PICTURE_WIDTH = 600


def all_text(mail: Sequence[bytes], size: int) -> bytes:
    text = b"\n".join(raw.partition(b"\n\n")[2] for raw in mail)
    return b"From: sender@example.net\nSubject: Large\n\n" + (text * (size // len(text) + 1))[:size]


def with_pdf(mail: Sequence[bytes], size: int) -> bytes:
    words = re.findall(rb"[A-Za-z]{2,12}", all_text(mail, 20 * _PAGES * _LINES * _WORDS))
    return b"Content-Type: multipart/mixed; boundary=part\n%b\n--part\n%b\n--part--\n" % (
        all_text(mail, 2000).replace(b"\n\n", b"\n\n--part\n\n", 1),
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(_pdf(words, size * 57 // 77)),
    )


def _pdf(words: list[bytes], size: int) -> bytes:
    """ISO 32000-1 section 7.5. After the first three objects, each page has three of its own."""
    chance, height = random.Random(0), size // _PAGES // _PICTURE_WIDTH or 1
    firsts = range(4, 4 + 3 * _PAGES, 3)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%b]>>" % (_PAGES, b" ".join(b"%d 0 R" % first for first in firsts)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for first in firsts:
        lines = b"".join(b"(%b)'" % b" ".join(chance.choices(words, k=_WORDS)) for _ in range(_LINES))
        picture = b"/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceGray/BitsPerComponent 8"
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R" % (first + 1)
            + b"/Resources<</Font<</F 3 0 R>>/XObject<</I %d 0 R>>>>>>" % (first + 2),
            _stream(b"", b"BT /F 10 Tf 12 TL 50 800 Td %b ET 480 0 0 240 50 50 cm /I Do" % lines),
            _stream(picture % (_PICTURE_WIDTH, height), chance.randbytes(_PICTURE_WIDTH * height)),
        ]
    file, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    ending = b"xref\n0 %d\n%btrailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(file + ending % (len(objects) + 1, table, len(objects) + 1, len(file)))


def _stream(keys: bytes, data: bytes) -> bytes:
    packed = zlib.compress(data, 1)
    return b"<<%b/Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (keys, len(packed), packed)
