import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbfilter_plugins.auth_results import Plugin, Settings

from nbfilter.hooks.api import Message


def features(*fields):
    header = "".join(f"Authentication-Results: {field}\r\n" for field in fields)
    return Plugin(Settings("MX.example.org")).features(Message(header.encode()))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["mx.example.org 1;\r\n\tSPF=Pass; dkim/1 = fail"], ["dkim=fail", "spf=pass"]),
        (["mx.example.org.other.example; spf=pass", "(mx.example.org) other; spf=pass", ""], []),
        (['mx.example.org; spf=fail (a (b); dkim=pass) smtp.mailfrom="; dmarc=pass"@x'], ["spf=fail"]),
        (["mx.example.org; dmarc=fail", "mx.example.org; dmarc=pass; spf=none"], ["dmarc=fail", "spf=none"]),
    ],
)
def test_only_our_own_results_count(fields, expected):
    assert features(*fields) == expected


@given(st.text('mx.;()"\\= spfa'))
def test_another_servers_field_gives_nothing(text):
    assert features(f"other.example {text}") == []
