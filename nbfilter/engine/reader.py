"""From a message's bytes to what the model needs of it. It uses no database, so any process can do it."""

from nbfilter.config.settings import Config
from nbfilter.errors import InputError
from nbfilter.lessons import Reading
from nbfilter.message.identity import identity
from nbfilter.tokens.hashing import features_of
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.tokeniser import tokenise


class Reader:
    def __init__(self, config: Config) -> None:
        self._limits = config.reading

    def tokens(self, raw: bytes) -> Tokens:
        if not isinstance(raw, (bytes, bytearray, memoryview)):
            raise InputError(f"a message must be bytes, not {type(raw).__name__}")
        return tokenise(bytes(raw), self._limits)

    def skim(self, raw: bytes) -> Reading:
        """Enough to classify by: the identity, which takes a pass over every attachment, is left empty."""
        tokens = self.tokens(raw)
        return Reading(b"", features_of(tokens), tokens.sent_at)

    def read(self, raw: bytes) -> Reading:
        _, features, sent_at = self.skim(raw)
        return Reading(identity(bytes(raw)), features, sent_at)
