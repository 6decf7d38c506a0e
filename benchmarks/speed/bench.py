"""What a trial starts from: mail, a folder and nbfilter. A daemon in trouble is an NBFilterError."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from benchmarks import streams
from benchmarks.daemon import serving
from benchmarks.speed import programs
from benchmarks.speed.programs import NBFILTER, Command, Service
from benchmarks.speed.scripts import TOKEN
from benchmarks.streams import Message
from nbfilter.errors import NBFilterError


@dataclass
class Bench:
    """`large_model` is where the 100,000-message model is kept, and `cache` outlasts the trial."""

    corpora: Path
    root: Path
    scale: float
    peers: bool
    large_model: Path
    cache: Path
    corpus: str = "spamassassin"

    def ages(self) -> dict[str, "Bench"]:
        """The same on older mail and on modern mail."""
        return {"older": self, "modern": replace(self, corpus="nvdimm")}

    def size(self, usual: int) -> int:
        return math.ceil(usual * self.scale)

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.root))

    @cached_property
    def stream(self) -> list[Message]:
        """Below scale 1, an even sample of it."""
        whole = streams.load(self.corpora / self.corpus)
        wanted = min(len(whole), max(self.size(len(whole)), 40))
        return [whole[number * len(whole) // wanted] for number in range(wanted)]

    @property
    def taught(self) -> list[Message]:
        return self.stream[::2]

    @property
    def unseen(self) -> list[bytes]:
        return [raw for _, raw in self.stream[1::2]]

    def mail_of(self, names: Iterable[str]) -> list[Message]:
        """The different messages of those streams that are there."""
        present = [self.corpora / name for name in names if (self.corpora / name / "index").is_file()]
        mail = {each.raw: each for folder in present for each in streams.load(folder) if each.raw.strip()}
        return list(mail.values())

    def maildir(self, mail: Iterable[bytes]) -> Path:
        path = self.folder()
        for part in ("tmp", "new", "cur"):
            (path / part).mkdir()
        for number, raw in enumerate(mail):
            (path / "cur" / f"{number:010}.benchmark:2,S").write_bytes(raw)
        return path

    def by_class(self, mail: Sequence[Message]) -> dict[str, Path]:
        """A Maildir for each."""
        labels = sorted({label for label, _ in mail})
        return {name: self.maildir(raw for label, raw in mail if label == name) for name in labels}

    def trained(self, mail: Sequence[Message]) -> Path:
        database = self.folder() / "model.db"
        for label, path in self.by_class(mail).items():
            programs.timed([*self.command(database), "learn", label, path])
        return database

    def command(self, database: Path) -> Command:
        """The empty config keeps the machine's own out."""
        (self.root / "empty.toml").touch()
        return [NBFILTER, "--config", self.root / "empty.toml", "--db", database]

    @contextmanager
    def daemon(self, database: Path, protocol: str, settings: str = "") -> Iterator[Service]:
        """One listener, with a sink behind it if it relays. `settings` ends the config."""
        config = self.folder() / "config.toml"
        text = f'database = "{database}"\n[[listen]]\nprotocol = "{protocol}"\naddress = "127.0.0.1:0"\n'
        with ExitStack() as stack:
            if protocol in ("smtp", "lmtp"):
                sink = stack.enter_context(programs.sink(*(["-L"] if protocol == "lmtp" else [])))
                text += f'next_hop = "{protocol}://127.0.0.1:{sink.port}"\n'
            elif protocol == "http":
                text += f'token = "{TOKEN}"\n'
            config.write_text(text + settings)
            daemon = stack.enter_context(serving(config))
            yield Service(daemon.port(), daemon.pid)
            # Mail that is passed on unscored would flatter the figures.
            if fault := re.search(r"^.*(?: ERROR |unscored).*", daemon.output(), re.M):
                raise NBFilterError(f"the daemon logged: {fault[0]}")


def numbered(mail: Iterable[bytes]) -> Iterator[bytes]:
    """Each is made a different message by a field of its own."""
    for number, raw in enumerate(mail):
        yield b"Message-ID: <%d@example.net>\n%b" % (number, re.sub(rb"\AFrom .*\n", b"", raw))
