"""A table's shape, said once for every database."""

from typing import NamedTuple


class Table(NamedTuple):
    """Column types are int, float, str or bytes."""

    name: str
    columns: dict[str, type]
    key: tuple[str, ...]
    indexes: tuple[tuple[str, ...], ...] = ()
