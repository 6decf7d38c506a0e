"""Random histories against a model: a label is that of the last move or command, and each is taught once."""

import random
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from nbfilter.engine.filter import Filter
from nbfilter.errors import StoreError
from nbfilter.feedback import comparison
from nbfilter.feedback.comparison import Comparison
from nbfilter.feedback.listings import FolderState, Listing
from nbfilter.lessons import Folder, Outcome
from nbfilter.mailboxes.marks import Mark
from nbfilter.monitor import Monitor
from tests.support.maildirs import mail, tagged

USER = "ann@example.org"
ROLES = {"INBOX": "ham", "Junk": "spam", "Receipts": Folder("receipts"), "Trash": None}
LABELS = {"INBOX": "ham", "Junk": "spam", "Receipts": "receipts"}
MESSAGES = 8


class Server:
    """An account as IMAP shows it: no key is given twice, except by a restore."""

    def __init__(self):
        self.numbers = count()
        self.folders = {name: FolderState(role, name) for name, role in ROLES.items()}
        self.mail = {}

    def listing(self, folder, stamp):
        return Listing({key: Mark.NONE for name, key in self.mail if name == folder})

    def read(self, folder, key):
        return self.mail.get((folder, key))

    def put(self, folder, raw):
        self.mail[place := (folder, str(next(self.numbers)))] = raw
        return place

    def place_of(self, n):
        return next((place for place, raw in self.mail.items() if raw.endswith(mail(n))), None)

    def renumber(self):
        self.folders = {name: FolderState(role, str(next(self.numbers))) for name, role in ROLES.items()}
        for place in list(self.mail):
            self.put(place[0], self.mail.pop(place))


class Tally(Monitor):
    def __init__(self):
        self.lessons = Counter()

    def taught(self, lessons, receipts):
        self.lessons.update(receipt.outcome for receipt in receipts)


class World:
    def __init__(self, model, chance):
        self.model, self.chance, self.server = model, chance, Server()
        self.seen, self.now, self.glimpses = model.mailbox_state("", USER), 1e9, {}
        self.labels, self.changes, self.lessons, self.backup = dict.fromkeys(range(MESSAGES)), 0, 0, {}
        self.may_step, self.needs_glimpses = True, False
        self.writes_left, writing = None, model._database.writing

        @contextmanager
        def failing():
            with writing() as session:
                yield session
                if self.writes_left is not None:
                    if not self.writes_left:
                        raise StoreError("locked")
                    self.writes_left -= 1

        model._database.writing = failing

    def look(self, writes=None):
        self.now += self.chance.choice([1, 1, 1, -3600, 3600, -4e7, 4e7] if self.may_step else [1])
        self.writes_left = writes
        with suppress(StoreError):
            list(
                Comparison(self.server, self.seen, self.model, USER, self.now, glimpses=self.glimpses).steps()
            )
        self.writes_left = None

    def settle(self):
        """A look is killed after some of its commits, and a new process takes over."""
        if self.chance.random() < 0.5:
            self.look(writes=self.chance.randrange(3))
            if self.glimpses.keys() <= self.server.mail.keys() and not self.needs_glimpses:
                self.glimpses = {}
        self.look()
        self.needs_glimpses = False

    def expect(self, n, label):
        self.lessons += 1
        self.changes += self.labels[n] != label
        self.labels[n] = label

    def deliver(self, n):
        folder, tag = self.chance.choice([("INBOX", "ham"), ("Junk", "spam")])
        return self.server.put(folder, tagged(mail(n), tag))

    def move(self, n):
        if (old := self.server.place_of(n)) is None:
            old = self.deliver(n)
            self.look(writes=0)  # It arrives and is moved while the database is locked.
            self.needs_glimpses = True
        target = self.chance.choice([name for name in ROLES if name != old[0]])
        raw, how = self.server.mail[old], self.chance.choice(["move", "copy first", "delete first"])
        if how == "copy first" and target != "Junk":
            self.server.put(target, raw)
            self.settle()
            del self.server.mail[old]
        else:
            del self.server.mail[old]
            if how == "delete first" and not self.needs_glimpses:
                self.look()
                self.may_step = False
                self.look()
                self.may_step = True
            self.server.put(target, raw)
        if target in LABELS:
            self.expect(n, LABELS[target])

    def forget(self, n):
        if self.labels[n]:
            self.model.forget(mail(n), USER)
            self.expect(n, None)

    def back_up(self, _):
        if len(self.server.mail) == MESSAGES:
            self.backup = dict(self.server.mail)

    def restore(self, _):
        """The backup is used once, and is only a few moves old."""
        if self.backup:
            self.server.mail, self.backup = self.backup, {}

    def reset(self, _):
        self.server.renumber()
        self.backup = {}


@pytest.mark.parametrize("seed", range(12))
def test_each_move_is_learned_exactly_once(seed, monkeypatch):
    monkeypatch.setattr(comparison, "BATCH", 3)
    chance, tally = random.Random(seed), Tally()
    with Filter(":memory:", monitor=tally) as model:
        world = World(model, chance)
        world.look()
        for n in range(MESSAGES - 2):
            world.deliver(n)
        world.look()
        acts = [world.move] * 8 + [world.forget, world.back_up, world.back_up, world.restore, world.reset]
        for _ in range(40):
            act = chance.choice(acts)
            act(chance.randrange(MESSAGES))
            world.settle()
            assert {n: model.label_of(mail(n), USER) for n in world.labels} == world.labels, act
            assert tally.lessons.total() == world.lessons, act
            assert tally.lessons.total() - tally.lessons[Outcome.UNCHANGED] == world.changes, act
            if act in (world.restore, world.reset):
                world.now += 600
                world.may_step = False
                world.look()
                world.may_step = True
        assert model.verify() == []
