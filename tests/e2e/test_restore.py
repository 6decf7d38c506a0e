"""A real daemon, whose database is restored, and then copied over."""

import subprocess

from nbfilter import Filter
from nbfilter.engine.backup import restore
from tests.support.daemon import Daemon, complaint, eventually, nbfilter
from tests.support.letters import crlf_letter, letter
from tests.support.maildirs import Maildir, tagged

ANN = "ann@example.org"


def test_moves_made_since_a_backup_are_learned_again_and_a_file_copied_over_is_left_whole(tmp_path):
    box, path, backup = Maildir(tmp_path / "mail" / ANN), tmp_path / "model.db", tmp_path / "backup.db"
    (tmp_path / "config.toml").write_text(
        'database = "model.db"\nworkers = 1\n[[listen]]\naddress = "127.0.0.1:0"\n'
        'next_hop = "maildir:out"\ncreate_maildirs = true\n'
        f'[[watch]]\nmaildir = "mail/{ANN}"\nuser = "{ANN}"\n'
    )
    rescued = box.put("Junk", letter("ham", 1), "S")
    with Daemon("--config", tmp_path / "config.toml") as daemon:
        with Filter(path) as model:
            eventually(lambda: model.label_of(letter("ham", 1), ANN) == "spam")
            eventually(lambda: model.mailbox_state(str(box.root), ANN).habits().known)
            model.backup(backup)
            box.move(rescued, "INBOX")
            box.move(box.put("INBOX", tagged(letter("spam", 1), "ham"), "S"), "Junk")

            def labels():
                return [model.label_of(letter(topic, 1), ANN) for topic in ("ham", "spam")]

            eventually(lambda: labels() == ["ham", "spam"])
            assert restore(backup, model.config).messages == 1
            eventually(lambda: labels() == ["ham", "spam"])
            assert model.verify() == []
        subprocess.run(["cp", backup, path], check=True)
        assert "replaced while in use" in complaint(nbfilter("--db", path, "db", "verify"))
        daemon.send(crlf_letter("ham", 2))
        eventually(lambda: "replaced while in use" in daemon.output)
        assert (daemon.stop(), "Traceback" in daemon.output) == (0, False)
    assert path.read_bytes() == backup.read_bytes()
    assert len(list(tmp_path.glob("out/new/*"))) == 1
    with Filter(path) as model:
        assert (model.verify(), model.status().classes) == ([], {"spam": 1})
