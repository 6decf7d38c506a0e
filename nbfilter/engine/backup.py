"""Copy, export, import and restore a whole database.

No file is overwritten, and one gets its name only once it has been read back and found sound. A database
or a copy that is not sound is a StoreError.
"""

import os
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from nbfilter.config.location import is_url
from nbfilter.config.settings import Config
from nbfilter.engine import audit
from nbfilter.engine.replica import Replica
from nbfilter.errors import DamagedFileError, InputError, StoreError
from nbfilter.model.scorers import Scorer, scorer_for
from nbfilter.store import restoring, transfer
from nbfilter.store.database import Database
from nbfilter.store.ledger import Ledger
from nbfilter.store.packing import Packer
from nbfilter.store.sqlite import SqliteDatabase

_SQLITE_HEADER = b"SQLite format 3\0"


class Restored(NamedTuple):
    """`faults` are those of the backup. `aside` is where a file that could not be written was moved."""

    messages: int
    faults: list[str]
    aside: str | None


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A private place to write, which gets the wanted name only once it is whole and on the disk."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, and is never overwritten")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: no such folder")
    with TemporaryDirectory(dir=path.parent, prefix=".nbfilter-") as folder:
        draft = Path(folder, "draft")
        yield draft
        draft.chmod(0o600)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.rename(path)


def backup(replica: Replica, path: Path) -> None:
    with new_file(path) as draft:
        with closing(SqliteDatabase(str(draft))) as target:
            transfer.copy(replica.database, target)
        with closing(SqliteDatabase(str(draft))) as written:
            # Rows that a damaged page hides would be missing from a copy that seems sound.
            _refuse("backup", _faults(written, replica.config, replica.scorer) or replica.database.faults())


def export_lines(replica: Replica) -> Iterator[bytes]:
    """It gives nothing of a database that is not sound."""
    of_file = replica.database.faults()
    with replica.reading() as ledger:
        _refuse("export", audit.faults(ledger, replica.config, replica.scorer) or of_file)
        # Without its last line an export cannot be imported, and that comes only if all before it reads back.
        yield from transfer.read_back(transfer.encoded(transfer.rows_of(ledger.session)))


def export(replica: Replica, path: Path) -> None:
    with new_file(path) as draft:
        with draft.open("wb") as sink:
            sink.writelines(export_lines(replica))
        with draft.open("rb") as written:
            deque(transfer.read_back(written), maxlen=0)


def import_lines(replica: Replica, lines: Iterable[bytes]) -> None:
    with replica.database.writing() as session:
        transfer.fill(session, transfer.decoded(lines), replica.database.location)


def restore(path: Path, config: Config) -> Restored:
    """Make the database hold what a backup or an export does. That file is only read."""
    # The temporary folder may be in memory, and an SQLite database's own folder is where its data belongs.
    folder = None if is_url(config.database) else Path(config.database).expanduser().parent
    with TemporaryDirectory(
        dir=folder if folder and folder.is_dir() else None, prefix=".nbfilter-"
    ) as drafts:
        draft = Path(drafts, "draft")
        try:
            with closing(_staged(path, draft)) as source:
                _refuse("restore", source.faults())
                faults = _faults(source, config, scorer_for(config.model))
                with source.reading() as session:
                    messages = Ledger(session, Packer()).count()
                return Restored(messages, faults, restoring.restore(source, config.database))
        except StoreError as error:
            if isinstance(error, DamagedFileError) and str(draft) in str(error):
                raise StoreError(f"{path} is damaged or cut short; restore another backup") from error
            raise StoreError(str(error).replace(str(draft), str(path))) from error


def _staged(path: Path, draft: Path) -> Database:
    """A copy in the current format."""
    if os.path.exists(f"{path}-wal") and os.path.getsize(f"{path}-wal"):
        raise InputError(f"{path} is in use, or part of it is in its -wal file; restore a `db backup` of it")
    with path.open("rb") as file:
        if file.peek().startswith(_SQLITE_HEADER):
            with draft.open("wb") as copy:
                shutil.copyfileobj(file, copy)
        else:
            with closing(SqliteDatabase(str(draft))) as database, database.writing() as session:
                transfer.fill(session, transfer.decoded(file), database.location)
    return SqliteDatabase(str(draft))


def _faults(database: Database, config: Config, scorer: Scorer) -> list[str]:
    with database.reading() as session:
        faults = audit.faults(Ledger(session, Packer()), config, scorer)
    return faults or database.faults()


def _refuse(what: str, faults: list[str]) -> None:
    if faults:
        more = f" (and {len(faults) - 1} more faults)" if faults[1:] else ""
        raise StoreError(f"no {what} was made: {faults[0]}{more}")
