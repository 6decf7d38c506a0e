"""Follow the README's walk, by running its own commands against a daemon."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.daemon import EXECUTABLE, eventually, nbfilter

PROJECT = Path(__file__).parents[2]


def shell_blocks(text):
    return re.findall(r"```sh\n(.*?)```", text, re.S)


def walk(daemon, executable=EXECUTABLE):
    """The headers that are shown before the move to Junk, and after it."""
    section = (PROJECT / "README.md").read_text().split("## A one-minute walk")[1].split("\n## ")[0]
    first, move, again = shell_blocks(section.replace("2525", str(daemon.ports[0])))
    definitions = first.partition("send <")[0]
    environment = {**os.environ, "PATH": f"{Path(executable).parent}:{os.environ['PATH']}"}

    def shell(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=PROJECT, env=environment, text=True)

    def spam_learned():
        status = nbfilter("status", "--json", "--user", "you@example.org", executable=executable, cwd="/")
        return json.loads(status.stdout)["classes"].get("spam")

    before = shell(first)
    shell(definitions + move)
    eventually(spam_learned)
    return before, shell(definitions + again)
