"""Text in any script to words that do not depend on letter case, width or disguise. Never raises."""

import re
import string
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from operator import add

from nbfilter.message.budget import Budget
from nbfilter.message.remembering import remembered
from nbfilter.tokens.disguises import (
    NO_SIGNS,
    Plan,
    Signs,
    may_be_disguised,
    normalised,
    plan_for,
    signs_of,
    undisguised,
    unenclosed,
)

_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789$'"
TO_WORDS = bytes(c if c in _KEPT or c > 127 else 32 for c in bytes(range(256)).lower())
# In text whose foreign characters are question marks, since a search for one byte is several times faster.
_FROM_FOREIGN_LETTER = re.compile(rb"\?[0-9A-Za-z?]*+")
_FOREIGN_WORD = re.compile(r"((?<![0-9A-Za-z])[0-9A-Za-z]*+[^\x00-\x7f][^\x00-/:-@\[-`{-\x7f]*+)")
# Where under one character in this many is foreign, it is faster to find those and then step back.
_SPARSE = 8
_ALPHANUMERIC = string.ascii_letters + string.digits
# Thai, Lao, Myanmar, Khmer, kana, Han, Hangul, and bytes of an undeclared charset.
# A run starts with a letter, so that a stray mark makes none.
# It is compiled on first use, since that takes milliseconds.
_UNSPACED = (
    "((?=\\w)[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+"
    "|[\udc80-\udcff]{4,})"
)
# One character can stand for a phrase of eighteen. A word that would grow more than this stays as it is.
_MOST_UNFOLDING = 3
_INVISIBLE = "\u034f\u115f\u1160\u3164\uffa0" + "".join(map(chr, range(0xFE00, 0xFE10)))
# What `_fold_character` may change. Devanagari is passed over, though its vowels count as marks.
_UNUSUAL = re.compile(f"([^\\w\u0900-\u0903\u093a-\u094f]|[_{_INVISIBLE}])")
# A different word costs so many steps, and one more for each letter. A step is at most about 2 microseconds.
_STEPS_PER_WORD = 5
# For all of a body: some 7,000 different Russian words, or 60,000 Chinese characters.
BODY_STEPS = 90_000
# For all header fields, or all file names. Each has its own, so that neither can use up the body's.
LABEL_STEPS = 15_000
# After this override, letters are shown in the opposite order (UAX 9, section 2.2).
_RIGHT_TO_LEFT = "\u202e"
_BACKWARDS = re.compile(f"{_RIGHT_TO_LEFT}([ -~]++)")
# A hair space leaves no gap that a reader sees, and a keycap makes emoji of digits only.
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])(?:\u200a++(?=[^\W\d])|\ufe0f?\u20e3)")


def fold(text: str, budget: Budget | None = None) -> bytes:
    """The text in lower-case UTF-8, with disguises undone and unspaced scripts cut into pairs.

    Texts may share a budget, and by default each has a label's. A word past it only loses its letter case.
    """
    # In most HTML the no-break space is all that is not ASCII.
    if not text.isascii() and not (text := text.replace("\xa0", " ")).isascii():
        if _RIGHT_TO_LEFT in text:
            text = _BACKWARDS.sub(lambda found: f"\u200b{found[1][::-1]}", text)
        pieces = _split(text)
        found = pieces[1::2]
        affords = (budget or Budget(LABEL_STEPS)).affords
        read = {word: _read(word) for word in dict.fromkeys(found) if affords(_STEPS_PER_WORD + len(word))}
        if may_be_disguised({signs for _, signs in read.values()}):
            counts = Counter([read[word][1] for word in found if word in read])
            plan = plan_for(counts, is_mostly_ascii=2 * sum(map(len, found)) < len(text))
            touched = set(filter(plan.touches, counts))
            read |= {word: _read(word, plan) for word, (_, signs) in read.items() if signs in touched}
        pieces[1::2] = [read[word][0] if word in read else word.casefold() for word in found]
        text = "".join(pieces)
    return text.encode("utf-8", "surrogatepass").lower()


def words(folded: bytes) -> list[bytes]:
    return folded.translate(TO_WORDS).split()


def _split(text: str) -> list[str]:
    """The words that are not all ASCII are at the odd places."""
    marked = text.replace("?", " ").encode("ascii", "replace")
    if _SPARSE * marked.count(b"?") > len(text):
        return _FOREIGN_WORD.split(text)
    pieces: list[str] = []
    done = 0
    for found in _FROM_FOREIGN_LETTER.finditer(marked):
        gap = text[done : found.start()].rstrip(_ALPHANUMERIC)
        pieces += gap, text[done + len(gap) : (done := found.end())]
    return [*pieces, text[done:]]


@remembered(1 << 15, longest=40)
def _read(word: str, plan: Plan | None = None) -> tuple[str, Signs]:
    """With no plan, the word as if it were honest, and the signs that say whether it is."""
    normal = normalised(word if word.isalpha() else unenclosed(_BETWEEN_LETTERS.sub("", word)), "NFKC")
    if len(normal) > _MOST_UNFOLDING * len(word):
        normal = word
    if len(pieces := _UNUSUAL.split(normal)) > 1:
        pieces[1::2] = map(_fold_character, pieces[1::2])
        normal = "".join(pieces)
    elif not plan and not _unspaced().search(normal):
        return normal.casefold(), signs_of(normal)
    # Runs of unspaced scripts are at the odd places.
    runs = _unspaced().split(normal)
    signs = NO_SIGNS
    for at in range(0, len(runs), 2):
        if plan:
            runs[at] = " ".join([undisguised(piece, plan) for piece in runs[at].split(" ")])
        elif not runs[at].isascii():
            for piece in runs[at].split():
                signs = signs | signs_of(piece) if signs else signs_of(piece)
    if len(runs) > 1:
        runs[1::2] = map(_in_pairs, runs[1::2])
    return "".join(runs).casefold(), signs


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(_UNSPACED)


def _in_pairs(run: str) -> str:
    return f" {' '.join(map(add, run, run[1:])) or run} "


@lru_cache(maxsize=1 << 14)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or character in _INVISIBLE:
        return ""
    if character == "\u2019":
        return "'"
    if category[0] in "LNM" or category == "Cs" or character.isascii():
        return character
    return f" {character} " if category in ("So", "Sc") else " "
