"""The manual's lines for completion, run in each real shell."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import EXECUTABLE, PATIENCE, nbfilter
from tests.support.recipes import recipe
from tests.support.servers import require

# Each asks what Tab would offer after `nbfilter db re`. With no line editor, zsh prints by a stand-in.
ASKING = {
    "bash": "COMP_WORDS=(nbfilter db re); COMP_CWORD=2\n"
    "$(complete -p nbfilter | awk '{print $(NF-1)}') nbfilter\n"
    'printf "%s\\n" "${COMPREPLY[@]}"',
    "zsh": "_describe() { print -l ${(P)3} }; words=(nbfilter db re); CURRENT=3; $_comps[nbfilter]",
    "fish": "complete --do-complete 'nbfilter db re'",
}


def offered(line):
    words = {"COMP_WORDS": f"nbfilter {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    result = nbfilter(env={**os.environ, **words, "_NBFILTER_COMPLETE": "bash_complete"})
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode().split()


@pytest.mark.parametrize("shell", ASKING)
def test_each_shell_completes_a_command(shell):
    script = f"{recipe('commands.md', shell)}\n{ASKING[shell]}"
    path = f"{Path(EXECUTABLE).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        [require(shell), "-c", script],
        env={**os.environ, "PATH": path},
        capture_output=True,
        timeout=PATIENCE,
    )
    assert b"rebuild" in result.stdout, result.stderr
    assert b"remove-user" in result.stdout
    assert b"verify" not in result.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("filter --u", "plain,--user"),
        ("init mi", "plain,milter"),
        ("learn s", "plain,spam"),
        ("evaluate --model b", "plain,bernoulli"),
        ("--config missing.toml stat", "plain,status"),
    ],
)
def test_words_are_completed_and_no_database_is_made(home, line, expected):
    assert offered(line) == [expected]
    assert not list(home.rglob("*.db"))


@pytest.mark.parametrize("line", ["--config", "learn spam", "train", "explain", "evaluate", "db backup"])
def test_paths_are_left_to_the_shell(line):
    assert offered(f"{line} ma") == ["file,ma"]
