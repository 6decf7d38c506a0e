"""Tell a file that was renamed or linked from a copy of it. A file that cannot be opened has the number 0."""

import fcntl
import os
import struct
import sys
from contextlib import suppress
from hashlib import blake2b

# Linux's _IOR('v', 1, long).
_FS_IOC_GETVERSION = 0x80007601 | struct.calcsize("l") << 16


def file_number(path: str) -> int:
    """ext4 and XFS give a deleted file's inode to the next new one, so its generation counts too."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return 0
    try:
        status = os.fstat(descriptor)
        generation = getattr(status, "st_birthtime", None)
        if sys.platform == "linux":
            with suppress(OSError):  # Not every file system keeps one.
                generation = fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8))
    finally:
        os.close(descriptor)
    return int.from_bytes(blake2b(ascii((status.st_ino, generation)).encode(), digest_size=6).digest())
