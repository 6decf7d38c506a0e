"""Which part of a long list a page shows. A page number that makes no sense is an InputError."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar
from urllib.parse import urlencode

from nbfilter.errors import InputError

PAGE_ROWS = 50

Row = TypeVar("Row")


def number_in(query: Mapping[str, str], name: str) -> int | None:
    """With 18 digits it fits a database's integer."""
    if name in query and not re.fullmatch(r"[1-9][0-9]{0,17}", query[name]):
        raise InputError(f"{name} must be a number from 1 up")
    return int(query[name]) if name in query else None


def link(asked: Mapping[str, str], **place: int) -> str:
    """To another page of the same search."""
    return "?" + urlencode({**{name: value for name, value in asked.items() if value}, **place})


def paged(rows: Sequence[Row], query: Mapping[str, str]) -> tuple[Sequence[Row], dict[str, object]]:
    """The rows that the query's `page` shows, and the values that the page's links and search box need."""
    number, asked = number_in(query, "page") or 1, {"find": query.get("find", "")}
    end = number * PAGE_ROWS
    return rows[end - PAGE_ROWS : end], {
        **asked,
        "found": len(rows),
        "previous": number > 1 and link(asked, page=number - 1),
        "next": len(rows) > end and link(asked, page=number + 1),
    }
