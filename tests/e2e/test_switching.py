"""The steps of the manual's page on switching, beside the real bogofilter and procmail."""

import os
import subprocess
from pathlib import Path

import pytest

from nbfilter import Filter
from tests.support.daemon import EXECUTABLE, PATIENCE, Daemon, complaint, eventually, nbfilter
from tests.support.letters import letter
from tests.support.maildirs import Maildir, mail, tagged
from tests.support.recipes import recipe
from tests.support.servers import require

PAGE = "switching.md"
ANN = "ann@example.org"


class Site:
    def __init__(self, folder):
        self.home = folder / "example.org" / "ann"
        self.box = Maildir(self.home / "Maildir")
        self.config, self.database = folder / "config.toml", folder / "model.db"
        settings = recipe(PAGE, "trial.toml", {"/var/vmail": folder})
        self.config.write_text(f'database = "{self.database}"\nworkers = 1\n{settings}')

    def run(self, *command, stdin=b""):
        path = f"{Path(EXECUTABLE).parent}:{os.environ['PATH']}"
        env = os.environ | {"HOME": str(self.home), "NBFILTER_CONFIG": str(self.config), "PATH": path}
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done
        return done.stdout.decode()

    def step(self, name):
        return self.run("sh", "-e", "-c", recipe(PAGE, name))

    def deliver(self, raw):
        """The file that the page's procmail recipe makes."""
        program = f"{EXECUTABLE} --config {self.config}"
        (self.home / "rc").write_text(recipe(PAGE, "procmailrc", {"/usr/local/bin/nbfilter": program}))
        before = set(self.home.rglob("new/*"))
        self.run(require("procmail"), "-m", f"HOME={self.home}", self.home / "rc", stdin=raw)
        [file] = set(self.home.rglob("new/*")) - before
        return file

    def label(self, raw):
        with Filter(self.database) as model:
            return model.label_of(raw, ANN)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_from_preview_to_trial(site):
    for number in range(40):
        site.box.put("INBOX", letter("ham", number), "S")
        site.box.put("Junk", letter("spam", number))
    lost = site.box.put("Junk", letter("ham", 50))
    assert "Junk: spam; 41 learned" in site.step("preview.sh")
    assert not site.database.exists()
    assert "81 learned" in site.step("train.sh")
    [listed] = [line for line in site.step("review.sh").splitlines() if ".test" in line]
    assert listed.split()[:2] == ["Junk", "INBOX"] and lost.name in listed
    site.box.move(lost, "INBOX")
    assert "0 learned, 1 relabelled" in site.step("train.sh")

    # This bogofilter has everything the wrong way round, so the two filters always disagree.
    good, spam, last = letter("ham", 60), letter("spam", 60), letter("ham", 61)
    for flag, raw in [("-s", good), ("-n", spam)] * 3:
        site.run(require("bogofilter"), flag, stdin=raw)
    with Daemon("--config", site.config) as daemon:
        eventually(lambda: "finished the first look" in daemon.output)
        junked, missed = site.deliver(good), site.deliver(spam)
        assert (junked.parent.parent.name, missed.parent.parent.name) == (".Junk", "Maildir")
        assert b"X-NBFilter-Class: spam" in missed.read_bytes()
        site.box.put("INBOX", tagged(last, "ham"), "S")
        eventually(lambda: site.label(last))
        assert "1 junked by another filter" in site.step("train.sh")
        assert (site.label(good), site.label(spam)) == (None, None)
        site.box.move(junked, "INBOX")
        site.box.move(missed, "Junk")
        eventually(lambda: (site.label(good), site.label(spam)) == ("ham", "spam"))


def test_compare_shows_whom_the_user_sided_with(site):
    for number in range(40):
        site.box.put("INBOX", letter("ham", number), "S")
        site.box.put("Junk", letter("spam", number))
    site.step("train.sh")
    site.config.write_text(f'{site.config.read_text()}[upstream]\nfilter = "spamassassin"\n')
    passed = b"X-Spam-Status: No, score=0.4 required=5.0\n" + letter("spam", 60)
    with Daemon("--config", site.config) as daemon:
        eventually(lambda: "finished the first look" in daemon.output)
        missed = site.box.put("INBOX", site.run("nbfilter", "filter", "--user", ANN, stdin=passed).encode())
        site.box.put("INBOX", tagged(letter("ham", 60), "ham"), "S")
        eventually(lambda: site.label(letter("ham", 60)))
        site.box.move(missed, "Junk")
        eventually(lambda: "sided with nbfilter on 1 " in site.step("compare.sh"))


def test_rescues_from_before_the_switch_count_against_the_old_filter(site):
    accused = b"X-Spam-Status: Yes, score=6\n"
    for number in range(40):
        site.box.put("INBOX", accused * (number < 2) + letter("ham", number), "S")
        site.box.put("Junk", accused + letter("spam", number))
    site.config.write_text(site.config.read_text() + recipe(PAGE, "upstream.toml"))
    site.step("train.sh")
    for topic in ("ham", "spam"):
        raw = accused + letter(topic, 60).replace(b"From: ", b"From: new")
        assert site.run("nbfilter", "classify", "--user", ANN, stdin=raw).split()[1] == topic


def test_training_again_learns_nothing_from_the_old_filters_junk(site):
    fields = ["X-Spam: Yes", "X-Spam-Flag: YES", "X-Bogosity: Spam, tests=bogofilter"]
    for number, field in enumerate(fields):
        site.box.put("Junk", mail(number, field))
        site.box.put("Junk", tagged(mail(number + 10, field), "unsure"), "a")
    (site.box.path("Junk") / "dovecot-keywords").write_text("0 $Junk\n")
    assert "Junk: spam; 3 learned, 3 junked by another filter" in site.step("train.sh")


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("move = true", "move = true"),
        ("[relay]\nreject_above = 0.999", "relay.reject_above"),
        ("[headers]\nspam_flag = true", "headers.spam_flag"),
        ('[[listen]]\nnext_hop = "maildir:mail/{user}"', "a maildir: next hop"),
    ],
)
def test_a_trial_refuses_settings_that_file_or_reject(site, setting, named):
    site.config.write_text(f"{site.config.read_text()}{setting}\n")
    assert f"cannot go with {named}" in complaint(nbfilter("--config", site.config, "serve"))


def test_sort_moves_nothing_in_a_trial(site):
    assert "trial = true" in complaint(nbfilter("--config", site.config, "sort", site.box.root))
