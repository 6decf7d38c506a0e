import pytest

from nbfilter.errors import ConfigError
from nbfilter.lessons import Folder
from tests.support.letters import letter
from tests.support.plugins import ANN, filter_with

RULES = [
    {"sender": "Boss@work.example", "label": "ham", "user": ANN},
    {"sender": "@work.example", "label": "spam"},
    {"list_id": "news.example", "label": "News"},
]


@pytest.mark.parametrize(
    ("header", "user", "label"),
    [
        ("From: The Boss <BOSS@work.example>", ANN, "ham"),
        ("From: boss@work.example", "bob", "spam"),
        ('From: "boss@work.example" <x@notwork.example>', "bob", "unsure"),
        ("List-Id: Daily\n <News.example>", ANN, "news"),
        ("List-Id: <news.example>", "bob", "unsure"),
    ],
)
def test_the_first_rule_that_fits_holds(tmp_path, header, user, label):
    with filter_with(tmp_path, pins={"rules": RULES}) as model:
        model.learn(letter("ham"), Folder("News"), ANN)
        assert model.classify(f"{header}\n\nhello".encode(), user).label == label
        assert not model.plugin_faults


def test_a_rule_needs_a_condition(tmp_path):
    with pytest.raises(ConfigError, match="needs a sender"):
        filter_with(tmp_path, pins={"rules": [{"label": "spam"}]})
