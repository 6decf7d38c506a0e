"""File-system events, gathered as cues to look. A tree that cannot be watched is logged, never fatal."""

import logging
import os
import threading
from collections.abc import Collection

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from nbfilter.mailboxes import maildir

log = logging.getLogger(__name__)

_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
# Past this many waiting paths they are dropped, and every mailbox is compared instead.
_MOST_PATHS = 200_000


class Cues(events.FileSystemEventHandler):
    """Collects in the observer's thread what the watcher's thread takes."""

    def __init__(self, wake: threading.Event) -> None:
        self._wake = wake
        self._lock = threading.Lock()
        self._paths: dict[str, bool] = {}
        self._lost = False

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if not event.is_directory:
            # A renamed folder reports each of its messages, though none has moved.
            paths = [] if event.is_synthetic else [path for path in paths if _matters(path)]
        lost = isinstance(event, events.EventsLostEvent)
        if not paths and not lost:
            return
        with self._lock:
            self._paths.update(dict.fromkeys(paths, event.is_directory))
            if len(self._paths) > _MOST_PATHS:
                self._paths, lost = {}, True
            self._lost |= lost
        self._wake.set()

    def take(self) -> tuple[dict[str, bool], bool]:
        """Each path with whether it is a directory, and whether any were lost."""
        with self._lock:
            taken = self._paths, self._lost
            self._paths, self._lost = {}, False
        return taken


def _matters(path: str) -> bool:
    parent, leaf = os.path.split(path)
    return leaf == maildir.KEYWORDS_FILE or os.path.basename(parent) in maildir.MESSAGE_DIRS


class Trees:
    """The directory trees under watch."""

    def __init__(self, cues: Cues) -> None:
        self._cues = cues
        self._observer: BaseObserver | None = None
        self._watches: dict[str, tuple[ObservedWatch, int]] = {}
        self._refused: set[str] = set()

    def __contains__(self, tree: str) -> bool:
        return tree in self._watches

    def keep(self, trees: Collection[str], retry: bool) -> set[str]:
        """Watch just these, mending any watch that has died. Returns those whose watch is new."""
        if self._observer is None or not self._observer.is_alive():
            if self._observer is not None:
                log.warning("the file-system observer died: starting another")
            self.close()
            self._observer = Observer()
            self._observer.start()
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for tree, (watch, inode) in list(self._watches.items()):
            if tree not in trees or watch not in alive or _inode(tree) != inode:
                self._observer.unschedule(self._watches.pop(tree)[0])
        wanted = [tree for tree in trees if tree not in self and (retry or tree not in self._refused)]
        return {tree for tree in wanted if self._add(self._observer, tree)}

    def _add(self, observer: BaseObserver, tree: str) -> bool:
        if not (inode := _inode(tree)):
            return False
        try:
            watch = observer.schedule(self._cues, tree, recursive=True, event_filter=_KINDS)
        except (OSError, RuntimeError) as error:
            if tree not in self._refused:
                log.warning("cannot watch %r, so polling it: %s", tree, error)
            self._refused.add(tree)
            return False
        self._refused.discard(tree)
        self._watches[tree] = watch, inode
        return True

    def close(self) -> None:
        if self._observer is not None:
            self._observer.stop()
            self._observer.join()
        self._observer = None
        self._watches.clear()


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0
