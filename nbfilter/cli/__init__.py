"""The command line: arguments and printing only."""

import os


def main() -> None:
    # Cores are used by processes. A BLAS thread pool would only slow the start and make forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from nbfilter.cli.root import root

    root(prog_name="nbfilter")
