"""All that a plugin imports, and the hooks that it may implement. A hook may leave out arguments."""

from collections.abc import Iterable
from typing import Protocol

import pluggy

from nbfilter.config.section import Section
from nbfilter.hooks.message import Message
from nbfilter.lessons import Receipt
from nbfilter.message.senders import Sender, spelled
from nbfilter.verdict import Verdict

__all__ = ["Message", "Notes", "Receipt", "Section", "Sender", "Verdict", "hook", "spelled"]

hook = pluggy.HookimplMarker("nbfilter")
_spec = pluggy.HookspecMarker("nbfilter")


class Notes(Protocol):
    """What one plugin keeps for one user, shared between processes and erased with the user."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str = "") -> None:
        """Only in `on_sent`."""


class Hooks(Protocol):
    """`user` is None for a copy that several people share, and when no user was named."""

    @_spec(firstresult=True)
    def features(self, message: Message, raw: bytes) -> Iterable[str] | None:
        """Terms for the model to weigh."""

    @_spec(firstresult=True)
    def user_features(self, message: Message, user: str | None, notes: Notes) -> Iterable[str] | None:
        """Terms that depend on whose mail it is. A shared copy has none."""

    @_spec(firstresult=True)
    def adjust(self, message: Message, verdict: Verdict, user: str | None, sender: Sender) -> str | None:
        """The label to give instead: `unsure`, or a class in `verdict.posteriors`."""

    @_spec(firstresult=True)
    def map_user(self, address: str) -> str | None:
        """The address that this one stands for."""

    @_spec
    def on_verdict(self, message: Message, verdict: Verdict, user: str | None) -> None:
        """A message has its final verdict."""

    @_spec
    def on_learned(self, message: Message | None, receipt: Receipt, user: str | None) -> None:
        """A lesson has changed the ledger. There is no message after an `undo`."""

    @_spec
    def on_sent(self, message: Message, user: str | None, notes: Notes) -> None:
        """The watcher has found mail in a Sent folder."""
