"""The addresses that a header gives, and the fields that give nothing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter.features import Group
from nbfilter.mailboxes.verdict_fields import called_spam
from nbfilter.message.addresses import mailboxes
from nbfilter.tokens.header import read_header
from tests.support.readings import essence, read

MAIL = b"From: ann@example.org\nSubject: Lunch\n\nAt noon.\n"


def term(name, value, group):
    return [text for kind, _, text in read_header([name], [value]).terms if kind == group]


@pytest.mark.parametrize(
    "value",
    [
        b' "Kim Vale <kim@example.org>" <X91@deals.example>',
        b" kim@example.org <x91@deals.example>",
        b' "kim@example.org, Kim" <x91@deals.example>',
        b" (kim@example.org) x91@deals.example",
        b" =?utf-8?q?Kim_=3Ckim=40example.org=3E?= <x91@deals.example>",
        b" =?utf-8?q?<kim@example.org>,?= <x91@deals.example>",
        b' "<kim@example.org>, ' + b"x" * 3000 + b'" <x91@deals.example>',
    ],
)
def test_an_address_in_a_display_name_is_neither_sender_nor_recipient(value):
    assert term(b"from", value, Group.SENDER) == [b"x91@deals.example"]
    assert term(b"cc", b" a@b.example," + value, Group.RECIPIENT) == [b"a@b.example x91@deals.example"]


PIECES = [
    b"a@b.c",
    b"<d@e.f>",
    b" <g@h.i>, ",
    b"Kim",
    b'"K, V"',
    b'"<j@k.l>"',
    b"@",
    b"=?x?q?k?=",
    *[bytes([c]) for c in b'"(),<> .=\\'],
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map(b"".join))
def test_the_quick_way_agrees_with_the_parser(value):
    assert term(b"to", value, Group.RECIPIENT) == [b" ".join(each.address for each in mailboxes(value))]


@pytest.mark.parametrize(
    ("field", "says_spam"),
    [
        (b"X-Rspamd-Action: add header", True),
        (b"X-Spamd-Result: default: False [1.00 / 15.00]", False),
        (b"X-Stat-Signature: 8f3k", False),
        (b"X-Quarantine-ID: <Ab3>", False),
        (b"X-Amavis-Alert: BAD HEADER SECTION", False),
        (b"X-Proofpoint-Spam-Details: rule=inbound_spam policy=inbound score=100", True),
        (b"X-Proofpoint-Spam-Details: rule=inbound_notspam policy=inbound score=0", False),
        (b"X-Proofpoint-GUID: abc", False),
        (b"X-Barracuda-Spam-Status: Yes, SCORE=7.1", True),
        (b"X-ASG-Orig-Subj: Lunch", False),
        (b"X-Mimecast-Bulk-Signature: yes", False),
        (b"X-Microsoft-Antispam-Mailbox-Delivery: ucf:0;jmr:0;\n auth:0;dest:J;OFR:SpamFilterAuthJ;", True),
        (b"X-Microsoft-Antispam-Mailbox-Delivery: ucf:0;jmr:0;auth:1;dest:I;", False),
        (b"X-MS-Exchange-Organization-SCL: 6", True),
        (b"X-TM-AS-Result: Yes-12.3-5.0-31-1", True),
        (b"IronPort-SDR: abc", False),
    ],
)
def test_a_filters_field_gives_no_features(field, says_spam):
    assert essence(read(field + b"\n" + MAIL)) == essence(read(MAIL))
    assert called_spam(field + b"\n") == says_spam
