"""Ctrl-C ends a command by SIGINT: after any exit status, a shell would go on with its loop or script."""

import sys
from typing import NoReturn

from nbfilter.cli.printing import complain


class Interrupted(BaseException):
    """Carries a KeyboardInterrupt past click, which would turn it into exit status 1."""


def end_as_interrupted() -> NoReturn:
    """Python cleans up after an uncaught KeyboardInterrupt, and then sends itself SIGINT."""
    sys.excepthook = lambda *_: complain("interrupted")
    raise KeyboardInterrupt
