"""Trials of the daemon's listeners. A server that fails is an NBFilterError."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.processes import cpu_seconds
from benchmarks.speed import programs, rivals, scripts
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Row, against, alone, in_turns, p99, shown
from benchmarks.speed.generator import Script, play
from benchmarks.speed.large_mail import all_text, with_pdf
from benchmarks.speed.programs import Service

CONNECTIONS = 8
_PROTOCOLS: dict[str, tuple[str, Callable[[int, Sequence[bytes]], Script]]] = {
    "smtp": ("SMTP", scripts.smtp),
    "lmtp": ("LMTP", scripts.lmtp),
    "milter": ("milter", scripts.milter),
    "spamd": ("spamd protocol", scripts.spamd),
    "http": ("HTTP", scripts.http),
}
_SPAMASSASSIN_MESSAGES = 200


def throughput(bench: Bench) -> Iterator[Row]:
    for age, each in bench.ages().items():
        # SpamAssassin is slow to teach, so it is given one stream.
        yield from _throughput(each, age, with_spamassassin=bench.peers and each is bench)


def latency(bench: Bench) -> Iterator[Row]:
    for age, each in bench.ages().items():
        yield from _latency(each, age)


def large(bench: Bench) -> Iterator[Row]:
    size = bench.size(10_000_000)
    with bench.daemon(bench.trained(bench.taught), "smtp") as daemon:
        for kind, make in (("PDF", with_pdf), ("text", all_text)):
            script = scripts.smtp(daemon.port, [make(bench.unseen, size)] * 5)
            yield alone(f"{shown(size, 'MB')} of {kind} through the proxy", median(play(script, 1)), "ms")


def _throughput(bench: Bench, age: str, with_spamassassin: bool) -> Iterator[Row]:
    database, mail = bench.trained(bench.taught), bench.unseen
    with ExitStack() as stack:
        ours = {}
        for protocol, (name, build) in _PROTOCOLS.items():
            daemon = stack.enter_context(bench.daemon(database, protocol))
            play(build(daemon.port, [raw for _, raw in bench.taught[:100]]), CONNECTIONS)
            for manner, script in _manners(protocol, build(daemon.port, mail)).items():
                ours[name + manner] = partial(rate_and_cpu, script, daemon)
        peers = {}
        if bench.peers:
            rspamd = stack.enter_context(rivals.rspamd(bench.taught, bench.cache))
            peers["rspamd"] = partial(rate_and_cpu, rspamd.script(mail), *rspamd)
        if with_spamassassin:
            spamd = stack.enter_context(rivals.spamassassin(bench))
            sample = mail[:: len(mail) // _SPAMASSASSIN_MESSAGES or 1]
            peers["SpamAssassin"] = partial(rate_and_cpu, scripts.spamd(spamd.port, sample), spamd)
        found = in_turns(ours | peers)
    races = [(name, "rspamd") for name in ours]
    if with_spamassassin:
        races.append(("spamd protocol", "SpamAssassin"))
    for number, (figure, unit) in enumerate((("", "a second"), (": CPU for a message", "ms"))):
        for name, peer in races:
            theirs = found[peer][number] if peer in found else None
            yield against(f"{name}, {age} mail{figure}", found[name][number], peer, theirs, unit)


def _manners(protocol: str, script: Script) -> dict[str, Script]:
    """The ways in which a client may use a listener. The spamd protocol has only one."""
    manners = {"": script}
    if protocol == "smtp":
        manners[" without pipelining"] = scripts.unpipelined(script)
    if not script.reconnect:
        manners[", a connection each"] = script._replace(reconnect=True)
    return manners


def _latency(bench: Bench, age: str) -> Iterator[Row]:
    mail = bench.unseen[::3]
    with ExitStack() as stack:
        daemon = stack.enter_context(bench.daemon(bench.trained(bench.taught), "smtp"))
        sink = stack.enter_context(programs.sink())
        contenders = {"ours": partial(_added, scripts.smtp(daemon.port, mail), scripts.smtp(sink.port, mail))}
        if bench.peers:
            script = stack.enter_context(rivals.rspamd(bench.taught, bench.cache)).script(mail)
            contenders["rspamd"] = partial(_added, script)
        found = in_turns(contenders)
    theirs = found.get("rspamd", (None, None))
    for number, name in enumerate(("median", "p99")):
        work = f"Time added to {age} mail, {name}"
        yield against(work, found["ours"][number], "rspamd", theirs[number], "ms")


def rate_and_cpu(script: Script, *servers: Service) -> tuple[float, float]:
    """Messages a second, and the servers' CPU seconds for each."""
    before = sum(cpu_seconds(server.pid) for server in servers)
    began = time.perf_counter()
    count = len(play(script, CONNECTIONS))
    rate = count / (time.perf_counter() - began)
    return rate, (sum(cpu_seconds(server.pid) for server in servers) - before) / count


def _added(script: Script, direct: Script | None = None) -> tuple[float, float]:
    """The median and p99 of each message's time, less its time straight to a sink."""
    seconds = play(script, 1)
    if direct:
        seconds = [through - straight for through, straight in zip(seconds, play(direct, 1), strict=True)]
    return median(seconds), p99(seconds)
