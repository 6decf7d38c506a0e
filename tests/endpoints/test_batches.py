"""Messages that are ready together are scored together, and each gets what it would get alone."""

import asyncio
import random

import pytest

from nbfilter import Filter
from nbfilter.config.settings import Config
from nbfilter.endpoints.scoring import Scoring
from nbfilter.lessons import Lesson
from tests.support.letters import letter
from tests.support.relay import HAM, MESSAGE, SPAM, ScriptedFilter


class Panic(BaseException):
    pass


class Batched(ScriptedFilter):
    """It raises for a batch with a bad message, and leaves a slow one to a thread, which calls it spam."""

    def __init__(self):
        super().__init__(lambda user: SPAM)
        self.batches = []

    def classify_at_once(self, mail):
        self.batches.append(len(mail))
        if any(raw == b"bad" for raw, _ in mail):
            raise ValueError("private words")
        if any(raw == b"panic" for raw, _ in mail):
            raise Panic
        return [None if raw == b"slow" else HAM for raw, _ in mail]


@pytest.fixture
async def scripted():
    classifier = Batched()
    scoring = Scoring(classifier, Config())
    yield scoring, classifier.batches
    scoring.close()


async def labels(scoring, *raws):
    found = await asyncio.gather(*(scoring.verdicts(raw, [None]) for raw in raws))
    return [verdict.label for (verdict,) in found]


async def test_a_batch_gives_what_its_members_give_alone(tmp_path):
    topics, users, chance = ("spam", "ham", "travel"), ("ann@x", "bob@x", None), random.Random(1)
    with Filter(tmp_path / "model.db") as model:
        model.teach(Lesson(letter(topic, number), topic, "ann@x") for topic in topics for number in range(12))
        model.keep_up()
        scoring = Scoring(model, model.config)
        mail = [(letter(chance.choice(topics), 100 + n), [chance.choice(users)]) for n in range(24)]
        alone = [await scoring.verdicts(*each) for each in mail]
        together = await asyncio.gather(*(scoring.verdicts(*each) for each in mail))
        scoring.close()
    assert len({verdict.label for (verdict,) in alone}) > 1
    for (one,), (other,) in zip(alone, together, strict=True):
        assert (one.label, one.posteriors) == (other.label, pytest.approx(other.posteriors, abs=1e-5))


async def test_only_a_slow_message_leaves_its_batch(scripted):
    scoring, batches = scripted
    assert await labels(scoring, MESSAGE, b"slow", MESSAGE) == ["ham", "spam", "ham"]
    assert batches == [3]


async def test_a_bad_message_does_not_spoil_its_batch(scripted, caplog):
    assert await labels(scripted[0], MESSAGE, b"bad", MESSAGE) == ["ham", "unscored", "ham"]
    assert caplog.text.count("scoring failed") == 1
    assert "private words" not in caplog.text


async def test_after_a_panic_the_batch_goes_to_the_threads(scripted):
    assert await labels(scripted[0], MESSAGE, b"panic") == ["spam", "spam"]


async def test_a_batch_is_bounded(scripted):
    scoring, batches = scripted
    assert await labels(scoring, *[bytes(64 * 1024)] * 9) == ["ham"] * 9
    assert batches == [4, 4, 1]


async def test_a_client_that_gives_up_does_not_hold_up_the_rest(scripted):
    leaving, staying = (asyncio.create_task(scripted[0].verdicts(MESSAGE, [None])) for _ in range(2))
    await asyncio.sleep(0)
    leaving.cancel()
    assert await staying == [HAM]


async def test_a_message_waits_neither_for_company_nor_for_quiet(scripted):
    scoring, _ = scripted
    alone = asyncio.create_task(scoring.verdicts(MESSAGE, [None]))
    for _ in range(5):
        await asyncio.sleep(0)
    assert alone.done()
    crowded = asyncio.create_task(scoring.verdicts(MESSAGE, [None]))
    async with asyncio.timeout(10):
        while not crowded.done():
            scoring.stir()
            await asyncio.sleep(0)
    assert alone.result() == crowded.result() == [HAM]
