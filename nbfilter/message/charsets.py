"""Bytes to text by the declared charset. Bytes that do not fit it become lone surrogates or U+FFFD."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

import webencodings

from nbfilter.message.remembering import remembered

# The web's table of labels serves mail too, but it bans these, and reads ASCII as Windows-1252
# although mail that claims ASCII and is not is nearly always UTF-8.
_MAIL_CODECS = {
    "us-ascii": "utf-8",
    "ascii": "utf-8",
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "utf-16": "utf-16",
    "utf-32": "utf-32",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp850": "cp850",
    "ibm850": "cp850",
}
_LONGEST_LABEL = 40
# Windows' numbers for the charsets that are not known as "cp" and their number.
_CODE_PAGES = {
    20866: b"koi8-r",
    21866: b"koi8-u",
    50220: b"iso-2022-jp",
    51932: b"euc-jp",
    51949: b"euc-kr",
    54936: b"gb18030",
    874: b"windows-874",
    **{28590 + part: b"iso-8859-%d" % part for part in range(1, 16)},
}


@remembered(256, _LONGEST_LABEL)
def _codec(label: bytes) -> str:
    name = label[:_LONGEST_LABEL].decode("ascii", "replace").strip().lower()
    if name in _MAIL_CODECS:
        return _MAIL_CODECS[name]
    known = webencodings.lookup(name)
    return (
        "utf-8" if known is None or known.name in ("replacement", "x-user-defined") else known.codec_info.name
    )


def to_text(data: bytes, label: bytes = b"") -> str:
    codec = _codec(label)
    # Mail in an undeclared charset keeps its bytes, which still tell one word from another.
    return data.decode(codec, "surrogateescape" if codec == "utf-8" else "replace")


def code_page(number: int) -> bytes:
    return _CODE_PAGES.get(number, b"cp%d" % number)


def declared_in(html: bytes) -> bytes:
    """The label that a page gives itself, by a byte order mark or a `meta` element."""
    # The public way to this also parses the page, and decodes by any of Python's codecs, such as punycode.
    from selectolax.lexbor import _prescan_encoding_label  # type: ignore[attr-defined]

    return (
        b"utf-16" if html.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else _prescan_encoding_label(html) or b""
    )
