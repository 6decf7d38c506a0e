"""Lines for people: errors on standard error, and names that cannot pose as more than text."""

import sys


def printable(text: str) -> str:
    """File and folder names may hold line ends, terminal escapes and bytes that are not text."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def complain(problem: Exception | str) -> None:
    if isinstance(problem, OSError) and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    print(f"nbfilter: {printable(str(problem))}", file=sys.stderr, flush=True)
