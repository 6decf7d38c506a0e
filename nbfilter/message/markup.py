"""Cut HTML into pieces that a parser can take in time and memory proportional to their size. Never raises.

The HTML standard's parsing (section 13.2) has three steps whose cost grows faster than the input: it
compares each attribute with the others of its element, it searches all open elements at most tags, and it
copies every open formatting element, such as <b> or <font>, into each new paragraph. Each is bounded here.
"""

import re
from collections import Counter
from collections.abc import Iterator

# Real mail seldom has more than a dozen on one tag.
_MOST_ATTRIBUTES = 24
# Of a tag with more, these are kept, as they decide whether its text is seen and where it links.
_KEPT = frozenset(b"style class id hidden color bgcolor background size text link media type href".split())
_PIECE_TAGS = 2500
# Elements and attributes that the parser may copy for one message: about 30 MB.
MOST_COPIES = 150_000
_BYTES_AS_ONE_COPY = 32
# The parser keeps no more of the same formatting element open (section 13.2.4.3).
_MOST_ALIKE = 3
# What a formatting tag's name starts with, once it must mean nothing to the parser.
RENAMED = "x-"
_RENAMED = RENAMED.encode()

# A tag as the standard's tokeniser reads it (sections 13.2.5.6 to 13.2.5.40).
_SPACE = rb" \t\n\f\r"
_NAME = rb"[^%b/>][^%b/>=]*+" % (_SPACE, _SPACE)
_VALUE = rb"""(?>[%b]*+=[%b]*+(?:"[^"]*+"?|'[^']*+'?|[^%b>]*+))?+""" % (_SPACE, _SPACE, _SPACE)
_ATTRIBUTES = rb"(?>[%b/]*+%b%b)*+[%b/]*+>?" % (_SPACE, _NAME, _VALUE, _SPACE)
_ATTRIBUTE = re.compile(rb"(%b)(%b)" % (_NAME, _VALUE))
_NAME_ENDS = rb"(?![^%b/>])" % _SPACE
# All but a quotation mark and "<". As three ranges it compiles to a table, which is faster.
_IN_QUOTES = rb"[\x00-!#-;=-\xff]"
# The usual spelling, with few attributes and no "<" inside. It is one tag in whatever state the parser is.
_PLAIN_TAG = (
    rb"""/?+[a-z][a-z0-9:]*+(?:>|(?>[%b]++[a-z0-9_:-]++(?:="%b*+"|='[^'<]*+'|=[^%b"'<>]++|)){0,%d}+[%b/]*+>)"""
    % (_SPACE, _IN_QUOTES, _SPACE, _MOST_ATTRIBUTES, _SPACE)
)
_RAW_TEXT = rb"script|style|title|textarea|xmp|iframe|noembed|noframes"
# Every further <html> or <body> adds its attributes to the first.
_MERGED = rb"html|body"
_NOT_PLAIN = re.compile(
    rb"<(?!/[a-z]++>|(?!%b|%b)%b)(?:!--(?:-?>|.*?(?:--!?>|\Z))"
    rb"|(?P<raw>%b)%b(?P<raw_attributes>%b)(?P<text>(?>[^<]++|<(?!/(?P=raw)%b))*+)"
    rb"|(?P<name>/?+[a-z][^%b/>]*+)(?P<attributes>%b))"
    % (_RAW_TEXT, _MERGED, _PLAIN_TAG, _RAW_TEXT, _NAME_ENDS, _ATTRIBUTES, _NAME_ENDS, _SPACE, _ATTRIBUTES),
    re.DOTALL,
)
# Within <svg> such text is markup after all.
_STRAY_BRACKET = re.compile(rb"<(?=/?[a-z])(?!(?!%b)%b)" % (_MERGED, _PLAIN_TAG))
_PIECE = re.compile(rb"(?>[^<]*+<){%d}[^<]*+" % _PIECE_TAGS)
_FORMATTING = rb"a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_BEFORE_FORMATTING = re.compile(rb"(</?+)(?=(?:%b)%b)" % (_FORMATTING, _NAME_ENDS))
# One that the very next tag closes is never copied.
_LEFT_OPEN = re.compile(rb"<(%b)%b(?=[^<]*+(?!</\1>))([^<]*>)" % (_FORMATTING, _NAME_ENDS))


def pieces(html: bytes, copies: int) -> Iterator[bytes]:
    """`html` is in lower case. Parsing all the pieces copies at most `copies` elements and attributes."""
    html = _NOT_PLAIN.sub(_made_plain, html)
    tags = html.count(b"<")
    copies //= 1 + tags // _PIECE_TAGS
    at = 0
    while tags > _PIECE_TAGS and (piece := _PIECE.match(html, at)):
        yield _within(piece[0], _PIECE_TAGS, copies)
        at, tags = piece.end(), tags - _PIECE_TAGS
    yield _within(html[at:], tags, copies)


def _made_plain(found: re.Match[bytes]) -> bytes:
    if found["raw"]:
        return _tag(found["raw"], found["raw_attributes"]) + _STRAY_BRACKET.sub(b" ", found["text"])
    # An empty comment keeps what stands on either side from joining into a tag.
    return _tag(found["name"], found["attributes"]) if found["name"] else b"<!>"


def _tag(name: bytes, attributes: bytes) -> bytes:
    if attributes == b">" and name.isalpha():
        return b"<%b>" % name
    # The sender's own tags must not pass for renamed ones.
    name = name.replace(_RENAMED, b"x_")
    first = dict(reversed(_ATTRIBUTE.findall(attributes)))
    kept = b"".join(b" " + key + value for key, value in first.items() if key in _KEPT)
    # A tag that never ends takes the rest of the page with it, as in a browser.
    end = b"/>" if attributes.endswith(b"/>") else b">" * attributes.endswith(b">")
    return b"<" + (name + kept).replace(b"<", b"&lt;") + (end and b" " + end)


def _within(piece: bytes, tags: int, copies: int) -> bytes:
    """If too much could be copied, formatting tags get names that mean nothing to the parser.

    Where each is closed in its place, the tree keeps its shape.
    """
    # At worst, half the tags open an element with the most attributes, and the other half copy them.
    if tags * (tags * (1 + _MOST_ATTRIBUTES) // 4 + len(piece) // _BYTES_AS_ONE_COPY) <= copies:
        return piece
    open_size = link_size = 0
    for (name, attributes), count in Counter(_LEFT_OPEN.findall(piece)).items():
        size = 1 + len(attributes.split(None, _MOST_ATTRIBUTES)) + len(attributes) // _BYTES_AS_ONE_COPY
        # A link closes the one before it, so only the largest counts.
        if name != b"a":
            open_size += min(count, _MOST_ALIKE) * size
        elif size > link_size:
            link_size = size
    if (open_size + link_size) * tags <= copies:
        return piece
    parts = _BEFORE_FORMATTING.split(piece)
    parts[1::2] = [bracket + _RENAMED for bracket in parts[1::2]]
    return b"".join(parts)
