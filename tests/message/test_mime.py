import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilter.config.model import ReadingLimits
from nbfilter.message.fields import split_fields, without_comments
from nbfilter.message.mime import read_content
from nbfilter.message.transfer import decode
from tests.support.attachments import calendar, mixed, part

PLAIN, HTML = b"\nplain", b"Content-Type: text/html\n\n<p>rich"
IMAGE = part(b"GIF89a", "image/gif")
PITCH = b"Congratulations! You have been selected to receive a guaranteed cash bonus. Claim it today. " * 3


def read(raw, **limits):
    content = read_content(raw, ReadingLimits(**limits))
    return [text.text for text in content.texts], [text.text for text in content.unshown]


def alternative(*parts):
    return mixed(*parts, subtype="alternative")


@pytest.mark.parametrize(
    ("parts", "shown", "unshown"),
    [
        ([PLAIN, HTML], ["<p>rich"], ["plain"]),
        ([HTML, PLAIN], ["<p>rich"], ["plain"]),
        ([HTML + b"er", HTML], ["<p>rich"], []),
        ([b"\nfirst", PLAIN], ["plain"], ["first"]),
        ([PLAIN, mixed(HTML, IMAGE, subtype="related")], ["<p>rich"], ["plain"]),
        ([PLAIN, mixed(IMAGE, subtype="related")], ["plain"], []),
        ([alternative(PLAIN, HTML + b"er"), HTML], ["<p>rich"], ["plain"]),
        ([PLAIN, part(b" \n", "text/html")], ["plain"], []),
        ([PLAIN, part(b"<html><body>&nbsp;<br></body></html>", "text/html")], ["plain"], []),
        ([PLAIN, part(b"<img src=cid:1>", "text/html")], ["<img src=cid:1>"], ["plain"]),
        ([PLAIN, IMAGE, part(b"other", "text/x-unknown")], ["plain"], []),
        ([PLAIN, HTML, part(b"<p>other", "text/x-amp-html")], ["<p>rich"], ["plain"]),
        ([part(b"only", "text/enriched")], ["only"], []),
        ([PLAIN, part(calendar("SUMMARY:lunch"), "text/calendar")], ["plain", "lunch"], []),
    ],
    ids=range(14),
)
def test_of_alternatives_the_one_that_a_client_shows_is_read(parts, shown, unshown):
    assert read(alternative(*parts)) == (shown, unshown)


def test_what_is_not_shown_has_only_the_rest_of_the_limit():
    raw = mixed(alternative(PLAIN * 100, HTML), b"\nlater")
    assert read(raw, text_bytes=15) == (["<p>rich", "later"], ["pla"])


def test_each_alternative_and_its_files_are_still_listed():
    content = read_content(alternative(mixed(PLAIN, IMAGE), HTML), ReadingLimits())
    assert {b"text/plain", b"text/html", b"image/gif"} < set(content.media_types)
    assert len(content.attachments) == 1


@given(
    st.integers(8, 76),
    st.lists(st.sampled_from([b"\n", b"\r\n", b"\n\n", b"\n \t", b" \r\n\r\n "]), min_size=1),
)
def test_base64_may_have_blank_and_indented_lines(width, gaps):
    code = base64.b64encode(PITCH)
    lines = [code[at : at + width] + gaps[at % len(gaps)] for at in range(0, len(code), width)]
    assert decode(b"".join(lines), b"base64") == PITCH


@pytest.mark.parametrize("stray", [b"!", b" ", b"\n--\n", b"\n*\n\n"])
def test_stray_characters_in_base64_are_ignored(stray):
    code = base64.encodebytes(PITCH)
    assert decode(code[:100] + stray + code[100:], b"base64") == PITCH


