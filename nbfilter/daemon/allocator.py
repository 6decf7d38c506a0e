"""Have the C library give a large message's memory back to the system. Only glibc needs telling."""

import ctypes

from nbfilter.config.listen import MIB

# mallopt(3)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Far above the usual message, which so needs no system call.
_OWN_MAPPING_BYTES = 2 * MIB
_SPARE_BYTES = 16 * MIB


def return_large_blocks() -> None:
    """Left alone, glibc learns to put blocks of up to 32 MiB in its heap, where they leave holes.

    After three bursts of 50 MiB messages, a daemon then kept 840 MB, against 370 MB with this.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _OWN_MAPPING_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)
