"""Check the Maildirs that are watched or delivered to, and that inotify has room for them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbfilter.config.folders import PLACEHOLDER, Watch
from nbfilter.daemon.doctor.accounts import check_account
from nbfilter.daemon.doctor.finding import Finding, fault, ok, warning
from nbfilter.feedback.watcher import shared_tree
from nbfilter.mailboxes import maildir, template
from nbfilter.mailboxes.layouts import cannot_follow, likely_template, maildirs

INOTIFY = Path("/proc/sys/fs/inotify")

_AS_OWNER = "run nbfilter as the mail's owner: `User=` in the unit, and `sudo -u` for commands"


def check_delivery(pattern: str, create: bool) -> Iterator[Finding]:
    """Only faults. Whether a write succeeds is for the next hop's probe to say."""
    roots = _roots(pattern)
    needed = [f"{root}/{name}" for root in roots for name in ("tmp", "new")]
    if create and (PLACEHOLDER.search(pattern) or not roots):
        top = template.fixed_part(pattern)
        needed.append(next(str(path) for path in (top, *top.parents) if os.path.exists(path)))
    closed = [path for path in needed if os.path.exists(path) and not os.access(path, os.W_OK | os.X_OK)]
    if closed := closed or sorted(template.barred(pattern)):
        yield fault("Next hop", f"cannot write in {closed[0]}", _AS_OWNER)
    elif not roots and (likely := likely_template(pattern)):
        yield fault("Next hop", _elsewhere(pattern, likely), f'set `next_hop = "maildir:{likely}"`')
    elif not needed:
        yield fault(
            "Next hop",
            f"there is no Maildir at {pattern}, so all mail is refused",
            "correct `next_hop`, or set `create_maildirs = true`",
        )


def check_watches(watches: Sequence[Watch], inotify: Path = INOTIFY) -> Iterator[Finding]:
    if not watches:
        yield warning("Folders", "none is watched, so moving mail teaches nothing", "add a [[watch]]")
    trees = set()
    for watch in watches:
        if watch.imap:
            yield from check_account(watch)
            continue
        roots = _roots(watch.maildir)
        shared = shared_tree(watch)
        trees.update([shared] if shared else roots)
        yield check_maildirs(watch.maildir)
    if trees and inotify.is_dir():
        directories = sum(1 for tree in trees for _ in os.walk(tree))
        yield _check_limit(inotify / "max_user_watches", directories)
        yield _check_limit(inotify / "max_user_instances", len(trees))


def _roots(pattern: str) -> list[str]:
    return [root for root, _ in maildirs(pattern)]


def check_maildirs(pattern: str) -> Finding:
    roots = _roots(pattern)
    inner = (f"{root}/{name}" for root in roots for name in ("", *maildir.MESSAGE_DIRS))
    if closed := template.barred(pattern) | {path for path in inner if maildir.is_barred(path, listed=True)}:
        return fault("Folders", f"cannot read {min(closed)}", _AS_OWNER)
    if roots:
        return ok("Folders", f"Maildirs at {pattern}: {len(roots)}")
    if likely := likely_template(pattern):
        return fault("Folders", _elsewhere(pattern, likely), f'set `maildir = "{likely}"`')
    if reason := cannot_follow(pattern):
        return fault("Folders", reason, "correct `maildir`, or watch the account over IMAP")
    report = warning if template.fixed_part(pattern).is_dir() and PLACEHOLDER.search(pattern) else fault
    return report(
        "Folders",
        f"there is no Maildir at {pattern}",
        "unless no mail has come yet, correct `maildir`: it names the folder that holds cur and new",
    )


def _elsewhere(pattern: str, likely: str) -> str:
    return f"there is no Maildir at {pattern}, but {likely} would match"


def _check_limit(setting: Path, needed: int) -> Finding:
    limit, name = int(setting.read_text()), f"fs.inotify.{setting.name}"
    text = f"{name} is {limit}, and the Maildirs need {needed}"
    # The mail server usually runs under the same account, and draws on the same limit.
    if needed * 2 <= limit:
        return ok("inotify", text)
    return warning(
        "inotify",
        f"{text}; past the limit, folders are polled",
        f"put `{name} = {needed * 4}` in /etc/sysctl.d/nbfilter.conf, and run `sysctl --system`",
    )
