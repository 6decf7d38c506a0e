"""Check the database, who else uses it, and what it has learned. A missing one is not created."""

import fcntl
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from nbfilter.config.loading import SYSTEM_FILE, load
from nbfilter.config.location import is_url
from nbfilter.config.settings import Config
from nbfilter.daemon.doctor.finding import Finding, fault, ok, warning
from nbfilter.engine.filter import Filter
from nbfilter.engine.status import Status
from nbfilter.errors import NBFilterError
from nbfilter.model.parameters import SpamScoring
from nbfilter.verdict import HAM, SPAM

_LOPSIDED = 20


def check_database(config: Config, daemon_answers: bool) -> Iterator[Finding]:
    if not is_url(config.database):
        files = list(_check_files(Path(config.database)))
        yield from files
        if daemon_answers and not any(finding.level == "fault" for finding in files):
            yield _check_shared(config.database)
        if not os.path.exists(config.database):
            return
    try:
        with Filter(config.database, config) as mail_filter:
            status, damage = mail_filter.status(), mail_filter.database_faults()
            lessons = [] if damage else mail_filter.damaged_lessons()
            known = mail_filter.classes_by_user() if config.folders.no_sort_for else {}
            strangers = [name for name in config.folders.no_sort_for if mail_filter.user(name) not in known]
    except NBFilterError as error:
        damage = [str(error)]
    if damage:
        yield fault("Database", damage[0], "check `database` and the file's owner, or restore a backup")
    else:
        if lessons:
            text = f"{lessons[0]} is damaged ({len(lessons)} in all), so no backup can be made"
            yield fault("Database", text, "run `nbfilter db rebuild`, which drops damaged lessons")
        else:
            yield ok("Database", f"{status.location} is sound")
        yield _check_balance(status)
        for user, sides in status.discounted.items():
            text = (
                f"other users contradict the {' and '.join(sides)} lessons of {user!r}, so those stay private"
            )
            yield warning("Users", text, "ask them to look through Junk and INBOX for mail that is misfiled")
        for name in strangers:
            text = f"`no_sort_for` lists {name!r}, who has taught nothing"
            yield warning("Users", text, "unless that user is new, correct the address")
        if status.old:
            yield ok("Tokeniser", status.rereading)


def check_system_config(config: Config, system_file: str = SYSTEM_FILE) -> Iterator[Finding]:
    """A person's own config comes first, and so can hide the service's."""
    try:
        theirs = load(system_file).database
    except NBFilterError:
        return
    if os.path.realpath(theirs) != os.path.realpath(config.database):
        yield warning(
            "Sharing",
            f"{system_file} names another database, so what is taught here does not reach that service",
            f"give commands `--config {system_file}`",
        )


def _check_files(path: Path) -> Iterator[Finding]:
    # SQLite makes its -wal and -shm files beside the database.
    folder = next(filter(os.path.exists, path.parents))
    files = list(filter(os.path.exists, (f"{path}{suffix}" for suffix in ("", "-wal", "-shm"))))
    if closed := [each for each in (*files, str(folder)) if not os.access(each, os.R_OK | os.W_OK)]:
        yield fault(
            "Database",
            f"this account cannot write {closed[0]}",
            "run commands as the daemon's account, with `sudo -u`; or correct the owner with chown",
        )
        return
    if not files:
        yield warning("Database", f"{path} does not exist yet", "start the daemon, or run `nbfilter train`")
    owner = folder.stat().st_uid
    for file in files:
        stat = os.stat(file)
        if stat.st_mode & 0o006:
            yield fault("Database", f"{file} is open to every account", f"chmod o= {shlex.quote(file)}")
        if stat.st_uid == 0 and owner != 0:
            yield fault(
                "Database",
                f"{file} is root's, in the folder of another account, whose daemon cannot use it",
                f"chown {owner} {shlex.quote(file)}",
            )


def _check_shared(path: str) -> Finding:
    """In WAL mode each connection holds a shared lock on the file for as long as it is open."""
    try:
        with open(path, "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return ok("Sharing", "a daemon answers, and this database is in use")
    except (FileNotFoundError, IsADirectoryError):
        pass
    return fault(
        "Sharing",
        f"a daemon answers, but does not have {path} open, so what commands teach does not reach it",
        "run commands as the daemon's account; or give both the same `--config` and no `--db`, with "
        "`database` set there, and reload the daemon",
    )


def _check_balance(status: Status) -> Finding:
    ham, spam = status.shared[HAM], status.shared[SPAM]
    text = f"{spam} spam and {ham} other messages are learned by the shared model"
    mend = f"teach more with `nbfilter learn {'spam' if spam < ham else 'ham'} PATH`, or `nbfilter train`"
    if not status.ready:
        return warning("Classes", f"{text}; mail is `unsure` until {SpamScoring().enough} of each are", mend)
    if max(spam, ham) > _LOPSIDED * min(spam, ham):
        return warning("Classes", f"{text}, which is more than {_LOPSIDED} to 1", mend)
    return ok("Classes", text)
