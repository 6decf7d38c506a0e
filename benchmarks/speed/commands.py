"""Trials of whole commands, start-up included, and of the model's size. A failure is an NBFilterError."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import streams
from benchmarks.cluster.model import build
from benchmarks.daemon import serving
from benchmarks.processes import memory_bytes
from benchmarks.speed import rivals, scripts
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Row, against, alone, in_turns
from benchmarks.speed.generator import play
from benchmarks.speed.programs import NBFILTER, Command, timed
from benchmarks.speed.serving import CONNECTIONS
from nbfilter.engine.filter import Filter
from nbfilter.verdict import SPAM

_MOST_CLASSIFIED = 30_000
# Spam, ham and unsure.
_BOGOFILTER_VERDICTS = (0, 1, 2)


def classify(bench: Bench) -> Iterator[Row]:
    for age, aged in bench.ages().items():
        mail = _bulk_mail(aged, streams.LISTS if aged.corpus in streams.LISTS else streams.STREAMS)
        ours = aged.command(aged.trained(aged.taught))
        theirs = _trained_bogofilter(aged) if aged.peers else []
        for kind, path, options in _mailboxes(aged, mail):
            contenders = {"ours": partial(_each, [*ours, "classify", path], [b""])}
            if aged.peers:
                contenders["theirs"] = partial(_each, [*theirs, "-T", *options], [b""], _BOGOFILTER_VERDICTS)
            yield _race(f"`classify`, {len(mail):,} {age} messages in {kind}", contenders, "s")


def lesson(bench: Bench) -> Iterator[Row]:
    seconds = []
    with Filter(bench.trained(bench.taught)) as model:
        for label, raw in bench.stream[1::10]:
            began = time.perf_counter()
            model.learn(raw, label)
            seconds.append(time.perf_counter() - began)
    yield alone("One durable `Filter.learn`", median(seconds), "ms")


def spamc(bench: Bench) -> Iterator[Row]:
    mail = bench.unseen[::30]
    with bench.daemon(bench.trained(bench.taught), "spamd") as daemon:
        client = ["spamc", "-F", "/dev/null", "-x", "-d", "127.0.0.1", "-p", str(daemon.port)]
        contenders = {"ours": partial(_each, client, mail)}
        if bench.peers:
            command = [*_trained_bogofilter(bench), "-p"]
            contenders["theirs"] = partial(_each, command, mail, _BOGOFILTER_VERDICTS)
        yield _race("`spamc`, whole process", contenders, "ms")


def delivery(bench: Bench) -> Iterator[Row]:
    if not bench.large_model.exists():
        build(bench.large_model, bench.taught, bench.size(100_000))
    config = bench.root / "delivery.toml"
    config.write_text(
        f'database = "{bench.large_model}"\n[[listen]]\nprotocol = "spamd"\naddress = "unix:spamd.sock"\n'
    )
    run = {"ours": partial(_each, [NBFILTER, "--config", config, "filter"], bench.unseen[::300])}
    with serving(config):
        yield alone("`nbfilter filter` on the large model, with the daemon", in_turns(run)["ours"][0], "ms")
    yield alone("The same without the daemon", in_turns(run)["ours"][0], "ms")


def size(bench: Bench) -> Iterator[Row]:
    database = bench.trained(bench.stream)
    stored = sum(path.stat().st_size for path in database.parent.iterdir())
    work = f"Database after {len(bench.stream):,} messages"
    rows = [alone(work, stored, "MB")]
    with bench.daemon(database, "smtp") as daemon:
        play(scripts.smtp(daemon.port, bench.unseen), CONNECTIONS)
        rows.append(alone("The daemon's memory on it, after relaying", memory_bytes(daemon.pid), "MB"))
    if bench.peers:
        with rivals.rspamd(bench.stream, bench.cache) as rspamd:
            rows.append(against(work, stored, "rspamd's Redis", rivals.redis_bytes(rspamd.redis), "MB"))
    yield from rows


def _race(work: str, contenders: Mapping[str, Callable[[], list[float]]], unit: str) -> Row:
    found = in_turns(contenders)
    return against(work, found["ours"][0], "bogofilter", found.get("theirs", [None])[0], unit)


def _each(command: Command, inputs: Sequence[bytes], good: Sequence[int] = (0,)) -> list[float]:
    return [median(timed(command, given, good) for given in inputs)]


def _bulk_mail(bench: Bench, names: Sequence[str]) -> list[bytes]:
    """Different messages from the streams in their order, without those that the models were taught."""
    taught = {raw for _, raw in bench.taught}
    mail = [raw for _, raw in bench.mail_of(names) if raw not in taught]
    return mail[: bench.size(_MOST_CLASSIFIED)]


def _mailboxes(bench: Bench, mail: Sequence[bytes]) -> Iterator[tuple[str, Path, Command]]:
    """Each with the options by which bogofilter reads it."""
    maildir = bench.maildir(mail)
    yield "a Maildir", maildir, ["-B", maildir]
    mbox = bench.root / "bulk.mbox"
    with mbox.open("wb") as file:
        for raw in mail:
            quoted = re.sub(rb"(?m)^(>*From )", rb">\1", re.sub(rb"\AFrom .*\n", b"", raw))
            file.write(b"From sender@example.net Thu Jan  1 00:00:00 2004\n%b\n\n" % quoted.rstrip(b"\n"))
    yield "an mbox", mbox, ["-M", "-B", mbox]


def _bogofilter(folder: Path) -> Command:
    return ["bogofilter", "-C", "-d", folder]


def _trained_bogofilter(bench: Bench) -> Command:
    command = _bogofilter(bench.folder())
    for label, path in bench.by_class(bench.taught).items():
        timed([*command, "-s" if label == SPAM else "-n", "-B", path])
    return command
