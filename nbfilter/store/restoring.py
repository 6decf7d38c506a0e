"""Put one database's contents in the place of another's, which may be in use. Trouble is a StoreError."""

import os
import time
from contextlib import closing, suppress

from nbfilter.errors import DamagedFileError
from nbfilter.store import file_guard, transfer
from nbfilter.store.database import Database
from nbfilter.store.opening import open_database


def restore(source: Database, location: str) -> str | None:
    """An SQLite file that is too damaged to be written is moved aside, and its new name is given."""
    with suppress(DamagedFileError), closing(open_database(location)) as target:
        if not target.faults():
            transfer.replace(source, target)
            return None
    path = os.path.realpath(location)
    aside, old = f"{path}.damaged-{time.time_ns()}", os.stat(path)
    # It is filled under another name, so that a daemon that is waiting for a database never finds half of it.
    draft = f"{aside}.new"
    with closing(open_database(draft)) as target:
        transfer.copy(source, target)
    os.unlink(draft + file_guard.SUFFIX)
    with suppress(PermissionError):
        os.chown(draft, old.st_uid, old.st_gid)
    os.chmod(draft, old.st_mode)
    for suffix in (*file_guard.COMPANIONS, ""):
        with suppress(FileNotFoundError):
            os.rename(path + suffix, aside + suffix)
    os.rename(draft, path)
    return aside
