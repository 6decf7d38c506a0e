"""`nbfilter filter`. It exits 0 only when the whole message has been written, and otherwise 75.

Delivery agents replace the message with our output, so no fault in scoring may cut it short. The scoring
is done in a child process: one that hangs, crashes or runs out of memory costs only the verdict.
"""

import marshal
import os
import select
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from nbfilter.cli.options import Invocation, require_database, user_option
from nbfilter.cli.printing import complain
from nbfilter.config.listen import Headers
from nbfilter.config.settings import Config
from nbfilter.message.tagging import strip, tag
from nbfilter.verdict import Verdict, unscored


class Deferring(click.Command):
    """A mistyped recipe must make the mail server try again, not bounce the mail."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            _defer(error.format_message())


@click.command("filter", cls=Deferring)
@user_option
@click.pass_obj
def command(invocation: Invocation, user: str | None) -> None:
    """Copy one message from standard input to standard output, with headers added.

    If it cannot be scored it is tagged `unscored`. The exit status is 0 only if all of it was written, and
    otherwise 75.
    """
    try:
        with open(0, "rb", closefd=False) as source:
            raw = source.read()
        tagged = _tagged(invocation, raw, user)
        with open(1, "wb", closefd=False) as sink:
            sink.write(tagged)
    except (Exception, KeyboardInterrupt) as error:
        _defer(f"could not pass the message on: {error}")


def _tagged(invocation: Invocation, raw: bytes, user: str | None) -> bytes:
    headers, verdict = Headers(), unscored()
    try:
        config = invocation.config()
        headers = config.headers
        require_database(config)
        verdict = _score_in_child(config, raw, user)
    except Exception as error:
        _warn(error)
    return tag(raw, verdict, headers)


def _score_in_child(config: Config, raw: bytes, user: str | None) -> Verdict:
    ours, theirs = os.pipe()
    child = os.fork()
    if child == 0:
        _score(config, raw, user, theirs)
    os.close(theirs)
    try:
        with open(ours, "rb") as pipe:
            if not select.select([pipe], [], [], config.limits.score_seconds)[0]:
                raise TimeoutError(f"scoring took more than {config.limits.score_seconds:g} s")
            answer = pipe.read()
    finally:
        # It may be gone already, if our parent left SIGCHLD ignored.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if not answer:
        raise ChildProcessError("the scoring process died")
    return Verdict(*marshal.loads(answer))


def _score(config: Config, raw: bytes, user: str | None, answer: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Only the parent may write the message.
        try:
            from nbfilter.engine.filter import Filter

            with Filter(config.database, config) as model:
                verdict = model.classify(strip(raw), user)
        except Exception as error:
            _warn(error)
            verdict = unscored()
        posteriors = {name: float(share) for name, share in verdict.posteriors.items()}
        with open(answer, "wb") as pipe:
            pipe.write(marshal.dumps((verdict.label, posteriors, verdict.folder)))
    finally:
        os._exit(0)


def _warn(problem: Exception | str) -> None:
    # With standard error closed, print would fall back to standard output, which is the message.
    if sys.stderr is not None:
        with suppress(OSError):
            complain(problem)


def _defer(problem: str) -> NoReturn:
    _warn(problem)
    sys.exit(os.EX_TEMPFAIL)
