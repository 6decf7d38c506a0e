"""Where the daemon can be asked, read from the config without the cost of checking all of it.

A file that makes no sense gives no contact, and loading it in full then says what is wrong.
"""

import os
from typing import NamedTuple

from nbfilter.config.loading import absolute, find, load, read_table
from nbfilter.errors import ConfigError

SCORE_SECONDS = 5.0


class Contact(NamedTuple):
    socket: str
    score_seconds: float


def daemon_contact(named: str | None, database: str | None) -> Contact | None:
    """The first spamd listener on a Unix socket, unless `database` is not the one that it serves."""
    try:
        path = find(named)
        contact = _first_in(path) if path else None
        if contact and database is not None:
            served, asked = (os.path.realpath(load(named, which).database) for which in (None, database))
            return contact if served == asked else None
    except (ConfigError, AttributeError, TypeError):
        return None
    return contact


def _first_in(path: str) -> Contact | None:
    table = read_table(path)
    seconds = table.get("limits", {}).get("score_seconds", SCORE_SECONDS)
    for listen in table.get("listen", ()):
        scheme, _, where = listen.get("address", "").partition(":")
        if listen.get("protocol") == "spamd" and scheme == "unix" and seconds > 0:
            return Contact(absolute(where, os.path.dirname(path)), seconds)
    return None
