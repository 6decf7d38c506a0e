"""Folder lessons that come many at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbfilter import Filter
from nbfilter.entry import Entry, FolderClass, Steps
from nbfilter.features import HASH_BITS, Group
from nbfilter.lessons import Lesson
from nbfilter.model.folders.scoring import FolderModel
from nbfilter.model.folders.signals import SIGNALS
from nbfilter.model.parameters import Parameters
from tests.support.letters import TOPICS, answers, letter
from tests.support.scorers import scorer_with

CLASSES = [FolderClass(number, "", f"f{number}", f"F{number}", True, True) for number in (2, 3)]
EVERY = np.array([*range(6), *((Group.SENDER << HASH_BITS) + n for n in range(3))], dtype=np.uint32)
LESSONS = st.tuples(st.sampled_from((0, 2, 3)), st.sets(st.integers(0, len(EVERY) - 1)), st.booleans())


def entry(number, class_id, places, is_scaled):
    steps = Steps(folders=((class_id, 900), (3, -400)), scales=(5000, 0, 0, 0, 700) * is_scaled)
    flags = (False, True, False, False)
    return Entry(
        number, "", bytes([number]) * 16, class_id, *flags, 1e9, number, 1, steps, EVERY[sorted(places)]
    )


@settings(max_examples=30)
@given(st.lists(LESSONS, max_size=60))
def test_lessons_indexed_together_score_as_if_indexed_alone(lessons):
    together, alone = (FolderModel(CLASSES, Parameters(), SIGNALS) for _ in range(2))
    for number, lesson in enumerate([(2, {0}, True), *lessons], 10):
        for model in (together, alone):
            model.apply(entry(number, *lesson), True, None)
        one_by_one = alone.scores(EVERY, 5).table
    assert together.scores(EVERY, 5).table == pytest.approx(one_by_one)


def test_unscored_lessons_train_the_linear_signal_and_a_rebuild_repeats_them(tmp_path):
    with Filter(tmp_path / "model.db", scorer=scorer_with(folders={"all_scored": 20})) as model:
        for numbers in (range(30), range(30, 60)):
            model.teach([Lesson(letter(topic, number), topic) for number in numbers for topic in TOPICS])
            before = answers(model)
        with model._replica.reading() as ledger:
            steps = [lesson.steps for lesson in ledger.lessons_of("")]
        in_passing = [each for each in steps if each.folders and not each.scales]
        assert len(in_passing) > sum(bool(each.scales) for each in steps) > 20
        assert [max(each, key=each.get) for each in before] == list(TOPICS)
        model.rebuild()
        assert answers(model) == [pytest.approx(each, rel=1e-9) for each in before]
        assert model.verify() == []
