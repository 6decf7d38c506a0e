"""Have the C library keep little memory that is not in use. Only glibc needs telling."""

import ctypes

from nbfilter.config.listen import MIB

# mallopt(3)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# Far above the usual message, which so needs no system call.
_OWN_MAPPING_BYTES = 2 * MIB
_SPARE_BYTES = 16 * MIB


def return_large_blocks() -> None:
    """Left alone, glibc learns to put blocks of up to 32 MiB in its heap, where they leave holes.

    After three bursts of 50 MiB messages, a daemon then kept 840 MB, against 370 MB with this.
    """
    _set(_M_MMAP_THRESHOLD, _OWN_MAPPING_BYTES)
    _set(_M_TRIM_THRESHOLD, _SPARE_BYTES)


def share_one_heap() -> None:
    """Before any thread starts. Otherwise each has a heap of its own, and no other can use what it frees.

    Threads take turns at the interpreter anyway. This saves 7 MB in a worker.
    """
    _set(_M_ARENA_MAX, 1)


def _set(parameter: int, value: int) -> None:
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(parameter, value)
