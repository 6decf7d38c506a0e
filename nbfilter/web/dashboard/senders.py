"""The page of allow and block lists, and what its forms do. It raises InputError and StoreError."""

from collections.abc import Mapping
from typing import NamedTuple

from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError
from nbfilter.web.dashboard.paging import paged


class Change(NamedTuple):
    """A form's fields. With no `user`, it is for everyone's list."""

    action: str = ""
    sender: str = ""
    user: str = ""


def listed(mail_filter: Filter, query: Mapping[str, str]) -> dict[str, object]:
    """The newest come first, so that a change shows at the top."""
    find = query.get("find", "").strip().lower()
    found = [each for each in mail_filter.senders() if find in each.sender or find in (each.user or "")]
    entries, values = paged(sorted(found, key=lambda each: -each.added_at), query)
    return values | {"entries": entries}


def apply(mail_filter: Filter, change: Change) -> None:
    actions = {
        "allow": mail_filter.allow_senders,
        "block": mail_filter.block_senders,
        "remove": mail_filter.remove_senders,
    }
    if change.action not in actions:
        raise InputError("the action must be allow, block or remove")
    actions[change.action](change.sender, change.user.strip() or None)
