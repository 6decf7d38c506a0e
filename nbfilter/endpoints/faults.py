"""A fault as one line for the log, without the message text that an exception may quote."""

from traceback import extract_tb

from nbfilter.errors import NBFilterError


def describe(error: Exception) -> str:
    if isinstance(error, NBFilterError | OSError):
        return " ".join(str(error).split()) or type(error).__name__
    places = [f" at {frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)[-1:]]
    return type(error).__name__ + "".join(places)
