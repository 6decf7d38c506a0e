"""`senders` at the command line, and its effect on a running daemon and the other commands."""

import json
from contextlib import closing

from click.testing import CliRunner

from nbfilter.cli.root import root
from tests.support.daemon import Daemon, nbfilter
from tests.support.letters import crlf_letter, letter

ANN, BOB = "ann@example.org", "bob@example.org"
BLOCKED = b"X-NBFilter-List: block @ham.example for this user"


def configure(folder, more=""):
    (folder / "config.toml").write_text(f'database = "model.db"\nworkers = 1\n{more}')
    return "--config", str(folder / "config.toml")


def run(options, *arguments, stdin=None):
    return CliRunner().invoke(root, [*options, *arguments], input=stdin)


def test_a_running_daemon_follows_the_commands(tmp_path):
    (tmp_path / "mail").mkdir()
    listener = '[[listen]]\naddress = "127.0.0.1:0"\nnext_hop = "maildir:mail/{user}"\ncreate_maildirs = true'
    options = configure(tmp_path, listener)

    def delivered(number):
        with closing(daemon.client()) as client:
            client.sendmail("sender@example.net", [ANN, BOB], crlf_letter("ham", number))
        mail = {path: path.read_bytes() for path in sorted(tmp_path.glob("mail/**/new/*"))}
        return [BLOCKED in raw for raw in mail.values() if b"<%d@ham.example>" % number in raw]

    with Daemon(*options) as daemon:
        assert delivered(1) == [False, False]
        assert run(options, "senders", "block", "ham.example", "--user", ANN).exit_code == 0
        assert delivered(2) == [True, False]
        assert run(options, "senders", "remove", "*@HAM.example", "--user", ANN).exit_code == 0
        assert delivered(3) == [False, False]


def test_the_commands_list_and_obey_an_entry(tmp_path):
    options = configure(tmp_path)
    assert run(options, "senders", "list").exit_code == 1
    said = run(options, "senders", "block", "Ham.example", "--user", ANN).stdout
    assert said == f"blocked @ham.example for {ANN}\n"
    assert run(options, "senders", "list").stdout.startswith(f"block @ham.example for {ANN}, since 2")
    assert json.loads(run(options, "senders", "list", "--json").stdout)["action"] == "block"
    assert run(options, "senders", "list", "--user", BOB).stdout == ""
    for wrong in (["allow", "kim"], ["allow", "a.example", "--user", ""], ["remove", "ham.example"]):
        assert run(options, "senders", *wrong).exit_code == 1
    for command in ("classify", "explain"):
        answer = run(options, command, "--json", "--user", ANN, stdin=letter("ham"))
        assert json.loads(answer.stdout)["label"] == "spam"
    assert BLOCKED in nbfilter(*options, "filter", "--user", ANN, stdin=letter("ham")).stdout


def test_sort_files_a_blocked_senders_mail(tmp_path):
    for folder in ("", ".Junk"):
        for part in ("new", "cur", "tmp"):
            (tmp_path / "mail" / folder / part).mkdir(parents=True)
    (tmp_path / "mail/new/1").write_bytes(letter("ham"))
    options = configure(tmp_path, f'[[watch]]\nmaildir = "mail"\nuser = "{ANN}"\nmove = true')
    run(options, "senders", "block", "ham.example")
    assert run(options, "sort").exit_code == 0
    assert [path.read_bytes() for path in tmp_path.glob("mail/.Junk/[nc]*/*")] == [letter("ham")]
