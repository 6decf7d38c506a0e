"""What the record keeps of a verdict's reasons, and what `explain` says of its own."""

import random
import time

import pytest

from nbfilter.config.model import Model
from nbfilter.config.plugins import Plugins
from nbfilter.config.settings import Config, Storage
from nbfilter.delivery import Delivery
from nbfilter.engine.filter import Filter
from nbfilter.engine.grounds import MOST_WORDS
from nbfilter.lessons import Lesson
from tests.support.letters import TOPICS, letter

ANN = "ann@example.org"


def trained(config=None):
    model = Filter(":memory:", config)
    model.teach([Lesson(letter(topic, n), topic, ANN) for n in range(25) for topic in TOPICS])
    return model


@pytest.fixture(scope="module")
def model():
    with trained() as model:
        yield model


def recorded(model, raw, user=ANN):
    model.record([Delivery(time.time(), user, "smtp", model.classify_for_record(raw, user), False, False)])
    return model.history().recent_verdicts(1)[0]


@pytest.mark.parametrize("kind", ["combined", "multinomial"])
def test_the_parts_weigh_what_explain_says(kind):
    with trained(Config(model=Model(kind=kind))) as model:
        for topic, question in (("ham", 0), ("spam", 0), ("travel", 1)):
            past, raw = recorded(model, letter(topic, 100)), letter(topic, 100)
            clues = model.explain(raw, ANN).questions[question].clues
            assert (
                past.label == topic
                and model.classify(raw, ANN)[:4] == model.classify_for_record(raw, ANN)[:4]
            )
            weight = sum(clue.weight for clue in clues if clue.place != "message")
            assert sum(past.parts.values()) == pytest.approx(weight, rel=0.01, abs=0.2)


def test_words_are_kept_only_where_they_spoke_for_spam(model):
    for topic in TOPICS:
        words = [clue.text for clue in recorded(model, letter(topic, 101)).clues if clue.place != "message"]
        assert len(words) == (MOST_WORDS if topic == "spam" else 0)
        assert set(words) <= {*TOPICS["spam"].split(), "sender3@spam.example"}


@pytest.mark.parametrize("subjects", [False, True])
def test_the_subject_is_kept_only_if_asked(subjects):
    def spam(number):
        return b"Subject: =?utf-8?q?Jackp=C3=B6t?=\n" + letter("spam", number, "prize").replace(
            b"Subject:", b"X-Was:"
        )

    with trained(Config(storage=Storage(subjects=subjects))) as model:
        model.teach([Lesson(spam(n), "spam", ANN) for n in range(200, 230)])
        past = recorded(model, spam(300))
        assert past.subject == ("Jackpöt" if subjects else "")
        assert ("jackp" in str(past.clues)) == subjects


def test_any_header_can_be_recorded(model):
    pick = random.Random(1)
    pieces = [
        b"From:",
        b"Message-ID:",
        b"\n",
        b"\n ",
        b"\r",
        b"<",
        b">",
        b"@",
        b"\0",
        b"\xff",
        b"a" * 300,
        b"b",
    ]
    for _ in range(150):
        raw = b"".join(pick.choices(pieces, k=pick.randrange(20))) + pick.choice((b"", b"\n\nlottery prize"))
        past = recorded(model, raw)
        assert len(past.sender) <= 256 >= len(past.message_id) and "\0" not in past.sender + past.message_id


def test_explain_says_whose_model_and_what_was_taught(model):
    recorded(model, letter("ham"), "reader@example.org")
    users = (ANN, "reader@example.org", "typo@example.org", None)
    found = [model.explain(letter("spam", 1), user) for user in users]
    assert [(each.own_model, each.is_known, each.taught) for each in found] == [
        (True, True, "spam"),
        (False, True, None),
        (False, False, None),
        (False, True, None),
    ]
    assert "typo@example.org is unknown" in found[2].notes[0]


def test_explain_and_the_record_give_the_final_verdict():
    plugins = Plugins(
        enabled=("pins",), settings={"pins": {"rules": [{"sender": "sender0@ham.example", "label": "spam"}]}}
    )
    with trained(Config(plugins=plugins)) as model:
        model.block_senders("sender1@ham.example")
        for number, decider in enumerate(("plugin", "list")):
            raw = letter("ham", 700 + number)
            verdict = model.explain(raw, ANN).verdict
            assert verdict == model.classify(raw, ANN) and verdict.label == "spam"
            assert recorded(model, raw).cause.by == verdict.cause.by == decider
