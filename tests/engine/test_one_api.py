import ast
from pathlib import Path

import pytest

import nbfilter
from nbfilter import Filter
from nbfilter.config.settings import Config
from nbfilter.daemon.lazy_filter import LazyFilter
from nbfilter.entry import NOBODY
from nbfilter.errors import InputError
from nbfilter.lessons import Lesson
from nbfilter.monitor import Monitor
from tests.support.letters import letter

BLANK_USERS = ["", " ", "\t\n", "<>", "< >"]
SPAM = letter("spam")


@pytest.fixture
def mail_filter():
    with Filter(":memory:") as opened:
        yield opened


def test_nothing_reaches_into_a_filter():
    reaches = [
        f"{path}:{node.lineno}"
        for path in Path(nbfilter.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr in ("_replica", "_database")
        and ast.unparse(node.value) != "self"
    ]
    assert reaches == []


@pytest.mark.parametrize("user", [*BLANK_USERS, b"ann", 0])
def test_an_unusable_user_is_refused(mail_filter, user):
    for call in (
        lambda: mail_filter.learn(SPAM, "spam", user),
        lambda: mail_filter.teach([Lesson(SPAM, "spam"), Lesson(SPAM, "spam", user)]),
        lambda: mail_filter.forget(SPAM, user),
        lambda: mail_filter.undo(user, 0),
        lambda: mail_filter.remove_user(user),
        lambda: mail_filter.classify(SPAM, user),
        lambda: mail_filter.explain(SPAM, user),
        lambda: mail_filter.status(user),
    ):
        with pytest.raises(InputError, match="user"):
            call()
    assert mail_filter.status().classes == {}


@pytest.mark.parametrize("raw", [b"", b" \r\n"])
def test_an_empty_message_is_scored_but_not_learned(mail_filter, raw):
    with pytest.raises(InputError, match="the message is empty"):
        mail_filter.learn(raw, "spam")
    with pytest.raises(InputError, match="no identity"):
        mail_filter.learn(mail_filter.read_for_scoring(raw), "spam")
    assert mail_filter.classify(raw).label == "unsure"


def test_a_listener_scores_for_a_blank_user_and_teaches_only_for_none(tmp_path):
    with LazyFilter(Config(database=str(tmp_path / "filter.db"))) as lazy:
        lazy.teach([Lesson(SPAM, "spam", NOBODY)])
        for user in map(lazy.user, BLANK_USERS[1:]):
            assert (
                lazy.classify(SPAM, user) == lazy.classify_at_once([(SPAM, user)])[0] == lazy.classify(SPAM)
            )
            with pytest.raises(InputError, match="empty"):
                lazy.teach([Lesson(SPAM, "ham", user)])
        assert lazy.opened().classes_by_user() == {NOBODY: {"spam": 1}}


def test_the_monitor_hears_of_lessons_and_can_have_them_measured():
    heard = []

    class Listening(Monitor):
        measures_lessons = True

        def taught(self, lessons, receipts):
            heard.extend(zip(lessons, receipts, strict=True))

    with Filter(":memory:", monitor=Listening()) as mail_filter:
        receipt = mail_filter.learn(SPAM, "spam")
    assert heard == [(Lesson(SPAM, "spam"), receipt)]
    assert receipt.verdict == "unsure"
