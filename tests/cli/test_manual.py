"""The manual keeps up with the commands, and its links hold. tests/config/test_reference.py does settings."""

import re
from pathlib import Path

import click

from nbfilter.cli.root import root

PROJECT = Path(__file__).parents[2]
COMMANDS = (PROJECT / "docs/commands.md").read_text()


def commands(command, path=()):
    if path == () or not isinstance(command, click.Group):
        yield " ".join(path), [p.opts[-1] for p in command.params if isinstance(p, click.Option)]
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), (*path, name))


def missing_from(page):
    """A command needs a table row, and an option a place in that row or a row of its own."""
    rows = re.findall(r"^\| (`.*?) \| (.*)", page, re.M)
    general = " ".join(first for first, _ in rows if first.startswith("`--"))
    for name, options in commands(root):
        own = (
            " ".join(first + rest for first, rest in rows if re.search(rf"`{name}[ `]", first))
            if name
            else ""
        )
        if name and not own:
            yield name
        named = re.findall(r"--[\w-]+", f"{own} {general}")
        yield from (f"{name} {option}" for option in options if option not in named)


def test_every_command_and_option_is_listed():
    assert list(missing_from(COMMANDS)) == []


def test_a_mention_elsewhere_is_not_enough():
    page = COMMANDS.replace("| `serve` |", "|").replace("`status [--json]`", "`status`")
    assert list(missing_from(page)) == ["serve", "status --json"]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"]\(([^):#]*)(?:#([^)]+))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
