"""Messages read together are read as each is alone."""

import random

import pytest

from nbfilter.config.settings import Config
from nbfilter.engine.reader import Reader
from tests.support.attachments import mixed, part
from tests.support.old_lessons import wrapped
from tests.support.readings import essence, read, scored

FIELDS = [
    b"Received: from a (mx.far.example [203.0.113.5]) by mx.example.org with ESMTP\n",
    b"Received: from localhost (localhost [127.0.0.1])\n\tby mx.example.org with LMTP;\n",
    b"X-NBFilter-Class: spam\n",
    b"From: Kim <kim@far.example>\n",
    b"To: (SPAM) ann@example.org, bo@example.org\n",
    b"Subject: [SPAM] =?utf-8?q?Caf=C3=A9?=\n",
    b"Date: Tue, 01 Sep 2026 10:00:00 +0200\n",
    b"In-Reply-To: <1@far.example>\n",
    b"no field at all\n",
]
BODIES = [
    b"",
    b"\nSee http://far.example/menu at noon.\n",
    b"Content-Type: text/html\n\n<p>Lunch <b>today</b>",
    mixed(b"\nA picture", part(b"GIF89a", "image/gif")),
    mixed(b"\nLook", b"Content-Type: message/rfc822\n\nFrom: di@far.example\n\nWin a prize"),
]


def mail(dice):
    raw = b"".join(dice.choices(FIELDS, k=dice.randrange(9))) + dice.choice(BODIES)
    return dice.choice([raw, raw.replace(b"\n", b"\r\n"), wrapped(raw)])


def whole(reading):
    return (
        essence(reading),
        (reading.header, reading.file_identity, reading.own_text, reading.tagged_spam),
        reading.reported and whole(reading.reported),
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_gives_what_its_members_give_alone(seed):
    dice, reader = random.Random(seed), Reader(Config())
    raws = [mail(dice) for _ in range(40)]
    assert list(map(whole, reader.read_many(raws))) == [whole(read(raw)) for raw in raws]
    assert list(map(whole, reader.read_many_for_scoring(raws))) == [whole(scored(raw)) for raw in raws]


@pytest.mark.parametrize(
    ("field", "seconds"),
    [(b"Date: Tue, 01 Sep 2026 10:00:00 +0200\n", 1788249600), (b"Date: soon\n", 0), (b"", 0)],
)
def test_the_date_is_the_same_for_scoring_as_for_learning(field, seconds):
    raw = field + b"Subject: Lunch\n\nAt noon.\n"
    assert scored(raw).sent_at == read(raw).sent_at == seconds


@pytest.mark.parametrize(
    "header", [b"", b"A: b\n", b"A: b\r\n c\r\n", b"From kim Tue Sep  1 10:00:00 2026\n"]
)
@pytest.mark.parametrize("rest", [b"", b"\n", b"\r\n", b"\n\n\nbody\n\n", b"\r\nbody"])
def test_the_header_is_all_before_the_blank_line(header, rest):
    assert scored(header + rest).header == header
