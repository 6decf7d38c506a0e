import random
from collections import Counter

import numpy as np
import pytest

from nbfilter import Filter
from nbfilter.lessons import Folder, Lesson, Outcome, Reading
from nbfilter.model.spam.tables import SLOTS
from nbfilter.model.spam.vectors import tally

ANN, BOB = "ann@example.org", "bob@example.org"
LABELS = ["spam", "spam", "ham", Folder("Bills")]


def reading(number, topic):
    """Topics overlap, so that some lessons fall short of their margin."""
    draw = random.Random(number)
    words = draw.sample(range(300 * topic, 300 * topic + 900), 40)
    return Reading(draw.randbytes(16), np.array(sorted(words), np.uint32))


def lessons(seed, count, user):
    topics = random.Random(seed).choices(range(len(LABELS)), k=count)
    return [Lesson(reading(1000 * seed + n, topic), LABELS[topic], user) for n, topic in enumerate(topics)]


def answers(mail_filter, user):
    return [mail_filter.classify(reading(-n, n % 4), user).posteriors for n in range(1, 9)]


@pytest.mark.parametrize("seed", range(3))
def test_a_tally_is_the_sum_of_its_messages(seed):
    draw = random.Random(seed)
    pool = [slot + SLOTS * twin for slot in (0, 1, 77, SLOTS - 1) for twin in range(4)]
    messages = [np.array(sorted(draw.sample(pool, draw.randrange(9))), np.uint32) for _ in range(30)]
    slots, holders = tally(messages)
    alone = Counter(slot for each in messages for slot in set((each % SLOTS).tolist()))
    assert list(zip(slots.tolist(), holders.tolist(), strict=True)) == sorted(alone.items())


@pytest.mark.parametrize("seed", range(2))
def test_a_batch_gives_the_receipts_and_classes_of_its_lessons_alone(seed):
    draw, taught = random.Random(seed), lessons(seed, 70, ANN)
    again = [each._replace(label=draw.choice([*LABELS, None]), hint=draw.random() < 0.3) for each in taught]
    for lesson in draw.sample(again, 20):
        taught.insert(draw.randrange(len(taught)), lesson)
    with Filter(":memory:") as together, Filter(":memory:") as alone:
        assert together.teach(taught) == [alone.teach([lesson])[0] for lesson in taught]
        assert together.classes_by_user() == alone.classes_by_user()
        assert together.verify() == []


def test_every_process_reaches_the_model_that_rounds_made(tmp_path):
    with Filter(tmp_path / "db") as writer, Filter(tmp_path / "db") as follower:
        answers(follower, BOB)
        writer.teach(lessons(1, 150, ANN))
        writer.teach([each._replace(hint=n % 2 == 0) for n, each in enumerate(lessons(2, 150, BOB))])
        with Filter(tmp_path / "db") as newcomer:
            for found in (answers(follower, BOB), answers(newcomer, BOB)):
                assert found == [pytest.approx(each) for each in answers(writer, BOB)]


def test_rounds_are_repeated_rebuilt_and_forgotten_exactly():
    taught = [each for each in lessons(3, 800, None) if not isinstance(each.label, Folder)]
    with Filter(":memory:") as mail_filter:
        mail_filter.teach(lessons(4, 20, None))
        before = answers(mail_filter, None)
        mail_filter.teach(taught)
        after = answers(mail_filter, None)
        assert {receipt.outcome for receipt in mail_filter.teach(taught)} == {Outcome.UNCHANGED}
        mail_filter.rebuild()
        assert answers(mail_filter, None) == [pytest.approx(each) for each in after] != before
        mail_filter.teach(each._replace(label=None) for each in taught)
        assert answers(mail_filter, None) == [pytest.approx(each) for each in before]


def test_copies_in_one_round_do_not_each_take_the_whole_step():
    odd = reading(5, 0)
    copies = [Lesson(odd._replace(identity=bytes([n]) * 16), "ham") for n in range(60)]
    with Filter(":memory:") as mail_filter:
        mail_filter.teach(lessons(5, 300, None))
        mail_filter.teach(copies)
        with mail_filter._replica.following() as (_, cache):
            assert cache.spam.evidence(cache.spam.vector(odd.features)).linear > -2
