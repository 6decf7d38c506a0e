"""The command line: arguments and printing only."""

import gc
import os
import sys


def main() -> None:
    # Cores are used by processes. A BLAS thread pool would only slow the start and make forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes objects that all live on, so a collection meanwhile would find nothing.
    gc.disable()
    if (options := plain_filter(sys.argv[1:])) is not None:
        from nbfilter.cli.piping import pipe

        pipe(options.get("--config"), options.get("--db"), options.get("--user"))
        os._exit(0)  # Everything is written, and tearing the interpreter down takes milliseconds.
    from nbfilter.cli.interruption import Interrupted, end_as_interrupted

    try:
        from nbfilter.cli.root import root
        from nbfilter.daemon.allocator import return_large_blocks

        return_large_blocks()
        root(prog_name="nbfilter")
    except (KeyboardInterrupt, Interrupted):
        pass
    # Click ends every other run with SystemExit. Outside the handler, the command's frames are freed.
    end_as_interrupted()


def plain_filter(arguments: list[str]) -> dict[str, str] | None:
    """The options of a well-formed `filter` command, or None for whatever click must read.

    It runs for each delivery, and importing click would take longer than all the rest of its work.
    """
    options, known, words = {}, ["--config", "--db"], iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if word == "filter" and "--user" not in known:
            known = ["--user"]
        elif name in known and (given := value if equals else next(words, None)) is not None:
            options[name] = given
        else:
            return None
    return options if "--user" in known else None
