"""What the record keeps of a message, and of why it got its verdict. No message makes this raise.

Every verdict keeps what each part of the message weighed, which is cheap and gives nothing away. Words are
named only for `spam` and `unsure`, and only single ones that spoke for spam.
"""

import re
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from nbfilter.config.settings import Config
from nbfilter.engine.explaining import WHOLE, folder_terms
from nbfilter.engine.judging import Judgement
from nbfilter.features import GROUPS, HASH_BITS, Features, Group
from nbfilter.lessons import Reading
from nbfilter.message.addresses import mailboxes
from nbfilter.message.fields import field_text
from nbfilter.message.remembering import remembered
from nbfilter.message.tagging import header_end
from nbfilter.model.scorers import Scorer, Terms, Textbook
from nbfilter.origin import key
from nbfilter.screening import CALLED_SPAM, PASSED_BY
from nbfilter.store.verdicts import PART_NAMES, PARTS, storable
from nbfilter.tokens.header import MESSAGE_ID
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSURE, Grounds, Verdict

MOST_WORDS = 5
# RFC 5321 section 4.5.3.1.3 allows an address no more, and a Message-ID is shaped like one.
_LONGEST_TEXT = 256
_LONGEST_WORD = 40
# A reason that gave less would be shown as 0.0.
_LEAST_SHOWN = 0.05
# The largest number of half precision.
_MOST_PART = 65504.0
_FIELDS = re.compile(rb"\n(from|message-id|subject)[ \t]*+:(.*+(?:\n[ \t].*+){0,20})", re.IGNORECASE)
_PART_NAMES = tuple(PART_NAMES[group] for group in Group)
_UPSTREAM = {CALLED_SPAM: SPAM, PASSED_BY: HAM}
_AFTER_THE_WORDS = np.uint32(Group.HEADER << HASH_BITS)


# A place, a text and a weight, as in an explanation.
_Clue = tuple[str, str, float]


class Weighing(NamedTuple):
    """`parts` is as the record has it. `words` are those that spoke most for spam, if any are to be named."""

    parts: bytes
    reasons: list[_Clue]
    words: list[_Clue]


def weighing(scorer: Scorer, judgement: Judgement, reading: Reading, config: Config) -> Weighing:
    """Of spam against the rest, or of the folder that was chosen. The caller holds the replica's lock."""
    spam, label, features = judgement.spam, judgement.verdict.label, reading.features
    terms: Terms | None = None
    shifts, unit, is_named = spam.shifts, spam.odds.unit, label in (SPAM, UNSURE)
    if label not in RESERVED and (found := folder_terms(scorer, judgement)):
        _, _, terms, shifts = found
    elif isinstance(scorer, Textbook):
        terms = spam.terms(scorer)
    if terms:
        sums = np.bincount(features[terms.places] >> HASH_BITS, terms.weights, GROUPS)
        parts, shifts = sums.clip(-_MOST_PART, _MOST_PART).tolist(), [*terms.others, *shifts]
    else:
        parts = [unit * part or 0.0 for part in spam.weighed.parts(spam.number)]
    words = []
    if is_named:
        weights: NDArray[Any] = (
            np.bincount(terms.places, terms.weights, len(features))
            if terms
            else unit * spam.weighed.terms(spam.number)
        )
        words = _strongest_words(reading, weights, spam.weighed.vector.edges[spam.number], config)
    reasons = [(WHOLE, reason, round(by, 2)) for reason, by in shifts if abs(by) >= _LEAST_SHOWN]
    return Weighing(PARTS.pack(*parts), reasons, words)


def grounded(verdict: Verdict, reading: Reading, weighed: Weighing, config: Config) -> Verdict:
    """A list or a plugin may have changed the label since it was weighed."""
    clues = weighed.words + weighed.reasons if verdict.label in (SPAM, UNSURE) else weighed.reasons
    fields = _fields(reading.header)
    message_id = _message_id(fields)
    text, content = _digests(reading.features, reading.origin.sender, reading.sent_at)
    grounds = Grounds(
        key(message_id) or text,
        content,
        *_texts(fields, message_id, config),
        weighed.parts,
        msgspec.json.encode(clues).decode() if clues else "",
        _UPSTREAM.get(reading.screening.verdict, ""),
        reading.screening.score if reading.screening.verdict else 0.0,
    )
    return Verdict(*verdict[:4], grounds)


def from_the_header(verdict: Verdict, raw: bytes, config: Config) -> Verdict:
    """For a message that could not be scored."""
    fields = _fields(raw[: header_end(raw)])
    message_id = _message_id(fields)
    return verdict._replace(grounds=Grounds(key(message_id), 0, *_texts(fields, message_id, config)))


def keys_of(reading: Reading) -> tuple[tuple[int, ...], int]:
    """The keys that its verdict may be under, and its content's. A server may add a Message-ID later."""
    text, content = _digests(reading.features, reading.origin.sender, reading.sent_at)
    named = key(_message_id(_fields(reading.header))) or reading.origin.message
    return (named, text), content


def _digests(features: Features, sender: int, sent_at: int) -> tuple[int, int]:
    """Of the words of the body and subject, which delivery leaves alone: without the date, and with it."""
    text = xxh3_64_intdigest(features[: features.searchsorted(_AFTER_THE_WORDS)].data, sender) >> 1
    return text, text ^ sent_at


def _fields(header: bytes) -> dict[bytes, bytes]:
    return {name.lower(): value for name, value in reversed(_FIELDS.findall(b"\n" + header))}


def _message_id(fields: dict[bytes, bytes]) -> bytes:
    value = fields.get(b"message-id", b"")
    if found := MESSAGE_ID.search(value):
        return found[0]
    return b"<%b>" % bare if (bare := value.strip(b" \t\r\n<>")) else b""


def _texts(fields: dict[bytes, bytes], message_id: bytes, config: Config) -> tuple[str, str, str]:
    subject = ""
    if config.storage.subjects:
        subject = storable(" ".join(field_text(fields.get(b"subject", b"")).split())[:_LONGEST_TEXT])
    return _sender(fields.get(b"from", b"")), _text(message_id), subject


@remembered(4096, longest=300)
def _sender(value: bytes) -> str:
    found = mailboxes(value)
    return _text(found[0].address).lower() if found else ""


def _text(written: bytes) -> str:
    return storable(written[:_LONGEST_TEXT].decode(errors="replace"))


def _strongest_words(
    reading: Reading, weights: NDArray[Any], edges: list[int], config: Config
) -> list[_Clue]:
    """`weights` are overwritten. The features are chosen first, so that only those few need be spelled."""
    # Only the body, the structure, the sender and perhaps the subject have single words to name.
    weights = weights[: edges[Group.SENDER + 1]]
    weights[edges[Group.HEADER if config.storage.subjects else Group.SUBJECT] : edges[Group.HEADER + 1]] = 0
    best: dict[int, float] = {}
    while len(best) < min(MOST_WORDS, len(weights)) and (weight := weights.item(at := weights.argmax())) > 0:
        best[int(at)], weights[at] = weight, 0
    if not (best and reading.words):
        return []
    features = reading.features.take(list(best))
    found = zip(features.tolist(), reading.words.spellings(features), best.values(), strict=True)
    # A pair of words in the subject is of the same group, and has no spelling.
    return [
        (
            _PART_NAMES[feature >> HASH_BITS],
            _text(word[:_LONGEST_WORD].replace(b"\t", b" ")),
            round(weight, 3),
        )
        for feature, word, weight in found
        if word
    ]
