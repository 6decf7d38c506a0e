"""The page of allow and block lists, and what its forms do. It raises InputError and StoreError."""

from typing import NamedTuple

from nbfilter.engine.filter import Filter
from nbfilter.errors import InputError
from nbfilter.web.dashboard.paging import PAGE_ROWS, Paging


class Change(NamedTuple):
    """A form's fields. With no `user`, it is for everyone's list."""

    action: str = ""
    sender: str = ""
    user: str = ""


def listed(mail_filter: Filter, at: Paging) -> dict[str, object]:
    """The newest come first, so that a change shows at the top."""
    find = at.query["find"].lower()
    found = [each for each in mail_filter.senders() if find in each.sender or find in (each.user or "")]
    found.sort(key=lambda each: -each.added_at)
    return {
        "entries": found[at.offset :][:PAGE_ROWS],
        "found": len(found),
        "paging": at,
        "has_more": len(found) > at.offset + PAGE_ROWS,
    }


def apply(mail_filter: Filter, change: Change) -> None:
    actions = {
        "allow": mail_filter.allow_senders,
        "block": mail_filter.block_senders,
        "remove": mail_filter.remove_senders,
    }
    if change.action not in actions:
        raise InputError("the action must be allow, block or remove")
    actions[change.action](change.sender, change.user.strip() or None)
