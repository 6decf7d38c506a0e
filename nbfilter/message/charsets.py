"""Bytes to text by the declared charset. Bytes that do not fit it become lone surrogates or U+FFFD."""

from functools import lru_cache

import webencodings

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


@lru_cache(maxsize=256)
def _codec(label: bytes) -> str:
    name = label.decode("ascii", "replace").strip().lower()
    if name in _MAIL_CODECS:
        return _MAIL_CODECS[name]
    known = webencodings.lookup(name)
    return (
        "utf-8" if known is None or known.name in ("replacement", "x-user-defined") else known.codec_info.name
    )


def to_text(data: bytes, label: bytes = b"") -> str:
    codec = _codec(label[:40])
    # Mail in an undeclared charset keeps its bytes, which still tell one word from another.
    return data.decode(codec, "surrogateescape" if codec == "utf-8" else "replace")
