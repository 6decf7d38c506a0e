"""The verdict once the allow and block lists have had their say. This decides, and changes nothing.

The caller holds the replica's lock. No message makes it raise.
"""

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
    sender = Sender(header, owner, config)
    for whose in (owner, NOBODY) if owner else (NOBODY,):
        if found := _deciding(lists.get(whose, {}), sender):
            action, entry = found
            if action == Action.BLOCK:
                verdict = certain(SPAM, judgement.verdict)
            else:
                verdict = as_not_spam(judgement, cache.scorer, config.model)
            detail = f"{action} {entry} for {'this user' if whose else 'everyone'}"
            return verdict._replace(cause=Cause(Decider.LIST, detail))
    return judgement.verdict


def _deciding(entries: dict[str, Action], sender: Sender) -> tuple[Action, str] | None:
    """The narrowest entry. One that allows what cannot be believed is passed over, so a wider may block."""
    for author in sender.authors:
        for entry in author.entries:
            action = entries.get(entry)
            if action and (action == Action.BLOCK or sender.is_believed(entry)):
                return action, entry
    return None