@pytest.mark.parametrize("cut", range(3))
@pytest.mark.parametrize(
    "footer",
    [
        b"\n-- \nlist footer: leave here\n",
        b"______\nUsers mailing list\nhttps://lists.example.org/listinfo/users\n",
        b"\nUnsubscribe\nhttps://lists.example.org/\n",
        b"\nTO LEAVE THIS LIST, REPLY WITH STOP\n",
    ],
)
def test_a_footer_after_base64_is_read_as_it_stands(footer, cut):
    code = base64.encodebytes(PITCH[cut:]).replace(b"\n", b"\n\n", 1)
    assert decode(code + footer, b"base64") == PITCH[cut:] + b"\n" + footer


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (rb"a (b (c) \) d) e", b"a  e"),
        (rb'a="(b\")" (c "d) e', rb'a="(b\")"  e'),
        (b"a (b) (c", b"a  (c"),
    ],
)
def test_comments_are_taken_out(value, kept):
    assert without_comments(value) == kept


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: multipart/mixed; boundary=b (parts)\n\n--b\n\ncaf\xc3\xa9\n--b--",
        b"Content-Type: (a) multipart (b) / mixed (; boundary=x); boundary=(c)b\n\n--b\n\ncaf\xc3\xa9\n--b--",
        b'Content-Type: multipart/mixed; boundary="b (c)"\n\n--b (c)\n\ncaf\xc3\xa9\n--b (c)--',
        b"Content-Type: multipart/mixed; boundary=b(c)\n\n--b(c)\n\ncaf\xc3\xa9\n--b(c)--",
        b"Content-Type: text/plain; charset=iso-8859-1 (Western)\n\ncaf\xe9",
        b"Content-Transfer-Encoding: (not 7bit) base64 (really)\n\nY2Fmw6k=",
    ],
    ids=range(6),
)
def test_comments_in_mime_fields_change_nothing(raw):
    assert read(raw) == (["café"], [])


@pytest.mark.parametrize(
    ("media_type", "meta", "charset"),
    [
        ("text/html", '<meta charset="windows-1251">', "cp1251"),
        ("text/html", '<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=koi8-r">', "koi8-r"),
        ("text/html; charset=utf-8", '<meta charset="windows-1251">', "utf-8"),
        ("text/html", '<meta charset="punycode">', "utf-8"),
        ("text/html", "", "utf-8"),
        ("text/plain", '<meta charset="windows-1251">', "utf-8"),
    ],
)
def test_a_page_names_its_charset_if_the_header_does_not(media_type, meta, charset):
    assert read(part(f"{meta}приз".encode(charset), media_type)) == ([f"{meta}приз"], [])


@pytest.mark.parametrize(
    ("bulk", "left"),
    [
        (
            b'<img src="data:image/png;base64,%b">' % (b"AAAA\r\n" * 5000),
            '<img src="data:image/png;base64,">',
        ),
        (b"<!-- %b -->" % (b"filler " * 400), "<!>"),
    ],
    ids=["picture", "comment"],
)
def test_what_holds_no_words_does_not_use_up_the_limit(bulk, left):
    sheet = "<style><!-- b{display:none} --></style>"
    page = part(sheet.encode() + bulk + b"pitch", "text/html")
    assert read(mixed(page), text_bytes=1000) == ([f"{sheet}{left}pitch"], [])


def test_a_page_that_only_sends_the_reader_on_is_not_blank():
    page = '<html><meta http-equiv="Refresh" content="0;url=https://deals.example/">'
    assert read(mixed(part(page.encode(), "text/html"))) == ([page], [])


def test_a_page_in_utf_16_is_known_by_its_first_bytes():
    file = part("<html>pitch".encode("utf-16"), "application/octet-stream")
    assert read(mixed(file)) == (["<html>pitch"], [])


@given(
    st.binary(min_size=1, max_size=200), st.sampled_from([4, 8, 10, 76]), st.sampled_from([b"\n", b"\r\n"])
)
def test_base64_is_read_whatever_its_lines_and_keeps_a_footer(data, width, line_end):
    code = base64.b64encode(data)
    lines = b"".join(code[at : at + width] + line_end for at in range(0, len(code), width))
    assert decode(lines, b"base64") == data
    assert decode(lines + b"-- \nThe list", b"base64") == data + b"\n-- \nThe list"


@given(
    st.lists(
        st.sampled_from([b"QUJD"] * 9 + [b"QQ==", b"QU D", b"QUJ\r", b"=QUJ", b"", b"footer", b"-- x"]),
        max_size=9,
    ),
    st.sampled_from([b"\n", b"\r\n"]),
)
def test_even_lines_of_base64_give_what_uneven_ones_do(lines, line_end):
    rest = line_end.join([b"", *lines])
    assert decode(b"QUJD" + rest, b"base64") == decode(b"QUJD " + rest, b"base64")


def test_lines_that_are_no_field_are_set_apart():
    header = b" first\nA : b\r\n c\r\nno field\n\tmore\nD:\n"
    assert split_fields(header) == ([(b"a", b" b\r\n c\r"), (b"d", b"")], b" first\nno field\n\tmore")
