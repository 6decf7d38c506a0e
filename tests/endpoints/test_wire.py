import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.endpoints.smtp_syntax.data import DataDecoder, encode_data, repair_line_ends
from nbfilter.endpoints.smtp_syntax.paths import parse_path

quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)
text = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"a", b"\0"])).map(b"".join)


@quick
@given(text, text, st.lists(st.integers(0, 40)))
def test_decoding_agrees_with_reading_by_line_however_it_is_cut(before, after, cuts):
    stream = before + b"\r\n.\r\n" + after
    lines = stream.split(b"\r\n")
    end = lines.index(b".")
    decoder, message = DataDecoder(), b""
    for start, stop in pairwise([0, *sorted(cuts), None]):
        message += decoder.feed(stream[start:stop])
        if decoder.rest is not None:
            break
    assert message == b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    assert decoder.rest + (b"" if stop is None else stream[stop:]) == b"\r\n".join(lines[end + 1 :])


@quick
@given(text)
def test_a_repaired_message_has_one_end_for_any_reader(raw):
    message = repair_line_ends(raw + b"\r\n")
    assert message == re.sub(rb"\r\n|\r|\n", b"\r\n", raw + b"\r\n")
    wire = b"".join(encode_data(message))
    assert wire.splitlines().count(b".") == 1
    assert DataDecoder().feed(wire) == message


@pytest.mark.parametrize("end", [b"\r", b"\n", b"\r\n"])
@pytest.mark.parametrize("length", range(65_534, 65_538))
def test_a_line_end_is_repaired_wherever_it_falls(end, length):
    assert repair_line_ends(b"a" * length + end + b"b") == b"a" * length + b"\r\nb"


@pytest.mark.parametrize("length", range(65_527, 65_538))
def test_a_dot_is_stuffed_wherever_the_message_is_cut(length):
    start = b"a" * length
    wire = b"".join(encode_data(start + b".\r\n.\r\n", b"Added: yes\r\n"))
    assert wire == b"Added: yes\r\n" + start + b".\r\n..\r\n.\r\n"


@quick
@given(st.lists(st.sampled_from([*'<>"\\ @a:\r\n\0é'])).map("".join))
def test_a_path_is_kept_whole_or_refused(written):
    argument = written.strip().encode()
    if path := parse_path(b"TO", b"TO:" + argument):
        assert argument.startswith(path.path)
        assert tuple(argument[len(path.path) :].split()) == path.parameters
        assert not re.search(rb"[\r\n\0]", path.written_for(path.parameters))
        assert isinstance(path.address(), str)


@pytest.mark.parametrize(
    ("written", "address"),
    [
        (b"<>", ""),
        (b"ann@example.org", "ann@example.org"),
        (b'<"a\\"> b"@example.org> NOTIFY=NEVER', 'a"> b@example.org'),
        (b"<@a.example,@b.example:ann@example.org>", "ann@example.org"),
    ],
)
def test_the_address_that_a_path_means(written, address):
    assert parse_path(b"TO", b"to: " + written).address() == address
