import pytest

from nbfilter.tokens.header import read_header
from nbfilter.tokens.origins import origin_of


@pytest.mark.parametrize(
    ("sender", "is_false"),
    [
        ('"Kim Vale <kim@example.org>" <x@deals.example>', True),
        ("kim@example.org <x@deals.example>", True),
        ("x@deals.example (kim@example.org)", True),
        ("=?utf-8?q?kim=40example.org?= <x@deals.example>", True),
        ('"kim＠example.org" <x@deals.example>', True),
        ('"Kim@Example.org" <kim@example.org>', False),
        ("\"'kim@example.org'\" <kim@example.org>", False),
        ('"Kim@home" <kim@example.org>', False),
        ("Kim <kim@example.org>, di@far.example", False),
        ("kim@example.org", False),
    ],
)
def test_another_address_in_the_display_name_is_a_term(sender, is_false):
    _, terms = origin_of(read_header([b"from"], [sender.encode()]), b"")
    assert bool(terms) == is_false
