"""The verdict once the allow and block lists have had their say. This decides, and changes nothing.

The caller holds the replica's lock. No message makes it raise.
"""

from collections.abc import Iterator

from nbfilter.config.settings import Config
from nbfilter.engine.judging import Judgement, as_not_spam
from nbfilter.engine.model_cache import ModelCache
from nbfilter.entry import NOBODY
from nbfilter.message.senders import Sender
from nbfilter.store.sender_lists import Action
from nbfilter.verdict import SPAM, Cause, Decider, Verdict, certain


def listed(
    cache: ModelCache, judgement: Judgement, header: bytes, owner: str | None, config: Config
) -> Verdict:
    """With no owner, as for a copy that several people share, only everyone's list is read."""
    lists = cache.lists
    if NOBODY not in lists and owner not in lists:
        return judgement.verdict
    sender, passed_over = Sender(header, owner, config), ""
    for whose in (owner, NOBODY) if owner else (NOBODY,):
        for action, entry in _covering(lists.get(whose, {}), sender):
            named = f"{action} {entry} for {'this user' if whose else 'everyone'}"
            if action == Action.BLOCK:
                verdict = certain(SPAM, judgement.verdict)
            elif doubt := sender.doubt(entry):
                passed_over = passed_over or f'"{named}" was passed over, since {doubt}'
                continue
            else:
                verdict = as_not_spam(judgement, cache.scorer, config.model)
            return verdict._replace(cause=Cause(Decider.LIST, named))
    if not passed_over:
        return judgement.verdict
    by, detail = judgement.verdict.cause
    return judgement.verdict._replace(cause=Cause(by, f"{detail}; {passed_over}" if detail else passed_over))


def _covering(entries: dict[str, Action], sender: Sender) -> Iterator[tuple[Action, str]]:
    """The narrowest first."""
    for author in sender.authors:
        yield from ((entries[entry], entry) for entry in author.entries if entry in entries)
