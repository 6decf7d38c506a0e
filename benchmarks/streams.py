"""The benchmark's streams on disk: `NAME/index` has a `class path` line for each message, oldest first.

A stream that is missing or cannot be read is an InputError.
"""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from nbfilter.errors import InputError
from nbfilter.evaluation.index import read_site
from nbfilter.verdict import HAM, SPAM

SPAM_STREAMS = ("spamassassin", "enron1", "enron2", "enron4")
MAILBOXES = ("beck-s", "kaminski-v", "lokay-m")
NEWSGROUPS = "newsgroups"
STREAMS = (*SPAM_STREAMS, *MAILBOXES, NEWSGROUPS)
# Public lists' archives, which are the modern mail.
LISTS = ("nvdimm", "usrp-users")
# The size of the training half of the "bydate" split.
NEWSGROUPS_LEARNED = 11_314


class Message(NamedTuple):
    label: str
    raw: bytes


def present(corpora: Path) -> list[str]:
    names = [name for name in STREAMS if (corpora / name / "index").is_file()]
    if not names:
        raise InputError(f"{corpora} holds no stream; `python -m benchmarks.corpora` builds them")
    return names


def load(folder: Path) -> list[Message]:
    return [Message(str(mail.label), mail.source.read()) for mail in read_site(folder / "index")]


def save(folder: Path, messages: Iterable[Message]) -> None:
    """The index comes last, so that a folder with an index is whole."""
    (folder / "data").mkdir(parents=True)
    lines = []
    for number, (label, raw) in enumerate(messages):
        path = f"data/{number:05}.eml"
        (folder / path).write_bytes(raw)
        lines.append(f"{label} {path}\n")
    (folder / "index").write_text("".join(lines), "utf-8")


def mislabelled(messages: Sequence[Message], share: float) -> list[str]:
    """The labels of a spam stream with a share of them swapped: the same ones on every call."""
    wrong = set(random.Random(0).sample(range(len(messages)), round(share * len(messages))))
    opposite = {HAM: SPAM, SPAM: HAM}
    return [opposite[label] if n in wrong else label for n, (label, _) in enumerate(messages)]
