"""Score one message in a child process: one that hangs, crashes or runs out of memory costs only the verdict.

A failure in the child is raised here as an NBFilterError.
"""

import marshal
import os
import select
import signal
import time
from contextlib import suppress
from typing import NoReturn

from nbfilter.cli.missing_database import require_database
from nbfilter.config.settings import Config
from nbfilter.errors import NBFilterError
from nbfilter.message.tagging import strip
from nbfilter.verdict import Cause, Decider, Verdict


def classify_in_child(
    config: Config, raw: bytes, user: str | None, started: float, seconds: float
) -> Verdict:
    """It raises TimeoutError once the monotonic clock is `seconds` past `started`."""
    ours, theirs = os.pipe()
    child = os.fork()
    if child == 0:
        _score(config, raw, user, theirs)
    os.close(theirs)
    try:
        with open(ours, "rb") as pipe:
            if not select.select([pipe], [], [], max(0, started + seconds - time.monotonic()))[0]:
                raise TimeoutError(f"scoring took more than {seconds:g} s")
            answer = pipe.read()
    finally:
        # It may be gone already, if our parent left SIGCHLD ignored.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    result = marshal.loads(answer) if answer else "the scoring process died"
    if isinstance(result, str):
        raise NBFilterError(result)
    label, posteriors, folder, by, detail = result
    return Verdict(label, posteriors, folder, Cause(Decider(by), detail))


def _score(config: Config, raw: bytes, user: str | None, answer: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Only the parent may write the message.
        try:
            require_database(config)
            from nbfilter.engine.filter import Filter
            from nbfilter.engine.input_checks import is_blank_user

            # As from an unset $USER. Nothing is taught here, and the mail must pass.
            if user is not None and is_blank_user(user):
                user = None
            with Filter(config.database, config) as mail_filter:
                verdict = mail_filter.classify(strip(raw), user)
            chances = {name: float(p) for name, p in verdict.posteriors.items()}
            by, detail = verdict.cause
            result = marshal.dumps((verdict.label, chances, verdict.folder, by.value, detail))
        except Exception as error:
            result = marshal.dumps(str(error) or type(error).__name__)
        with open(answer, "wb") as pipe:
            pipe.write(result)
    finally:
        os._exit(0)
