"""The shared model as chunks of the database, so that opening it need not replay the whole ledger.

Chunks that are damaged are logged, and the model is counted again from the ledger.
"""

import logging
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

import msgspec
import numpy as np

from nbfilter.errors import StoreError
from nbfilter.model.parameters import Parameters
from nbfilter.model.spam.scoring import SharedSpam
from nbfilter.model.spam.tables import COLUMNS, SLOTS
from nbfilter.store.ledger import Ledger
from nbfilter.store.packing import Packer

log = logging.getLogger(__name__)

_CHUNK_SLOTS = 1 << 15
# Release 0.1.0 wrote these alone, with no checksum after them.
_COUNTS = 1 + 2 * SLOTS // _CHUNK_SLOTS
_DAMAGED = "the saved counts are damaged; run `nbfilter db rebuild`"


class DamagedCountsError(StoreError):
    """The chunks cannot be read, or are not as they were written."""


class _Totals(msgspec.Struct, array_like=True):
    features: list[int]
    members: tuple[list[int], list[int]]
    supports: tuple[list[int], list[int]]
    amounts: dict[int, int]


def totals_of(model: SharedSpam) -> _Totals:
    return _Totals(model.own_features, model.members, model.supports, model.amounts)


def chunks_of(model: SharedSpam, packer: Packer) -> list[bytes]:
    counts = list(_counts_of(model, packer))
    return [*counts, _checksum(counts)]


def _checksum(chunks: list[bytes]) -> bytes:
    checksum = 0
    for chunk in chunks:
        checksum = crc32(chunk, checksum)
    return checksum.to_bytes(4)


def _counts_of(model: SharedSpam, packer: Packer) -> Iterator[bytes]:
    """The totals, then the table: for each run of slots, a bitmap of the cells in use and their values."""
    yield msgspec.msgpack.encode(totals_of(model))
    for start in range(0, SLOTS, _CHUNK_SLOTS):
        cells = model.table.read(slice(start, start + _CHUNK_SLOTS)).T.reshape(-1)
        used = cells != 0
        values = cells.compress(used)
        yield packer.pack(np.packbits(used).view("<u4"))
        # The sign goes in the lowest bit, which leaves the high bytes of small numbers zero.
        yield packer.pack(((values << 1) ^ (values >> 31)).view(np.uint32))


def recount(ledger: Ledger, parameters: Parameters) -> SharedSpam:
    """The model as of the latest change, from the ledger alone."""
    model = SharedSpam(parameters)
    recall = lru_cache(maxsize=1024)(lambda entry_id: model.vector(ledger.features(entry_id)))
    for entry in ledger.shared_lessons():
        model.apply(entry, model.vector(entry.features), True, recall)
    return model


def restore(ledger: Ledger, parameters: Parameters) -> tuple[SharedSpam, int]:
    """The model, and the number of the last change in it."""
    try:
        if model := saved(ledger, parameters):
            return model, ledger.state().checkpoint
    except DamagedCountsError as error:
        log.warning("%s", error)
    return recount(ledger, parameters), ledger.state().head


def saved(ledger: Ledger, parameters: Parameters) -> SharedSpam | None:
    """The model as of the checkpoint, if there is one."""
    if not (chunks := ledger.chunks()):
        return None
    chunks, checksum = chunks[:_COUNTS], chunks[_COUNTS:]
    model = SharedSpam(parameters)
    try:
        if checksum not in ([], [_checksum(chunks)]):
            raise DamagedCountsError(_DAMAGED)
        totals = msgspec.msgpack.decode(chunks[0], type=_Totals)
        for start, bitmap, packed in zip(
            range(0, SLOTS, _CHUNK_SLOTS), chunks[1::2], chunks[2::2], strict=True
        ):
            used = np.flatnonzero(np.unpackbits(ledger.packer.unpack(bitmap).view(np.uint8)).view(np.bool_))
            folded = ledger.packer.unpack(packed)
            cells = np.zeros(_CHUNK_SLOTS * COLUMNS, np.int32)
            cells[used] = (folded >> 1).view(np.int32) ^ -(folded & 1).view(np.int32)
            model.table.write(slice(start, start + _CHUNK_SLOTS), cells.reshape(-1, COLUMNS).T)
    except (msgspec.DecodeError, ValueError, TypeError, IndexError, StoreError) as error:
        raise DamagedCountsError(_DAMAGED) from error
    model.own_features, model.members, model.supports = totals.features, totals.members, totals.supports
    model.own_messages = [len(side) for side in model.members]
    model.amounts = totals.amounts
    return model
