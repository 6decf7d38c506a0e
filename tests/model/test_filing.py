from nbfilter import Filter
from nbfilter.config.folders import Folders
from nbfilter.config.settings import Config
from nbfilter.entry import HAM_ID, Entry, Steps
from nbfilter.lessons import Folder
from nbfilter.model.folders.habits import Habits
from nbfilter.model.parameters import Filing
from tests.support.letters import TOPICS, letter, train

TWO_YEARS = 2 * 365 * 24


def test_a_dormant_folder_starves_no_other_and_new_mail_wakes_it():
    with Filter(":memory:") as model:
        for number in range(12):
            model.learn(letter("receipts", number), Folder("Old"))
            model.learn(letter("receipts", TWO_YEARS + number), Folder("Bills"))
            model.learn(letter("ham", TWO_YEARS + number), "ham")
        model.learn(letter("receipts", 30 * TWO_YEARS), Folder("Old"))
        verdict = model.classify(letter("receipts", 50))
        assert (verdict.label, verdict.posteriors["old"]) == ("bills", 0)
        model.learn(letter("receipts", TWO_YEARS + 20), Folder("Old"))
        assert model.classify(letter("receipts", 50)).posteriors["old"] > 0


def test_a_folder_of_one_sender_takes_theirs_and_no_quotation():
    with Filter(":memory:") as model:
        for number in (0, 7, 14, 21):
            model.learn(letter("receipts", number), Folder("Shop"))
        assert model.classify(letter("receipts", 28)).label == "shop"
        assert model.classify(letter("receipts", 0).replace(b"sender0@", b"colleague@")).folder is None


def test_caution_rises_with_mail_taken_out_and_eases():
    habits = Habits({HAM_ID: 0, 7: 1}, Filing())
    entry = Entry(5, "", b"", HAM_ID, False, False, False, True, 0.0, 0, 1, Steps(), None, against=7)
    habits.apply(entry, True)
    assert habits.caution(1, [1, 2]) > habits.caution(1, range(1, 40)) > 0
    habits.apply(entry, False)
    assert habits.caution(1, [1, 2]) == 0


def test_sorting_is_off_for_one_user_and_comes_back_untrained(tmp_path):
    users, config = (
        ("ann@x.example", "bob@x.example"),
        Config(folders=Folders(no_sort_for=("<Ann+a@X.example>",))),
    )
    with Filter(tmp_path / "model.db", config) as model:
        for user in users:
            train(model, TOPICS, 8, user)
        assert [model.classify(letter("travel", 50), user).label for user in users] == ["ham", "travel"]
    with Filter(tmp_path / "model.db") as model:
        assert model.classify(letter("travel", 50), users[0]).label == "travel"
