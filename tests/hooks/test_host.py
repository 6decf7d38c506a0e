"""Plugins through `Filter`: what they can do, and what their failures cannot."""

import subprocess
import sys
import threading

import pytest

from nbfilter.daemon.lazy_filter import LazyFilter
from nbfilter.engine.filter import Filter
from nbfilter.errors import ConfigError
from nbfilter.features import HASH_BITS, Group
from nbfilter.hooks.guard import MOST_OVERDUE
from nbfilter.lessons import Folder, Outcome
from tests.support.letters import answers, letter, train
from tests.support.plugins import ANN, config_with, filter_with, write_plugin


def module(name):
    return sys.modules[f"nbfilter_folder_plugin_{name}"]


def test_without_plugins_pluggy_is_not_imported(tmp_path):
    Filter(tmp_path / "db").close()  # Only making a database imports it, through sqlite-utils.
    code = "import sys, nbfilter; nbfilter.Filter('db').classify(b'a'); exit('pluggy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_features_decide_and_are_forgotten_without_their_plugin(tmp_path):
    write_plugin(tmp_path, "a", "features(self, raw): return ['bad' if b'@spam' in raw else 'good']")
    write_plugin(tmp_path, "b", "user_features(self, user): return [f'for {user}']")
    with filter_with(tmp_path, a={}, b={}) as mail_filter:
        assert list(mail_filter.read(letter("spam")).features >> HASH_BITS).count(Group.PLUGIN) == 1
        empty = answers(mail_filter, ANN)
        train(mail_filter, each=6, user=ANN)
        assert mail_filter.explain(letter("spam"), ANN).verdict == mail_filter.classify(letter("spam"), ANN)
        assert not mail_filter.plugin_faults
    with Filter(tmp_path / "model.db") as mail_filter:
        for raw in [letter(topic, number) for number in range(6) for topic in ("spam", "ham")]:
            assert mail_filter.forget(raw, ANN).outcome == Outcome.FORGOTTEN
        assert mail_filter.verify() == []
        assert answers(mail_filter, ANN) == empty


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("features(self): raise SystemExit", "error"),
        ("features(self): return 'text'", "error"),
        ("features(self): yield 1 / 0", "error"),
        ("user_features(self, notes): notes.put('a')", "error"),
        ("adjust(self, verdict): verdict.posteriors.clear(); return 'unscored'", "invalid"),
        ("adjust(self): return ['spam']", "invalid"),
        ("map_user(self): return 3", "invalid"),
        ("map_user(self, address): return 'x' + address", "invalid"),
        ("on_verdict(self): raise TimeoutError", "error"),
    ],
)
def test_a_failure_is_counted_and_changes_nothing(tmp_path, caplog, method, kind):
    write_plugin(tmp_path, "bad", method)
    with Filter(tmp_path / "model.db") as plain, filter_with(tmp_path, bad={}) as mail_filter:
        train(plain, each=6, user=ANN)
        assert mail_filter.classify(letter("spam", 90), ANN) == plain.classify(letter("spam", 90), ANN)
        assert mail_filter.plugin_faults == {("bad", kind): 1}
    assert "the plugin 'bad'" in caplog.text


def test_a_plugin_that_hangs_is_left_out_until_it_answers(tmp_path):
    write_plugin(tmp_path, "slow", "adjust(self): gate.wait(); return 'spam'")
    with filter_with(tmp_path, seconds=0.2, slow={}) as mail_filter:
        assert {mail_filter.classify(letter("ham")).label for _ in range(10)} == {"unsure"}
        assert mail_filter.plugin_faults == {("slow", "timeout"): MOST_OVERDUE, ("slow", "skipped"): 7}
        module("slow").gate.set()
        for thread in [thread for thread in threading.enumerate() if thread.name == "plugin"]:
            thread.join()
        assert mail_filter.classify(letter("ham")).label == "spam"


def test_a_folder_is_given_to_its_owner_and_never_to_a_shared_copy(tmp_path):
    write_plugin(tmp_path, "file", "adjust(self): return 'secret'")
    with filter_with(tmp_path, file={}) as mail_filter:
        mail_filter.learn(letter("ham"), Folder("Secret"), ANN)
        own = mail_filter.classify(letter("spam"), ANN)
        assert own[:3] == ("secret", {"secret": 1, "ham": 0, "spam": 0}, "Secret")
        for other in (
            mail_filter.classify_shared(letter("spam")),
            mail_filter.classify(letter("spam"), "bob"),
        ):
            assert "secret" not in repr(other).lower()
        mail_filter.set_folder_active("Secret", False, ANN)
        assert mail_filter.classify(letter("spam"), ANN).label != "secret"


def test_listeners_hear_with_no_lock_held(tmp_path):
    write_plugin(
        tmp_path,
        "ear",
        "on_verdict(self, verdict, user): heard.append((verdict.label, user, probe()))",
        "on_learned(self, receipt, user): heard.append((receipt.outcome, user, probe()))",
    )
    with filter_with(tmp_path, ear={}) as mail_filter:

        def probe():
            with mail_filter._replica.writing():
                return True

        module("ear").probe = probe
        mail_filter.classify(letter("ham"))
        mail_filter.learn(letter("ham"), "ham", ANN)
        mail_filter.learn(letter("ham"), "ham", ANN)
        mail_filter.undo(ANN, 0)
    assert module("ear").heard == [("unsure", None, True), ("learned", ANN, True), ("forgotten", ANN, True)]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"nothing": {}}, "not among those installed"),
        ({"auth_results": {}}, "authserv_id"),
        ({"correspondents": {"colour": 1}}, "colour"),
        ({"aliases": {"file": "/no/such/file"}}, "No such file"),
        ({"typo": {}}, "featurs"),
    ],
)
def test_a_plugin_that_cannot_load_is_refused_but_stops_no_worker(tmp_path, settings, problem):
    write_plugin(tmp_path, "typo", "featurs(self): pass")
    with pytest.raises(ConfigError, match=problem):
        filter_with(tmp_path, **settings)
    with LazyFilter(config_with(tmp_path, **settings)) as mail_filter:
        assert mail_filter.classify(letter("ham")).label == "unsure"
        assert mail_filter.plugin_faults == {(*settings, "load"): 1}
