"""Trials of learning much mail: `learn`, `train` and a site's first look. A failure is an NBFilterError."""

import random
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from benchmarks import streams
from benchmarks.daemon import serving
from benchmarks.speed import programs, scripts
from benchmarks.speed.bench import Bench, numbered
from benchmarks.speed.figures import Row, against, alone, in_turns, p99
from benchmarks.speed.generator import play
from benchmarks.speed.programs import Command, timed
from benchmarks.streams import Message
from nbfilter.errors import InputError
from nbfilter.verdict import HAM, SPAM

_MOST_LEARNED = 30_000
_FOLDERS = 30
_SITE_USERS = 100
_SITE_MESSAGES = 200_000
# One in this many of a user's messages lies in a folder of its own class, of which each user has a few.
_FILED_ONE_IN = 4
_FOLDERS_A_USER = 5
# Mail flows meanwhile in bursts of this many messages, with a pause after each.
_BURST = 10
_PAUSE_SECONDS = 0.5


def learn(bench: Bench) -> Iterator[Row]:
    for age, names in (("older", streams.SPAM_STREAMS), ("modern", streams.LISTS)):
        if mail := _sample(bench, bench.mail_of(names)):
            paths = bench.by_class(mail)
            ours: list[Command] = [["learn", label, path] for label, path in paths.items()]
            theirs: list[Command] = [["-s" if each == SPAM else "-n", "-B", paths[each]] for each in paths]
            yield _race(bench, f"`learn ham`, then `learn spam`, {len(mail):,} {age} messages", ours, theirs)


def train(bench: Bench) -> Iterator[Row]:
    mail = _sample(bench, [*bench.mail_of(streams.SPAM_STREAMS[:2]), *_filed(bench, _FOLDERS)])
    paths = _mailbox(root := bench.folder(), mail)
    good = [path for label, path in paths.items() if label != SPAM]
    theirs: list[Command] = [["-n", "-B", *good], ["-s", "-B", paths[SPAM]]]
    work = f"`train`, {len(mail):,} messages in INBOX, Junk and {len(paths.keys() - {HAM, SPAM})} folders"
    yield _race(bench, work, [["train", root]], theirs)


def first_look(bench: Bench) -> Iterator[Row]:
    users, each = bench.size(_SITE_USERS), _SITE_MESSAGES // _SITE_USERS
    each = min(each, bench.size(_SITE_MESSAGES) // users)
    config = bench.root / "site.toml"
    site(bench, bench.root / "site", users, each)
    with programs.sink() as sink:
        config.write_text(
            f'database = "site.db"\n[[watch]]\nmaildir = "{bench.root}/site/{{user}}"\n[[listen]]\n'
            f'protocol = "smtp"\naddress = "127.0.0.1:0"\nnext_hop = "smtp://127.0.0.1:{sink.port}"\n'
        )
        flowing, waits = cycle(bench.unseen), list[float]()
        with serving(config) as daemon:

            def is_over() -> bool:
                waits.extend(play(scripts.smtp(daemon.port(), list(islice(flowing, _BURST))), 1))
                return daemon.output().count("finished the first look") >= users

            daemon.wait_until(is_over, _PAUSE_SECONDS)
            seconds = time.monotonic() - daemon.began
    yield alone(f"The first look at {users:,} users and {users * each:,} messages", seconds, "s")
    yield alone("A message through the proxy meanwhile, 99th percentile", p99(waits), "ms")


def site(bench: Bench, root: Path, users: int, each: int) -> None:
    """A Maildir for each user. The streams hold too little for a large site, so users have mail in common."""
    pool, filed = bench.mail_of(streams.SPAM_STREAMS), _filed(bench, _FOLDERS)
    # Users of one site get much the same kinds of mail, and the streams do not.
    unfiled = cycle(random.Random(0).sample(pool, len(pool)))
    names = sorted({label for label, _ in filed})
    for number in range(users):
        own = set(islice(cycle(names), number, number + _FOLDERS_A_USER))
        theirs = cycle([message for message in filed if message.label in own] or unfiled)
        mail = [next(unfiled if at % _FILED_ONE_IN else theirs) for at in range(each)]
        distinct = map(Message, (label for label, _ in mail), numbered(raw for _, raw in mail))
        _mailbox(root / f"user{number}@example.org", distinct)


def _race(bench: Bench, work: str, ours: Sequence[Command], theirs: Sequence[Command]) -> Row:
    """Each starts from no database, and runs once with each of its lists of arguments."""

    def afresh(command: Callable[[Path], Command], runs: Sequence[Command]) -> list[float]:
        folder = bench.folder()
        seconds = sum(timed([*command(folder), *arguments]) for arguments in runs)
        shutil.rmtree(folder)
        return [seconds]

    contenders = {"ours": lambda: afresh(lambda folder: bench.command(folder / "db"), ours)}
    if bench.peers:
        contenders["theirs"] = lambda: afresh(lambda folder: ["bogofilter", "-C", "-d", folder], theirs)
    found = in_turns(contenders)
    return against(work, found["ours"][0], "bogofilter", found.get("theirs", [None])[0], "s")


def _sample(bench: Bench, mail: Sequence[Message]) -> list[Message]:
    wanted = min(len(mail), bench.size(min(len(mail), _MOST_LEARNED)))
    return [mail[number * len(mail) // wanted] for number in range(wanted)]


def _filed(bench: Bench, folders: int) -> list[Message]:
    """The mail of the largest folders in the people's mailboxes."""
    mail = bench.mail_of(streams.MAILBOXES)
    largest = Counter(label for label, _ in mail).most_common(folders)
    names = {label: f"Folder{number}" for number, (label, _) in enumerate(largest)}
    return [Message(names[label], raw) for label, raw in mail if label in names]


def _mailbox(root: Path, mail: Iterable[Message]) -> dict[str, Path]:
    """A Maildir of read mail, with ham in INBOX. Gives each class's folder of messages."""
    paths: dict[str, Path] = {}
    for number, (label, raw) in enumerate(mail):
        if label not in paths:
            folder = root / {HAM: "", SPAM: ".Junk"}.get(label, f".{label}")
            for part in ("tmp", "new", "cur"):
                (folder / part).mkdir(parents=True)
            paths[label] = folder / "cur"
        (paths[label] / f"{number:010}.benchmark:2,S").write_bytes(raw)
    if not {HAM, SPAM} <= paths.keys():
        raise InputError("the streams hold too little mail for a mailbox with ham and spam")
    return paths
