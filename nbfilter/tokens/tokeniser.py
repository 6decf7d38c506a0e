"""A message to its tokens. No message makes it raise."""

from nbfilter.config.model import ReadingLimits
from nbfilter.features import Group
from nbfilter.message.budget import Budget
from nbfilter.message.fields import sent_at
from nbfilter.message.mime import MESSAGES, read_content
from nbfilter.tokens.body import opening, passes_on_other_mail, read_body
from nbfilter.tokens.header import as_first_scored, header_runs, since_scoring
from nbfilter.tokens.hops import public_networks
from nbfilter.tokens.links import link_runs
from nbfilter.tokens.origins import origin_of
from nbfilter.tokens.runs import Tokens, one_term
from nbfilter.tokens.words import LABEL_STEPS, fold

# Raised whenever the same message would give other features.
VERSION = 2
# For each group that has ever changed, the latest version that changed it.
CHANGED_IN: dict[Group, int] = {}


def tokenise(raw: bytes, limits: ReadingLimits, authserv_id: bytes = b"", is_stored: bool = True) -> Tokens:
    """Unless the mail `is_stored`, a field of ours that stands below a hop from outside is the sender's."""
    content = read_content(raw, limits)
    added = since_scoring(content.fields, content.first)
    if added and not is_stored:
        hops = [value for name, value in content.fields[:added] if name == b"received"]
        added = 0 if public_networks(hops) else added
    prose, terms, named = header_runs(as_first_scored(content.fields, added))
    origin, name_terms = origin_of(named, content.fields, added, authserv_id)
    body = read_body(content)
    link_prose, link_terms = link_runs(body.text, body.pages)
    prose += [(Group.WORD, b"body", body.text), *link_prose]
    terms += link_terms + name_terms
    terms.append((Group.STRUCTURE, b"part", b" ".join(content.media_types)))
    if flaws := content.flaws | body.flaws:
        terms.append((Group.STRUCTURE, b"flaw", b" ".join(sorted(flaws))))
    budget = Budget(LABEL_STEPS)
    for media_type, name, first_bytes in content.attachments:
        # An override makes "fdp.exe" look like "exe.pdf", but the file is of the kind that is written.
        folded, sample = fold(name.replace("\u202e", ""), budget), one_term(first_bytes)
        prose.append((Group.STRUCTURE, b"attachment name", folded))
        terms.append(
            (Group.STRUCTURE, b"attachment", media_type + b" ." + one_term(folded.rpartition(b".")[2][:10]))
        )
        terms.append((Group.STRUCTURE, b"attachment bytes", sample[:8] + b" " + sample))
    own_text = b"" if passes_on_other_mail(named, content.media_types) else body.text
    date = sent_at(content.first[b"date"]) if b"date" in content.first else 0
    may_enclose = bool(content.attachments) or not set(content.media_types).isdisjoint(MESSAGES)
    return Tokens(prose, terms, opening(body.text), date, origin, own_text, body.parts, may_enclose)
