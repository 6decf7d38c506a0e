"""The engine's side of the plugins. It is imported only when one is enabled.

Nothing here may be called while the replica's lock or a transaction is held: a plugin can take its whole
deadline, and can read its notes.
"""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np

from nbfilter.config.settings import Config
from nbfilter.engine.users import user_of
from nbfilter.features import Group, distinct
from nbfilter.hooks.host import Host
from nbfilter.lessons import Outcome, Reading, Receipt
from nbfilter.message.senders import Sender
from nbfilter.message.tagging import header_end, strip
from nbfilter.model.users import UserModel
from nbfilter.store.database import Database
from nbfilter.store.notes import Notebook
from nbfilter.tokens.hashing import features_of
from nbfilter.tokens.runs import Run, Tokens, one_term
from nbfilter.verdict import HAM, SPAM, Verdict

_HEADER_BYTES = 64 * 1024


class PluginCalls:
    def __init__(self, config: Config, strict: bool = True) -> None:
        self._host = Host(config.plugins, strict)
        self._config = config
        self.faults = self._host.faults

    @staticmethod
    def header(raw: bytes) -> bytes:
        """Without our own fields, so that a message looks the same when scored and when learned."""
        start = raw[:_HEADER_BYTES].removeprefix(b"\xef\xbb\xbf")
        return strip(start[: header_end(start)])

    def user(self, address: str) -> str:
        return self._host.user(user_of(address), user_of)

    def runs(self, raw: bytes) -> list[Run]:
        return _runs(self._host.terms("features", self.header(raw), raw=raw))

    def user_runs(self, header: bytes, owner: str | None, database: Database) -> list[Run]:
        if owner is None:
            return []
        return _runs(
            self._host.terms("user_features", header, partial(Notebook, database, owner), user=owner or None)
        )

    def personalised(self, reading: Reading, owner: str | None, database: Database) -> Reading:
        if not (runs := self.user_runs(self.header(reading.header), owner, database)):
            return reading
        added = features_of(Tokens([(Group.WORD, b"body", b"")], runs, b"", 0))
        return reading._replace(features=distinct(np.concatenate((reading.features, added))))

    @staticmethod
    def choices(verdict: Verdict, user_model: UserModel | None) -> dict[str, str | None]:
        """The classes that this copy may show, with their mailboxes. Unlike the rest, it needs the lock."""
        own = user_model.folders.classes if user_model else ()
        known = {each.name: each.folder for each in own if each.active and each.name in verdict.posteriors}
        return {HAM: None, SPAM: None, **known}

    def concluded(
        self,
        header: bytes,
        verdict: Verdict,
        owner: str | None,
        choices: dict[str, str | None],
        tell: bool = True,
    ) -> Verdict:
        sender, header = Sender(header, owner, self._config), self.header(header)
        verdict = self._host.adjusted(header, verdict, owner or None, sender, choices)
        if tell:
            self._host.tell("on_verdict", header=header, verdict=verdict, user=owner or None)
        return verdict

    def learned(self, header: bytes | None, receipt: Receipt, owner: str) -> None:
        if receipt.outcome != Outcome.UNCHANGED:
            self._host.tell(
                "on_learned", header=header and self.header(header), receipt=receipt, user=owner or None
            )

    def sent(self, headers: Iterable[bytes], owner: str, database: Database) -> None:
        """It raises a StoreError if the notes cannot be saved, so that the caller can try again."""
        opened: list[Notebook] = []

        @cache
        def notebook(plugin: str) -> Notebook:
            opened.append(Notebook(database, owner, plugin, writable=True))
            return opened[-1]

        for header in headers:
            self._host.tell("on_sent", notebook, header=header, user=owner or None)
        for each in opened:
            each.save()


def _runs(answers: Iterable[tuple[str, list[str]]]) -> list[Run]:
    """The plugin's name is the place, so two plugins never share a feature."""
    spelled = [
        (name, b" ".join(one_term(term.encode("utf-8", "replace")) for term in terms))
        for name, terms in answers
    ]
    return [(Group.PLUGIN, name.encode(), text) for name, text in spelled if text.strip()]
