"""Which part of a long list a page shows. A page number that makes no sense is an InputError."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from nbfilter.errors import InputError

PAGE_ROWS = 50


class Paging(NamedTuple):
    """`query` holds what was searched for, which the links to other pages keep. `number` starts at 1."""

    query: Mapping[str, str]
    number: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * PAGE_ROWS

    def link(self, step: int) -> str:
        asked = {name: value for name, value in self.query.items() if value}
        return "?" + urlencode({**asked, "page": self.number + step})


def paging(query: Mapping[str, str], *names: str) -> Paging:
    if not re.fullmatch(r"[1-9][0-9]{0,6}", number := query.get("page", "1")):
        raise InputError("the page must be a number from 1 up")
    return Paging({name: query.get(name, "").strip() for name in names}, int(number))
