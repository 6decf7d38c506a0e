"""Arrays to compact blobs and back. A damaged blob is a StoreError."""

import threading

import numpy as np
import zstandard
from numpy.typing import NDArray

from nbfilter.errors import StoreError
from nbfilter.features import Features


class Packer(threading.local):
    """Bytes of like weight are put together first, which leaves long runs of zeros to compress."""

    def __init__(self) -> None:
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self._decompress = zstandard.ZstdDecompressor().decompress
        # The damaged entries that the log has been told of.
        self.reported: set[int] = set()

    def pack(self, numbers: NDArray[np.uint32]) -> bytes:
        return self._compress(numbers.astype("<u4", copy=False).view(np.uint8).reshape(-1, 4).T.tobytes())

    def unpack(self, blob: bytes) -> NDArray[np.uint32]:
        try:
            planes = np.frombuffer(self._decompress(blob), dtype=np.uint8).reshape(4, -1)
        except (zstandard.ZstdError, TypeError, ValueError, MemoryError) as error:
            raise StoreError(f"the database is damaged ({error}); restore a backup") from error
        numbers = np.empty((planes.shape[1], 4), dtype=np.uint8)
        numbers[:, 0], numbers[:, 1], numbers[:, 2], numbers[:, 3] = planes
        return numbers.view("<u4").ravel()

    def pack_features(self, features: Features) -> bytes:
        gaps = features.copy()
        gaps[1:] -= features[:-1]
        return self.pack(gaps)

    def unpack_features(self, blob: bytes) -> Features:
        return self.unpack(blob).cumsum(dtype=np.uint32)
