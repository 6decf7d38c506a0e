"""Score one message in a child process: one that hangs, crashes or runs out of memory costs only the verdict.

A failure in the child is raised here as an NBFilterError. The child then records the verdict, and if the
database is busy it is left to finish that alone, so that the mail need not wait.
"""

import marshal
import os
import select
import signal
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from nbfilter.cli.missing_database import require_database
from nbfilter.config.settings import Config
from nbfilter.delivery import Delivery
from nbfilter.errors import NBFilterError
from nbfilter.message.tagging import strip
from nbfilter.verdict import Cause, Decider, Verdict

if TYPE_CHECKING:
    from nbfilter.engine.filter import Filter

# Recording takes a few milliseconds, unless another process is writing.
_RECORDING_SECONDS = 0.1
# Longer than either database waits for its writer.
_LAST_SECONDS = 40


def classify_in_child(
    config: Config, raw: bytes, user: str | None, started: float, seconds: float
) -> Verdict:
    """It raises TimeoutError once the monotonic clock is `seconds` past `started`."""
    ours, theirs = os.pipe()
    child = os.fork()
    if child == 0:
        _score(config, raw, user, theirs)
    os.close(theirs)
    result: Any = None
    try:
        with open(ours, "rb") as pipe:
            if not select.select([pipe], [], [], max(0, started + seconds - time.monotonic()))[0]:
                raise TimeoutError(f"scoring took more than {seconds:g} s")
            result = marshal.load(pipe) if pipe.peek() else "the scoring process died"
            # The pipe closes when the child ends.
            select.select([pipe], [], [], _RECORDING_SECONDS)
    finally:
        # It may be gone already, if our parent left SIGCHLD ignored.
        with suppress(ProcessLookupError, ChildProcessError):
            if isinstance(result, tuple):
                os.waitpid(child, os.WNOHANG)
            else:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if isinstance(result, str):
        raise NBFilterError(result)
    label, posteriors, folder, by, detail = result
    return Verdict(label, posteriors, folder, Cause(Decider(by), detail))


def _score(config: Config, raw: bytes, user: str | None, answer: int) -> NoReturn:
    try:
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 1)  # Only the parent may write the message.
        with open(answer, "wb", buffering=0, closefd=False) as pipe:
            try:
                mail_filter, delivery = _judged(config, raw, user)
            except Exception as error:
                marshal.dump(str(error) or type(error).__name__, pipe)
                raise
            # A delivery agent waits for every holder of these.
            for descriptor in {0, 2} - {answer}:
                os.dup2(nowhere, descriptor)
            signal.alarm(_LAST_SECONDS)
            label, posteriors, folder, cause, _ = delivery.verdict
            chances = {name: float(p) for name, p in posteriors.items()}
            marshal.dump((label, chances, folder, cause.by.value, cause.detail), pipe)
        with mail_filter:
            mail_filter.record([delivery])
    finally:
        os._exit(0)


def _judged(config: Config, raw: bytes, user: str | None) -> tuple["Filter", Delivery]:
    require_database(config)
    from nbfilter.engine.filter import Filter
    from nbfilter.engine.input_checks import is_blank_user

    # As from an unset $USER. Nothing is taught here, and the mail must pass.
    if user is not None and is_blank_user(user):
        user = None
    mail_filter = Filter(config.database, config)
    verdict = mail_filter.classify_for_record(strip(raw), user)
    return mail_filter, Delivery(time.time(), mail_filter.user(user) if user else "", "filter", verdict)
