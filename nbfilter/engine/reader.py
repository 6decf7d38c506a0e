"""From a message's bytes to what the model needs of it. It uses no database, so any process can do it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from nbfilter.config.settings import Config
from nbfilter.dates import sent_at
from nbfilter.engine.input_checks import checked_bytes
from nbfilter.engine.originals import as_sent, as_taught, identities_of
from nbfilter.engine.screening import screening_of
from nbfilter.engine.users import user_of
from nbfilter.features import Group
from nbfilter.lessons import Reading
from nbfilter.message.enclosures import forward_in
from nbfilter.message.fields import split_fields
from nbfilter.message.tagging import header_end, stamped
from nbfilter.tokens.hashing import hash_many
from nbfilter.tokens.origins import contacts_in
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.tokeniser import tokenise, tokenise_many
from nbfilter.tokens.words import words
from nbfilter.verdict import SPAM

if TYPE_CHECKING:
    from nbfilter.engine.plugin_calls import PluginCalls

# Room for a few sentences, a signature and a firm's disclaimer. A longer note is a letter in its own right.
_MOST_NOTE_WORDS = 200
# This much mail goes through each stage together, which keeps that stage in the processor's caches.
_STAGE_BYTES = 200_000

_Item = TypeVar("_Item")


def in_stages(mail: Iterable[_Item], size: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """As many at a time as are best read together."""
    stage, held = [], 0
    for item in mail:
        stage.append(item)
        if (held := held + size(item)) >= _STAGE_BYTES:
            yield stage
            stage, held = [], 0
    if stage:
        yield stage


class Reader:
    """A plugin that cannot be loaded is a ConfigError or, unless `strict`, is left out."""

    def __init__(self, config: Config, strict: bool = True) -> None:
        self._limits = config.reading
        self._upstream = config.upstream
        self._authserv_id = config.upstream.authserv_id.lower().encode()
        self.plugins: PluginCalls | None = None
        if config.plugins.enabled:
            from nbfilter.engine import plugin_calls

            self.plugins = plugin_calls.PluginCalls(config, strict)

    def user(self, address: str) -> str:
        return self.plugins.user(address) if self.plugins else user_of(address)

    def tokens(self, raw: bytes) -> Tokens:
        """As the message is scored."""
        raw = checked_bytes(raw)
        return self._tokens([raw], [as_sent(raw)])[0]

    def read_many_for_scoring(self, raws: Sequence[bytes]) -> list[Reading]:
        """Enough to classify by: the identity, which takes a pass over every attachment, is left empty."""
        files = list(map(checked_bytes, raws))
        return self.from_tokens(self._tokens(files, list(map(as_sent, files))))

    def read_many(self, raws: Sequence[bytes]) -> list[Reading]:
        return self._identified(list(map(checked_bytes, raws)), with_reports=True)

    def contacts(self, raw: bytes) -> set[int]:
        """Those whom a message that a user sent makes known."""
        return contacts_in(split_fields(raw[: header_end(raw)])[0])

    def read_for_scoring(self, raw: bytes) -> Reading:
        return self.read_many_for_scoring([raw])[0]

    def from_tokens(self, found: list[Tokens]) -> list[Reading]:
        """What `read_many_for_scoring` gives, for a caller that has the `tokens` already."""
        return [
            Reading(
                b"",
                features,
                tokens.date,
                tokens.header,
                tokens.origin,
                own_text=tokens.own_text,
                screening=tokens.screening,
                words=in_order,
            )
            for tokens, (features, in_order) in zip(found, hash_many(found), strict=True)
        ]

    def read(self, raw: bytes) -> Reading:
        return self.read_many([raw])[0]

    def _tokens(self, files: list[bytes], messages: list[bytes], is_stored: bool = False) -> list[Tokens]:
        found = tokenise_many(messages, self._limits, self._authserv_id, is_stored)
        if self._upstream.filter:
            found = [
                tokens._replace(screening=screening_of(raw, sent, self._upstream))
                for tokens, raw, sent in zip(found, files, messages, strict=True)
            ]
        if self.plugins:
            for tokens, sent in zip(found, messages, strict=True):
                tokens.terms.extend(self.plugins.runs(sent))
        return found

    def _identified(self, files: list[bytes], with_reports: bool) -> list[Reading]:
        messages = list(map(as_sent, files))
        found = self._tokens(files, list(map(as_taught, messages)), True)
        identities = list(map(identities_of, files, messages))
        stages = zip(files, messages, found, hash_many(found), identities, strict=True)
        return [
            Reading(
                own,
                features,
                sent_at(tokens.date),
                tokens.header,
                tokens.origin,
                of_file,
                self._reported(sent) if with_reports and tokens.may_enclose else None,
                tokens.own_text,
                stamped(raw)[0] == SPAM,
                tokens.screening,
            )
            for raw, sent, tokens, (features, _), (own, of_file) in stages
        ]

    def _reported(self, sent: bytes) -> Reading | None:
        forward = forward_in(sent)
        if forward is None:
            return None
        note = tokenise(forward.note, self._limits).prose
        if sum(len(words(text)) for group, _, text in note if group == Group.WORD) > _MOST_NOTE_WORDS:
            return None
        return self._identified([forward.attached], with_reports=False)[0]
