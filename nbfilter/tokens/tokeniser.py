"""Messages to their tokens. No message makes it raise."""

from collections.abc import Sequence

from nbfilter.config.model import ReadingLimits
from nbfilter.features import Group
from nbfilter.message.budget import Budget
from nbfilter.message.mime import MESSAGES, Attachment, Content, read_content
from nbfilter.origin import Origin
from nbfilter.tokens.body import Body, passes_on_other_mail, read_bodies
from nbfilter.tokens.header import Header, read_header
from nbfilter.tokens.hops import public_networks
from nbfilter.tokens.links import link_runs
from nbfilter.tokens.origins import origin_of
from nbfilter.tokens.runs import Run, Tokens, one_term
from nbfilter.tokens.words import LABEL_STEPS, fold

# Raised whenever the same message would give other features.
VERSION = 2
# For each group that has ever changed, the latest version that changed it.
CHANGED_IN: dict[Group, int] = {}

_OUR_FIELD = b"x-nbfilter-class"
_MESSAGES = frozenset(MESSAGES)


def tokenise(raw: bytes, limits: ReadingLimits, authserv_id: bytes = b"", is_stored: bool = True) -> Tokens:
    return tokenise_many([raw], limits, authserv_id, is_stored)[0]


def tokenise_many(
    raws: Sequence[bytes], limits: ReadingLimits, authserv_id: bytes = b"", is_stored: bool = True
) -> list[Tokens]:
    """One stage at a time is quicker than one message at a time."""
    contents = [read_content(raw, limits) for raw in raws]
    headers = [read_header(each.names, each.values, _later_hops(each, is_stored)) for each in contents]
    origins = [origin_of(header, authserv_id) for header in headers]
    bodies = read_bodies(contents)
    links = [link_runs(body.text, body.pages) for body in bodies]
    return list(map(_tokens, contents, headers, origins, bodies, links))


def _later_hops(content: Content, is_stored: bool) -> int:
    """How many Received lines stand above our own field.

    Unless the mail `is_stored`, a field of ours that stands below a hop from outside is the sender's.
    """
    if _OUR_FIELD not in content.first:
        return 0
    hops = [value for name, value in content.fields[: content.names.index(_OUR_FIELD)] if name == b"received"]
    return len(hops) if is_stored or not public_networks(hops) else 0


def _tokens(
    content: Content,
    header: Header,
    sender: tuple[Origin, list[Run]],
    body: Body,
    links: tuple[list[Run], list[Run]],
) -> Tokens:
    (origin, name_terms), (link_prose, link_terms) = sender, links
    media_types, attachments = content.media_types, content.attachments
    prose = [*header.prose, (Group.WORD, b"body", body.text), *link_prose]
    terms = [*header.terms, *link_terms, *name_terms, (Group.STRUCTURE, b"part", b" ".join(media_types))]
    if content.flaws or body.flaws:
        terms.append((Group.STRUCTURE, b"flaw", b" ".join(sorted(content.flaws | body.flaws))))
    if attachments:
        _add_attachments(attachments, prose, terms)
    own_text = b"" if passes_on_other_mail(header.named, media_types) else body.text
    date = content.first.get(b"date", 0)
    may_enclose = bool(attachments) or not _MESSAGES.isdisjoint(media_types)
    return Tokens(prose, terms, body.opening, date, origin, own_text, body.parts, may_enclose, content.header)


def _add_attachments(attachments: list[Attachment], prose: list[Run], terms: list[Run]) -> None:
    budget = Budget(LABEL_STEPS)
    for media_type, name, first_bytes in attachments:
        # An override makes "fdp.exe" look like "exe.pdf", but the file is of the kind that is written.
        folded, sample = fold(name.replace("\u202e", ""), budget), one_term(first_bytes)
        prose.append((Group.STRUCTURE, b"attachment name", folded))
        terms.append(
            (Group.STRUCTURE, b"attachment", media_type + b" ." + one_term(folded.rpartition(b".")[2][:10]))
        )
        terms.append((Group.STRUCTURE, b"attachment bytes", sample[:8] + b" " + sample))
