"""The tags that filters and gateways put in a Subject, From or To field. Never raises.

Only known words count as a tag, so a sender who imitates one hides nothing but those words.
"""

import re
from functools import cache

from nbfilter.message.fields import Field, field_text
from nbfilter.message.remembering import remembered

_TAGGED = frozenset((b"subject", b"from", b"to"))
_VERDICTS = (
    "spam spammy junk bulk graymail greymail phish phishing fraud virus malware infected suspicious suspect "
    "suspected unchecked unscanned disarmed blacklisted blocklisted quarantined spamverdacht pourriel "
    "indésirable спам 迷惑メール 垃圾邮件 垃圾郵件 스팸"
)
_FROM_OUTSIDE = (
    "ext extern external externe externer externa externo esterno esterna ekstern eksternt ulkoinen externí "
    "zewnętrzna zewnętrzny külső harici внешнее внешняя внешний 外部 外部メール 外部邮件 "
    "外部郵件 외부 외부메일"
)
_QUALIFIERS = (
    "possible possibly probable probably likely potential maybe definitely high low medium caution warning "
    "attention achtung vorsicht detected message mail email e-mail sender source score courriel "
    "correo mensaje nachricht absender verdacht wiadomość письмо почта отправитель"
)
_OPENING = r"(?:[\[{(<【][\[<]?[*+#=]*+|(?<![*+#=])[*+#=]{2,}+|(?<!\S)\*(?-i:(?=SPAM|EXTERNAL)))"
_CLOSING = r"(?:[*+#=]*+[\]})>】][\]>]?|[*+#=]++)"
_NUMBER = r"-?\d{1,3}+(?:[.,]\d{1,3}+)?"
_SCORE = rf"(?:(?:score|hits)[ :=]*+)?{_NUMBER}(?:\s?/\s?{_NUMBER})?%?"
# What a subject must hold to be worth a closer look: a part of each known ASCII word, or an escape.
_STEMS = re.compile(
    rb"spam|junk|bulk|ymail|phish|fraud|virus|malware|infected|susp|unchecked|unscanned|disarmed|cklisted"
    rb"|quarantined|pourriel|ext(?:ern|\b)|estern|ekstern|ulkoinen|harici|\\"
)
# rspamd 3.4 puts a backslash before each quote and backslash of a subject that it tags.
_ESCAPE = re.compile(r'\\(?=["\\])')
_NOT_A_BYTE = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")
# No honest subject is this long.
_LONGEST = 8192


def untagged(fields: list[Field]) -> list[Field]:
    """A filter adds a Subject to mail that has none, so an empty one is left out."""
    kept = []
    for field in fields:
        name, value = field
        if name not in _TAGGED:
            kept.append(field)
        elif name != b"subject":
            kept.append((name, untagged_addresses(value)))
        elif (subject := untagged_subject(value)).strip():
            kept.append((name, subject))
    return kept


@remembered(1024, longest=300)
def untagged_subject(value: bytes) -> bytes:
    """In UTF-8 if it had encoded words, since a filter that tags a subject may encode it afresh."""
    if value.isascii() and value.find(b"=?") < 0 and not _STEMS.search(value.lower()):
        return value
    if len(value) > _LONGEST and len(value := b" ".join(value.split())) > _LONGEST:
        return value
    text = _ESCAPE.sub("", field_text(value))
    if _words().search(text.lower()):
        text = _after_prefixes().sub(r"\1", _bracketed().sub(" ", text))
    return _NOT_A_BYTE.sub("\ufffd", text).encode("utf-8", "surrogateescape")


def untagged_addresses(value: bytes) -> bytes:
    """SpamAssassin's `rewrite_header` puts its tag in a comment, in front of From or To."""
    if value[:2] != b" (":
        return value
    tag, _, rest = value[2:].partition(b") ")
    return value if untagged_subject(b"(%b)" % tag).strip(b" ()") else b" " + rest


def _any_of(*lists: str) -> str:
    return f"(?:{'|'.join(sorted(' '.join(lists).split(), key=len, reverse=True))})"


# These take milliseconds to compile, and most mail does not need them.
@cache
def _words() -> re.Pattern[str]:
    return re.compile(_any_of(_VERDICTS, _FROM_OUTSIDE))


@cache
def _bracketed() -> re.Pattern[str]:
    """As `[SPAM]`, `{Spam?}`, `***Possible Spam (5.2)***`, `*****SPAM*****(5.2)` or `[EXTERNAL EMAIL]`."""
    word = _any_of(_VERDICTS, _FROM_OUTSIDE)
    extra = rf"(?:{_any_of(_QUALIFIERS)}|{_SCORE}|\({_SCORE}\))"
    gap = r"[\s:=,_?!-]"
    return re.compile(
        rf"{_OPENING}\s*+(?:{extra}{gap}++){{0,3}}"
        rf"{word}(?:(?:{gap}++|(?=\())(?:{word}|{extra})){{0,4}}[\s?!:]*+{_CLOSING}"
        rf"(?:\({_SCORE}\)|\s?[(\[](?=[^)\]]{{0,12}}[./=]){_SCORE}[)\]])?(?:\s?:)?",
        re.IGNORECASE,
    )


@cache
def _after_prefixes() -> re.Pattern[str]:
    """As `SPAM:`, which is a tag only where nothing but `Re:` or a list's name stands before it."""
    tag = (
        rf"(?:(?:suspected|{_any_of(_QUALIFIERS)})\s)?(?:spam|(?-i:EXT|BULK|JUNK)|extern(?:al|e)?)"
        rf"(?:[\s-](?:high|med|low|e-?mail))?(?:\s?\({_SCORE}\))?\??:"
    )
    return re.compile(
        rf"\A(\s*+(?:(?!{tag})(?:\w{{2,4}}:|\[[^\]]{{1,60}}\])\s*+){{0,8}})(?:{tag}\s*+)+", re.I
    )
