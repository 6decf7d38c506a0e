"""What the record keeps of a message, and of why it got its verdict. No message makes this raise.

Every verdict keeps what each part of the message weighed, which is cheap and gives nothing away. Words are
named only for `spam` and `unsure`, and only single ones that spoke for spam.
"""

import json
import re
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from nbfilter.config.settings import Config
from nbfilter.engine.explaining import WHOLE, folder_terms
from nbfilter.engine.judging import Judgement
from nbfilter.explanation import Clue
from nbfilter.features import GROUPS, HASH_BITS, Features, Group, group_edges
from nbfilter.lessons import Reading
from nbfilter.message.addresses import mailboxes
from nbfilter.message.fields import field_text
from nbfilter.message.remembering import remembered
from nbfilter.message.tagging import header_end
from nbfilter.model.scorers import Scorer, Terms, Textbook
from nbfilter.origin import key
from nbfilter.screening import CALLED_SPAM, PASSED_BY
from nbfilter.store.verdicts import PART_NAMES, PARTS, storable
from nbfilter.tokens.hashing import hashed
from nbfilter.tokens.header import MESSAGE_ID
from nbfilter.tokens.runs import Tokens
from nbfilter.tokens.words import words
from nbfilter.verdict import HAM, RESERVED, SPAM, UNSURE, Grounds, Verdict

MOST_WORDS = 5
# RFC 5321 section 4.5.3.1.3 allows an address no more, and a Message-ID is shaped like one.
_LONGEST_TEXT = 256
_LONGEST_WORD = 40
# A reason that gave less would be shown as 0.0.
_LEAST_SHOWN = 0.05
_FIELDS = re.compile(rb"\n(from|message-id|subject)[ \t]*+:(.*+(?:\n[ \t].*+){0,20})", re.IGNORECASE)
# The other groups hold phrases, recipients, or the subject as a whole.
_NAMED = frozenset((Group.WORD, Group.SENDER, Group.STRUCTURE))
_UPSTREAM = {CALLED_SPAM: SPAM, PASSED_BY: HAM}
_AFTER_THE_WORDS = np.uint32(Group.HEADER << HASH_BITS)


class Weighing(NamedTuple):
    """`parts` is as the record has it. `weights`, if words are to be named, are of `places` or of all."""

    parts: bytes
    reasons: list[Clue]
    places: np.ndarray | None
    weights: np.ndarray | None


def weighing(scorer: Scorer, judgement: Judgement, features: Features) -> Weighing:
    """Of spam against the rest, or of the folder that was chosen. The caller holds the replica's lock."""
    spam, terms, is_named = judgement.spam, None, judgement.verdict.label in (SPAM, UNSURE)
    if judgement.verdict.label not in RESERVED and (found := folder_terms(scorer, judgement)):
        _, _, terms, shifts = found
    else:
        shifts = spam.shifts
        if isinstance(scorer, Textbook):
            terms = scorer.spam_terms(spam.model, spam.vector, spam.own_ham)
    if terms:
        return _weighing_of(terms, shifts, features, is_named)
    weights, unit, sums = spam.evidence.terms, spam.model.unit(), [0.0] * GROUPS
    groups, starts, start = [], [], 0
    for group, size in enumerate(spam.vector.sizes.tolist()):
        if size:
            groups.append(group)
            starts.append(start)
            start += size
    for group, total in zip(groups, np.add.reduceat(weights, starts).tolist(), strict=True):
        sums[group] = unit * total
    return Weighing(PARTS.pack(*sums), _reasons(shifts), None, unit * weights if is_named else None)


def grounded(verdict: Verdict, reading: Reading, weighed: Weighing, config: Config) -> Verdict:
    clues = weighed.reasons
    if verdict.label in (SPAM, UNSURE) and weighed.weights is not None:
        clues = _strongest_words(reading, weighed.places, weighed.weights, config.storage.subjects) + clues
    fields = _fields(reading.header)
    message_id = _message_id(fields)
    text, content = _digests(reading.features, reading.origin.sender, reading.sent_at)
    grounds = Grounds(
        key(message_id) or text,
        content,
        *_texts(fields, message_id, config),
        weighed.parts,
        json.dumps(clues, separators=(",", ":")) if clues else "",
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


def _reasons(shifts: list[tuple[str, float]]) -> list[Clue]:
    return [Clue(WHOLE, reason, round(by, 2)) for reason, by in shifts if abs(by) >= _LEAST_SHOWN]


def _weighing_of(
    terms: Terms, shifts: list[tuple[str, float]], features: Features, is_named: bool
) -> Weighing:
    sums = np.bincount(features[terms.places] >> HASH_BITS, terms.weights, GROUPS)
    most = np.finfo(np.float16).max
    parts = PARTS.pack(*sums.clip(-most, most).tolist())
    return Weighing(
        parts, _reasons([*terms.others, *shifts]), terms.places, terms.weights if is_named else None
    )


def _strongest_words(
    reading: Reading, places: np.ndarray | None, weights: np.ndarray, subjects: bool
) -> list[Clue]:
    """The features are chosen first, so that only those few need be looked for among the words."""
    features = reading.features
    if places is not None:
        weights = np.bincount(places, weights, len(features))
    groups, edges = _NAMED | {Group.SUBJECT} if subjects else _NAMED, group_edges(features).tolist()
    nameable = np.concatenate([np.arange(edges[group], edges[group + 1]) for group in groups])
    best = nameable[np.argpartition(-weights[nameable], min(MOST_WORDS, len(nameable)) - 1)[:MOST_WORDS]]
    prose, terms = ([run for run in runs if run[0] in groups] for runs in reading.runs or ((), ()))
    spelled = words(b" ".join([text for _, _, text in prose]))
    spelled += filter(None, b" ".join([text for _, _, text in terms]).split(b" "))
    if not spelled:
        return []
    singles, clues = hashed(Tokens(prose, terms, b"", 0))[: len(spelled)], []
    for weight, feature in sorted(zip(weights[best].tolist(), features[best].tolist(), strict=True))[::-1]:
        # A pair of words in the subject is of the same group, and is not among the singles.
        if weight > 0 and singles[number := (singles == feature).argmax()] == feature:
            word = _text(spelled[number][:_LONGEST_WORD].replace(b"\t", b" "))
            clues.append(Clue(PART_NAMES[Group(feature >> HASH_BITS)], word, round(weight, 3)))
    return clues
