"""Build the streams from public archives: `python -m benchmarks.corpora CORPORA_DIR ARCHIVE...`.

An archive is known by the paths inside it, and is never unpacked under those paths. Nothing is written
if an archive is unreadable or unknown, or if a stream is there already.
"""

import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from email.parser import BytesHeaderParser
from email.utils import mktime_tz, parsedate_tz
from hashlib import sha1
from pathlib import Path

import click

from benchmarks.streams import MAILBOXES, NEWSGROUPS, Message, save

Member = tuple[re.Match[str], bytes]

# Apache's archives say easy_ham_2/00001.MD5; the npm package says easy-ham-2/00001.MD5.txt.
_SPAMASSASSIN = r"(?:easy.|hard.)?(?P<label>ham|spam)(?:.\d)?/\d{5}\.[0-9a-f]{32}(?:\.txt)?"
_GIVEAWAYS = re.compile(rb"^(?:Message-ID|X-Folder|X-Origin|X-FileName):.*\n(?:[ \t].*\n)*", re.I | re.M)
_BLANK_LINE = re.compile(rb"(?<=\n)(?=\r?\n)|\Z")


def _arrival(raw: bytes) -> int:
    """The newest Received date that can be read, or else the sender's own."""
    header = BytesHeaderParser().parsebytes(raw)
    dates = [str(field).rpartition(";")[2] for field in header.get_all("Received", [])]
    return next(map(mktime_tz, filter(None, map(parsedate_tz, [*dates, str(header["Date"])]))), 0)


def _by_arrival(messages: Iterable[Message]) -> list[Message]:
    """A hash orders messages of the same second, so that their order says nothing of their class."""
    return sorted(messages, key=lambda message: (_arrival(message.raw), sha1(message.raw).digest()))


def _class_name(folder: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", folder.lower()))


def _spamassassin(members: list[Member]) -> list[Message]:
    return _by_arrival(Message(path["label"], raw) for path, raw in members)


def _enron_spam(members: list[Member]) -> list[Message]:
    """A file's name opens with its place in the stream. Its body follows the subject with no blank line."""
    ordered = sorted(members, key=lambda member: int(member[0]["place"]))
    return [Message(path["label"], re.sub(rb"\r?\n", rb"\g<0>\g<0>", raw, count=1)) for path, raw in ordered]


def _mailbox(members: list[Member]) -> list[Message]:
    """The export numbered and marked messages folder by folder, so those fields would give the class away."""
    messages = []
    for path, raw in members:
        head, body, *_ = _BLANK_LINE.split(raw, maxsplit=1)
        identifier = b"Message-ID: <%b@example.com>\r\n" % sha1(raw).hexdigest().encode()
        messages.append(Message(_class_name(path["label"]), identifier + _GIVEAWAYS.sub(b"", head) + body))
    return _by_arrival(messages)


def _newsgroups(members: list[Member]) -> list[Message]:
    """The articles have no dates, and lie group by group, so each half is shuffled."""
    random.Random(0).shuffle(members)
    members.sort(key=lambda member: member[0]["half"] == "test")
    return [Message(_class_name(path["label"]), raw) for path, raw in members]


_LAYOUTS: dict[str, tuple[str, Callable[[list[Member]], list[Message]]]] = {
    "spamassassin": (_SPAMASSASSIN, _spamassassin),
    **{
        name: (rf"{name}/(?P<label>ham|spam)/(?P<place>\d+)\..*\.txt", _enron_spam)
        for name in ("enron1", "enron2", "enron4")
    },
    **{name: (rf"{name}/(?P<label>.+)/[^/]+", _mailbox) for name in MAILBOXES},
    NEWSGROUPS: (r"20news-bydate-(?P<half>train|test)/(?P<label>[^/]+)/\d+", _newsgroups),
}


def _members(archive: Path) -> Iterator[tuple[str, Member]]:
    with tarfile.open(archive) as tar:
        for entry in filter(tarfile.TarInfo.isfile, tar):
            for name, (pattern, _) in _LAYOUTS.items():
                if (path := re.search(rf"(?:^|/){pattern}$", entry.name)) and (
                    file := tar.extractfile(entry)
                ):
                    yield name, (path, file.read())


def _gather(archives: Iterable[Path]) -> dict[str, list[Member]]:
    """Each stream's members in order of path, so that the order of the archives does not matter."""
    found: defaultdict[str, dict[str, Member]] = defaultdict(dict)
    for archive in archives:
        try:
            members = list(_members(archive))
        except (OSError, EOFError, tarfile.TarError) as error:
            raise click.ClickException(f"{archive} is not a readable tar archive") from error
        if not members:
            raise click.ClickException(f"{archive} holds none of the corpora in docs/accuracy.md")
        for name, member in members:
            found[name][member[0].string] = member
    return {name: [by_path[path] for path in sorted(by_path)] for name, by_path in found.items()}


@click.command()
@click.argument("corpora", type=click.Path(file_okay=False, path_type=Path))
@click.argument("archives", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(corpora: Path, archives: tuple[Path, ...]) -> None:
    """Make a stream in CORPORA from each corpus in ARCHIVES, which docs/accuracy.md lists."""
    found = _gather(archives)
    for name in found:
        if (corpora / name).exists():
            raise click.ClickException(f"{corpora / name} is there already")
    for name, members in found.items():
        messages = _LAYOUTS[name][1](members)
        save(corpora / name, messages)
        click.echo(f"{name}: {len(messages):,} messages in {len({m.label for m in messages})} classes")


if __name__ == "__main__":
    main()
