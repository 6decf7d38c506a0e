"""`init` writes and prints what the manual's recipes say, and never overwrites."""

import itertools
import os
import re
import tomllib
from pathlib import Path

import pytest

from nbfilter.cli.dovecot import VERSIONS
from nbfilter.cli.setups import SETUPS, config_text, usual_maildir
from nbfilter.cli.steps import Site, steps
from nbfilter.config.loading import SYSTEM_FILE, load
from tests.support.daemon import EXECUTABLE, Daemon, complaint, nbfilter
from tests.support.letters import crlf_letter
from tests.support.recipes import recipe


@pytest.mark.parametrize("name", SETUPS)
def test_with_no_dovecot_it_prints_the_manuals_blocks_and_writes_a_config_that_loads(tmp_path, name):
    path = tmp_path / "new/config.toml"
    result = nbfilter("--config", path, "init", name, env=os.environ | {"PATH": str(tmp_path)})
    assert result.returncode == 0, result
    assert load(str(path)).listen and "example.org" not in path.read_text()
    printed = re.sub(
        r"(?:/usr/local/bin/)?nbfilter --config \S+",
        "nbfilter",
        result.stdout.decode().replace(EXECUTABLE, "nbfilter"),
    )
    page, own = SETUPS[name]
    for template, version in itertools.product(filter(None, (step[1] for step in own)), VERSIONS):
        filing = template in ("sieve.sh", "sievec.sh", "filing-{version}.conf")
        home = "filing.md" if filing else "postfix.md" if template in ("notices.sh", "forwards.sh") else page
        block = recipe(home, template.format(version=version))
        block = block.replace("/usr/local/bin/nbfilter", "nbfilter").replace(f" --config {SYSTEM_FILE}", "")
        label = f"# For Dovecot {version} only:\n" if "{version}" in template else ""
        assert f"\n\n{label}{block}\n" in printed


@pytest.mark.parametrize("name", SETUPS)
def test_every_printed_command_names_the_config(tmp_path, name):
    path, maildir = tmp_path / "my config.toml", tmp_path / "my mail"
    printed = nbfilter("--config", path, "init", name, "--maildir", maildir).stdout.decode()
    commands = re.findall(
        r"(.*) (?:serve|doctor|status|rules (?:sieve|procmail)|filter(?: --|$))", printed, re.M
    )
    ours = [command for command in commands if re.search(r"nbfilter(?: --config .*)?$", command)]
    assert len(ours) >= 3 and all(command.endswith(f"{EXECUTABLE} --config '{path}'") for command in ours)
    assert str(maildir) in printed and "$HOME/Maildir" not in printed


@pytest.mark.parametrize(("config", "scope"), [(SYSTEM_FILE, "system"), ("/srv/config.toml", "user")])
def test_the_steps_need_no_clone_and_check_as_the_daemons_account(config, scope):
    printed = list(steps("lmtp", Site("/opt/bin/nbfilter", config, "/srv/mail", None)))
    assert f"\n/opt/bin/nbfilter --config {config} unit {scope} > " in printed[1]
    assert all(step.startswith(("Run `sudo -u vmail ", "As the mail's owner, ")) for step in printed[-2:])
    assert any("`next_hop`" in step and "transport_maps" in step for step in printed)


def test_the_usual_maildirs_are_inside_each_users_home():
    assert usual_maildir("lmtp", True) == "/var/vmail/{domain}/{local}/Maildir"


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("after-queue", "after-queue.toml"),
        ("before-queue", "before-queue.toml"),
        ("lmtp", "lmtp.toml"),
        ("milter", "nbfilter.toml"),
        ("spamd", "config.toml"),
    ],
)
def test_the_systems_config_holds_the_manuals(name, block):
    manual = tomllib.loads(recipe(SETUPS[name].page, block))
    ours = tomllib.loads(config_text(name, True, usual_maildir(name, True), ["example.org"]))
    assert {key: ours.get(key) for key in manual} == manual


@pytest.mark.parametrize("name", SETUPS)
def test_the_system_unit_may_write_what_the_systems_config_names(name):
    unit = (Path(__file__).parents[2] / "systemd/nbfilter.service").read_text()
    assert "\nStateDirectory=nbfilter\n" in unit and "\nRuntimeDirectory=nbfilter\n" in unit
    text = config_text(name, True, usual_maildir(name, True), [])
    written = re.findall(r'(?:database = "|"unix:|"maildir:)([^"]+)', text)
    assert written and all(path.startswith(("/var/lib/nbfilter/", "/run/nbfilter/")) for path in written)


def test_the_stand_alone_set_up_files_mail(tmp_path):
    path = tmp_path / "config.toml"
    nbfilter("--config", path, "init", "maildir", "--maildir", 'Zoë\'s "mail"/{user}', cwd=tmp_path)
    path.write_text(path.read_text().replace(":2525", ":0"))
    with Daemon("--config", path) as daemon:
        daemon.send(crlf_letter("ham"))
    assert len(list(tmp_path.glob('Zoë\'s "mail"/ann@example.org/new/*'))) == 1


@pytest.mark.parametrize("name", ["procmail", "sieve"])
def test_a_delivery_set_up_passes_doctor_and_tags_mail(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("i")
    options = "--config", folder / "config.toml"
    (folder / "Maildir/cur").mkdir(parents=True)
    nbfilter(*options, "init", name, "--maildir", folder / "Maildir")
    with Daemon(*options):
        assert (result := nbfilter(*options, "doctor")).returncode == 0, result
        assert b"X-NBFilter-Class: unsure" in nbfilter(*options, "filter", stdin=crlf_letter("ham")).stdout


def test_neither_a_file_nor_a_links_target_is_written(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "link").symlink_to("absent")
    for name in ("mine", "link"):
        assert "exists" in complaint(nbfilter("--config", tmp_path / name, "init", "lmtp"))
    assert (tmp_path / "mine").read_text() == "mine" and not (tmp_path / "absent").exists()


@pytest.mark.parametrize("option", [("--domain", "a b"), ("--maildir", "{usr}"), ("--maildir", "a\n[x]")])
def test_a_bad_value_writes_nothing(tmp_path, option):
    assert option[0][2:] in complaint(nbfilter("--config", tmp_path / "config.toml", "init", "lmtp", *option))
    assert not list(tmp_path.iterdir())
