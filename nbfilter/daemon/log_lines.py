"""The daemon's log on standard error. Every message has a line, so none pays for what no line shows."""

import logging
import time
from functools import lru_cache


class _Lines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{_clock(int(record.created))},{int(record.msecs):03} {record.levelname} {record.message}"


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("nbfilter").setLevel(logging.INFO)  # Other libraries' INFO could quote mail.
    # The switches are those of the Logging HOWTO, under "Optimization".
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None


@lru_cache(maxsize=1)
def _clock(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))
