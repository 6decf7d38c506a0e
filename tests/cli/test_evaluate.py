import json
import mailbox

import pytest
from click.testing import CliRunner

from nbfilter.cli.root import root
from nbfilter.engine.bulk import CHUNK
from tests.support.daemon import nbfilter
from tests.support.letters import letter


def evaluate(*arguments):
    return CliRunner().invoke(root, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def figures(*arguments):
    result = evaluate("--json", *arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)


def write_index(folder, topics=("spam", "ham"), each=30):
    lines = []
    for number in range(each):
        for topic in topics:
            (folder / f"{topic}{number}").write_bytes(letter(topic, number))
            lines.append(f"{topic} {topic}{number}\n")
    (folder / "index").write_text("".join(lines))
    return folder / "index"


def test_a_long_stream_is_measured_and_no_database_is_made(tmp_path):
    index, html = write_index(tmp_path, each=CHUNK // 2 + 5), tmp_path / "report.html"
    result = nbfilter("--db", tmp_path / "live.db", "evaluate", index, "--freeze", "100", "--html", html)
    assert (result.returncode, result.stderr) == (0, b"")
    assert "100.00% (80 of 80;" in result.stdout.decode()
    assert "80 of 80" in html.read_text()
    assert not list(tmp_path.glob("live.db*"))


def test_models_side_by_side_give_what_each_gives_alone(tmp_path):
    options = (write_index(tmp_path), "--smoothing", 0.5, "--model", "bernoulli")
    both = figures(*options, "--model", "linear")["results"]
    assert [(r["model"]["kind"], r["model"]["smoothing"]) for r in both] == [
        ("bernoulli", 0.5),
        ("linear", 0.5),
    ]
    assert both[:1] == figures(*options)["results"]


def test_a_stream_of_folders_has_no_roc_area(tmp_path):
    [result] = figures(write_index(tmp_path, ("travel", "receipts")), "--freeze", 40)["results"]
    assert result["roc_loss_percent"] is result["errors"]["spam_not_called_spam"] is None
    assert result["confusion"] == {"travel": {"travel": 10}, "receipts": {"receipts": 10}}


def test_mboxes_are_merged_by_date_and_taken_by_role(tmp_path):
    boxes = {"Junk": ("spam", [5, 0, 1]), "Travel": ("travel", [2, 4, 3]), "Trash": ("ham", [6, 7])}
    for name, (topic, numbers) in boxes.items():
        box = mailbox.mbox(tmp_path / name)
        for number in numbers:
            box.add(letter(topic, number))
        box.close()
    for paths in ([tmp_path], [tmp_path / name for name in boxes]):
        [result] = figures(*paths, "--freeze", 2)["results"]
        assert {name: sum(row.values()) for name, row in result["confusion"].items()} == {
            "travel": 3,
            "spam": 1,
        }


def test_a_maildir_is_taken_by_role(tmp_path):
    inbox = mailbox.Maildir(tmp_path / "mail")
    for box, topic in ((inbox, "ham"), (inbox.add_folder("Junk"), "spam")):
        message = mailbox.MaildirMessage(letter(topic))
        message.set_subdir("cur")
        message.set_flags("S")
        box.add(message)
    assert set(figures(tmp_path / "mail")["results"][0]["confusion"]) == {"ham", "spam"}


def test_an_empty_message_is_reported_and_the_rest_are_measured(tmp_path):
    index = write_index(tmp_path, each=2)
    (tmp_path / "ham0").write_bytes(b"")
    result = evaluate(index)
    assert (result.exit_code, result.stderr) == (1, "nbfilter: ham0: the message is empty\n")
    assert result.stdout.startswith("3 messages")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("index --freeze 4", "--freeze 4 leaves nothing"),
        ("index --skip 9", "--skip 9 leaves nothing"),
        ("index --smoothing nan", "from 1e-9"),
        ("index --html gone/report.html", "no such folder"),
        ("index --html ham0", "will not replace"),
        ("index --as-user --start 4", "leaves nothing"),
        ("index --as-user --site", "names its own users"),
        ("index .", "given alone"),
        ("ham0", "ham0, line 1"),
        ("gone", "cannot read"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(write_index(tmp_path, each=2).parent)
    result = evaluate(*arguments.split())
    assert result.exit_code and not result.stdout
    assert cause in result.stderr


@pytest.mark.parametrize(("options", "week"), [((), 200), (("--week", 30), 30)])
def test_the_report_says_that_a_user_was_played(tmp_path, options, week):
    result = evaluate(write_index(tmp_path, each=3), "--as-user", *options)
    assert f"at {week} messages a week" in result.stdout


@pytest.mark.parametrize(
    "options", [("--as-user", "--mistakes-only"), ("--week", 5), ("--site",), ("--start", 1)]
)
def test_options_that_contradict_are_refused(tmp_path, options):
    result = evaluate(write_index(tmp_path, each=1), *options)
    assert result.exit_code == 2
    assert "--as-user" in result.stderr


def test_an_index_with_users_is_reported_for_each_and_for_all(tmp_path):
    index, html = write_index(tmp_path, each=6), tmp_path / "report.html"
    lines = index.read_text().replace(" ", "\t").splitlines()
    owners = ["Ann@example.org"] * 4 + ["b<i>ob"] * 2 + ["ann@example.org\tstart"] * 6
    index.write_text("".join(f"{line}\t{owner}\n" for line, owner in zip(lines, owners, strict=True)))
    [result] = figures(index, "--as-user", "--html", html)["results"]
    totals = {user: errors["called_unsure"]["total"] for user, errors in result["users"].items()}
    assert totals == {"ann@example.org": 4, "b<i>ob": 2}
    assert result["accuracy"]["total"] == 6
    assert "b&lt;i&gt;ob" in html.read_text()
    assert "ann@example.org" in evaluate(index, "--as-user").stdout
    assert "needs --as-user" in evaluate(index).stderr


def test_each_mailbox_of_a_site_is_a_user(tmp_path):
    for name, count in (("ann", 5), ("bob", 3)):
        (tmp_path / name).mkdir()
        box = mailbox.mbox(tmp_path / name / "Junk")
        for number in range(count):
            box.add(letter("spam", number))
        box.close()
    [result] = figures("--as-user", "--site", "--start", 2, tmp_path / "ann", tmp_path / "bob")["results"]
    assert [errors["called_unsure"]["total"] for errors in result["users"].values()] == [3, 1]
