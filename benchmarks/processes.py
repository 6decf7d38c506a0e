"""What a process and its living descendants use, from Linux's /proc.

A descendant may end at any moment, and is then left out. If the process itself is gone, that raises OSError.
"""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def family(pid: int) -> list[int]:
    members = [pid]
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError, ProcessLookupError):
                children = Path(f"/proc/{pid}/task/{task}/children").read_text().split()
                members += [kin for child in children for kin in family(int(child))]
    return members


def _reports(pid: int, name: str) -> dict[int, str]:
    found = {pid: Path(f"/proc/{pid}/{name}").read_text()}
    for member in family(pid)[1:]:
        with suppress(FileNotFoundError, ProcessLookupError):
            found[member] = Path(f"/proc/{member}/{name}").read_text()
    return found


def memory_bytes(pid: int) -> int:
    """Proportional set size, in which a page that several processes share counts once in all."""
    reports = _reports(pid, "smaps_rollup").values()
    return 1024 * sum(int(size) for text in reports for size in re.findall(r"^Pss: +(\d+) kB", text, re.M))


@contextmanager
def capped(pid: int, growth: int) -> Iterator[None]:
    """While it lasts, an allocation fails that takes a process this many bytes past what it has now."""
    before = {}
    for member, status in _reports(pid, "status").items():
        for held in re.findall(r"^VmData:\s+(\d+) kB", status, re.M):
            with suppress(ProcessLookupError):
                before[member] = _, hard = resource.prlimit(member, resource.RLIMIT_DATA)
                resource.prlimit(member, resource.RLIMIT_DATA, (1024 * int(held) + growth, hard))
    try:
        yield
    finally:
        for member in before.keys() & family(pid):
            with suppress(ProcessLookupError):
                resource.prlimit(member, resource.RLIMIT_DATA, before[member])


def cpu_seconds(pid: int) -> float:
    """User and system time so far: fields 14 and 15 in proc_pid_stat(5), where the name is field 2."""
    records = (text.rpartition(")")[2].split() for text in _reports(pid, "stat").values())
    return sum(int(fields[11]) + int(fields[12]) for fields in records) / os.sysconf("SC_CLK_TCK")
