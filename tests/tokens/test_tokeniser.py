import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbfilter.config.model import ReadingLimits
from nbfilter.tokens.hashing import features_of, words_of
from nbfilter.tokens.tokeniser import tokenise


def found(raw, place=b"body", **limits):
    tokens = tokenise(raw, ReadingLimits(**limits)).spelled_out()
    return [word.decode("utf-8", "replace") for at, word in tokens if at == place]


def features(raw):
    return features_of(tokenise(raw, ReadingLimits())).tolist()


def message(data, charset="utf-8", encoding="8bit", media_type="text/plain"):
    encode = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}[encoding]
    header = f"Content-Type: {media_type}; charset={charset}\nContent-Transfer-Encoding: {encoding}\n\n"
    return header.encode() + encode(data)


def multipart(*parts, boundary=b"b"):
    body = b"".join(b"--" + boundary + b"\n" + part + b"\n" for part in parts)
    return (
        b'Content-Type: multipart/mixed; boundary="' + boundary + b'"\n\n' + body + b"--" + boundary + b"--\n"
    )


def html(markup):
    return message(markup.encode(), media_type="text/html")


@pytest.mark.parametrize(
    ("text", "charset", "expected"),
    [
        ("Grüße aus KÖLN,\nbis bald", "iso-8859-1", ["grüsse", "aus", "köln", "bis", "bald"]),
        ("Привет, мир\nПока", "koi8-r", ["привет", "мир", "пока"]),
        ("免费发票\n你好", "gb2312", ["免费", "费发", "发票", "你好"]),
        ("無料です。\n猫", "shift_jis", ["無料", "料で", "です", "猫"]),
        ("無料です。\n猫", "iso-2022-jp", ["無料", "料で", "です", "猫"]),
        ("don’t “pay” €5", "windows-1252", ["don't", "pay", "€", "5"]),
    ],
)
@pytest.mark.parametrize("encoding", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_same_text_gives_the_same_features(text, charset, expected, encoding, line_end):
    raw = message(text.encode(charset), charset, encoding).replace(b"\n", line_end)
    assert found(raw) == expected
    assert features(raw) == features(message(text.encode()))


@pytest.mark.parametrize(
    "subject",
    [
        "Café crème".encode(),
        b"=?ISO-8859-1?Q?Caf=E9_cr=E8me?=",
        b"=?utf-8?B?Q2Fmww==?=\n =?utf-8?B?qSBjcsOobWU?=",
        b"=?latin1?q?Caf=E9?= =?utf-8*fr?q?_cr=C3=A8me?=",
    ],
)
def test_encoded_headers(subject):
    assert found(b"Subject: " + subject + b"\n\n", b"subject") == ["café", "crème"]


@pytest.mark.parametrize(
    "raw",
    [
        message(b"cheap pills", encoding="base64") + b"\n-- \nlist footer: leave here\n",
        b" starts with a space\nSubject: x\n\ncheap pills",
        b"Content-Type: multipart/mixed; boundary=absent\n\ncheap pills",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\ncheap pills",
        b"Subject: no blank line\ncheap pills",
        b"\xef\xbb\xbfFrom a@b Mon Jan 1 00:00:00 2001\nSubject: x\n\ncheap pills",
        message(b"cheap pills", charset="no-such-charset"),
        message("cheap pills".encode("utf-16"), "utf-16", "base64"),
        multipart(b"Content-Type: message/rfc822\n\nSubject: x\n\ncheap pills"),
        multipart(multipart(b"\ncheap pills", boundary=b"b2")),
        multipart(message(bytes(3_000_000), encoding="base64", media_type="image/png"), b"\ncheap pills"),
    ],
    ids=range(11),
)
def test_sloppy_mail_is_still_read(raw):
    assert {"cheap", "pills"} <= set(found(raw))


@pytest.mark.parametrize(
    "disguise",
    ["vi\u200bag\u00adra", "vіаgrа", "ＶＩＡＧＲＡ", "𝐯𝐢𝐚𝐠𝐫𝐚", "V<b></b>ia<!-- x -->gra", "&#118;iagra"],
)
def test_disguises_come_off(disguise):
    assert found(html(f"<p>buy</p><p>{disguise}</p>")) == ["buy", "viagra"]


@pytest.mark.parametrize(
    "hidden",
    [
        "<div style='DISPLAY: none'><p>padding</p></div>",
        "<span style='font-size:0px'>padding</span>",
        "<font color='#FFFFFF'>padding</font>",
        "<style>.x {display:none}</style><p class=x>padding</p>",
        "<p hidden>padding</p>",
        "<script>padding</script>",
    ],
)
def test_hidden_text_is_not_read(hidden):
    assert found(html(f"<body><p>seen</p>{hidden}<p>too")) == ["seen", "too"]


@pytest.mark.parametrize(
    "shown",
    [
        "<div style='font-size:0'><div style='font-size:14px'>seen</div></div>",
        "<body bgcolor=black><font color=white>seen</font>",
        "<p style='opacity:0.9;font-size:0.9em;background-color:#fff'>seen</p>",
        "<style>@media print {.x {display:none}}</style><p class=x>seen</p>",
    ],
)
def test_styled_text_is_read(shown):
    assert found(html(shown)) == ["seen"]


def test_links_and_attachments():
    attached = b"Content-Type: application/zip; name*=utf-8''re%C3%A7u.zip\n\nPK"
    raw = multipart(html("<a href='https://Pills.example/buy'>x</a>"), b"\nhttp://other.example/", attached)
    assert sorted(found(raw, b"link host")) == ["other.example", "pills.example"]
    assert found(raw, b"attachment name") == ["reçu", "zip"]


def test_each_limit_stops_reading_and_says_so():
    nested = b"\ndeep"
    for depth in range(30):
        nested = multipart(nested, boundary=b"b%d." % depth)
    assert (found(nested), found(nested, b"flaw")) == ([], ["too-deep"])
    many = multipart(b"\none", b"\ntwo", b"\nthree")
    assert (found(many, mime_parts=2), found(many, b"flaw", mime_parts=2)) == (
        ["one", "two"],
        ["too-many-parts"],
    )
    long = b"\nfirst second"
    assert (found(long, text_bytes=5), found(long, b"flaw", text_bytes=5)) == (["first"], ["text-too-long"])


PIECES = [
    *(b"Content-Type: " + kind for kind in (b"multipart/mixed; boundary=b", b"text/html", b"message/rfc822")),
    *(b"Content-Transfer-Encoding: " + kind for kind in (b"base64", b"quoted-printable", b"x-uuencode")),
    *(
        b"; charset=" + name
        for name in (b"utf-16", b"utf-7", b"utf-32", b"hz-gb-2312", b"iso-2022-jp", b"\xff")
    ),
    *[
        b"\n",
        b"\n\n",
        b"\r\n",
        b"\n--b\n",
        b"\n--b--",
        b"Subject: ",
        b"=?utf-8?b?",
        b"=?utf-7?q?+2AA-",
        b"?=",
    ],
    *[
        b"; name*0*=a'b'%ff",
        b"<p hidden>",
        b"<frameset>",
        b"<style>",
        b"Date: 1 Jan 99999 0:0 +9999",
        b"\nM!!",
    ],
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=12), max_size=30).map(b"".join))
def test_no_message_makes_it_raise(raw):
    numbers = features(raw)
    tokens = tokenise(raw, ReadingLimits())
    assert len(words_of(tokens).in_order()) == 2 * len(tokens.spelled_out()) - 1 + max(
        len(tokens.opening) - 3, 0
    )
    assert numbers and numbers == sorted(set(numbers))


@pytest.mark.parametrize(("word", "read"), [("word ", 20), ("слово ", 9)])
def test_the_limit_on_text_counts_bytes_in_every_script(word, read):
    tokens = tokenise(message((word * 100).encode()), ReadingLimits(text_bytes=100))
    assert [found for _, found in tokens.spelled_out()].count(word.strip().encode()) == read
