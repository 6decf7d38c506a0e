"""A large model made from a small stream. A database that cannot be used is a StoreError."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks.streams import Message
from nbfilter.config.settings import Config
from nbfilter.engine.filter import Filter
from nbfilter.engine.reader import Reader
from nbfilter.features import distinct
from nbfilter.lessons import Lesson

USERS = 100
BATCH = 500


def lessons(mail: Sequence[Message], seed: int) -> Iterator[Lesson]:
    """The stream round and round, dealt to the users, with a tenth of each message's features changed."""
    reader, random = Reader(Config()), np.random.default_rng(seed)
    readings = [(label, reader.read(raw)) for label, raw in mail]
    for number in count():
        label, reading = readings[number % len(readings)]
        features = reading.features.copy()
        changed = random.random(len(features)) < 0.1
        features[changed] ^= random.integers(1, 1 << 16, changed.sum(), dtype=np.uint32)
        identity = sha256(f"{seed} {number}".encode()).digest()[: len(reading.identity)]
        varied = reading._replace(identity=identity, features=distinct(features))
        yield Lesson(varied, label, f"user{number // BATCH % USERS}@example.org")


def build(path: Path, mail: Sequence[Message], messages: int) -> None:
    wanted = islice(lessons(mail, seed=0), messages)
    with Filter(path) as model:
        while batch := list(islice(wanted, BATCH)):
            model.teach(batch)
