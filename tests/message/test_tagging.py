import email
import email.policy
import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.config.listen import Headers
from nbfilter.message.tagging import fields, header_name, stamped, strip, tag
from nbfilter.verdict import RESERVED, Verdict, unscored

quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)
SPAM = Verdict("spam", {"spam": 0.993, "ham": 0.006, "receipts": 0.001})
STAMP = b"X-NBFilter-Class: unscored\n"


def test_the_headers():
    assert tag(b"A: b\n\nbody\n", SPAM, Headers()) == (
        b"X-NBFilter-Class: spam\n"
        b"X-NBFilter-Posteriors: spam=0.993; ham=0.006; receipts=0.001\n"
        b"X-NBFilter-Spam-Score: 99\n"
        b"A: b\n\nbody\n"
    )


def test_options_and_small_numbers():
    assert fields(SPAM, Headers(posteriors=1, spam_flag=True))[1::2] == [
        ("X-NBFilter-Posteriors", "spam=0.993"),
        ("X-Spam-Flag", "YES"),
    ]
    ham = Verdict("ham", {"ham": 0.71, "spam": 0.29, "x": 1e-30})
    values = [value for _, value in fields(ham, Headers(spam_flag=True))]
    assert values == ["ham", "ham=0.710; spam=0.290; x=0.000", "29"]


@pytest.mark.parametrize(
    ("raw", "tagged"),
    [
        (b"", STAMP),
        (b"A: b\r\n\r\n", b"X-NBFilter-Class: unscored\r\nA: b\r\n\r\n"),
        (b"From a\nA: b\n", b"From a\n" + STAMP + b"A: b\n"),
        (b"From : a\n", STAMP + b"From : a\n"),
        (b" stray\nA: b\n", STAMP + b"Comments:\n stray\nA: b\n"),
        (b"x-NBFILTER-class : ham\n\tmore\nA: b\n", STAMP + b"A: b\n"),
        (b"A: b\rX-NBFilter-Class: ham\n\nX-NBFilter-A: 1", STAMP + b"A: b\n\nX-NBFilter-A: 1"),
        (b"\nX-NBFilter-Class: body\n", STAMP + b"\nX-NBFilter-Class: body\n"),
    ],
)
def test_splicing(raw, tagged):
    assert tag(raw, unscored(), Headers()) == tagged


@quick
@given(st.lists(st.sampled_from([b"X-NBFilter-Class: ham", b"A: b", b"From a", b"\r", b"\n", b"\r\n", b" "])))
def test_no_reader_sees_a_forged_class(pieces):
    tagged = tag(b"".join(pieces), SPAM, Headers())
    head = re.split(rb"\n\r?\n", tagged)[0]
    assert [line for line in head.splitlines() if line.startswith(b"X-NBFilter-Class")] == [
        b"X-NBFilter-Class: spam"
    ]
    assert stamped(tagged) == ("spam", None)
    assert strip(strip(tagged)) == strip(tagged)


@quick
@given(st.text(min_size=1, max_size=15) | st.sampled_from(["Ham", "unsure", "=?utf-8?b?YQ==?=", " a "]))
def test_any_folder_name_stays_text(name):
    tagged = tag(b"A: b\n\n", Verdict(name, {name: 1.0}, name), Headers())
    label, folder = stamped(tagged)
    assert (unquote(label), folder) == (name, name)
    assert re.fullmatch(r"[\w%./-]+", label, re.ASCII) and label.lower() not in RESERVED
    parsed = email.message_from_bytes(tagged, policy=email.policy.default)
    assert len(parsed) == 5
    assert parsed["X-NBFilter-Folder"] == name


def test_long_names_stay_distinct_and_lines_stay_legal():
    names = ["長" * 200 + str(n) for n in range(5)]
    assert len(set(map(header_name, names))) == 5
    tagged = tag(b"", Verdict(names[0], dict.fromkeys(names, 0.2), names[0]), Headers())
    assert max(map(len, tagged.splitlines())) <= 998
    assert stamped(tagged) == (header_name(names[0]), names[0])
