import numpy as np
import pytest

from nbfilter.model.spam import tables
from nbfilter.model.spam.tables import DenseTable, SparseTable


@pytest.mark.parametrize("crowded", [10_000, 300])
def test_a_sparse_table_adds_to_its_base_as_a_dense_one_would(monkeypatch, crowded):
    monkeypatch.setattr(tables, "_CROWDED", crowded)
    monkeypatch.setattr(tables, "_SMALL_RUN", 20)
    draw = np.random.default_rng(0)
    base, expected = DenseTable(), DenseTable()
    sparse = SparseTable()
    for turn in range(200):
        slots, amounts = draw.integers(0, 1000, 12), draw.integers(-9, 9, 12, dtype=np.int32)
        for table in (base if turn % 5 == 0 else sparse, expected):
            table.count(slots, turn % 2, 1)
            table.shift(slots, amounts)
        asked = draw.integers(0, 1100, 50)
        sparse.add_to(found := base.look_up(asked), asked)
        assert (found == expected.look_up(asked)).all()


def test_a_dense_table_takes_16_mb_until_a_count_outgrows_that_and_loses_nothing():
    table, slots = DenseTable(), np.array([5, tables.SLOTS - 1])
    table.write(slots, np.array([[65_534, 1], [2, 65_535], [-70_000, 70_000]], np.int32))
    table.count(slots, 0, 1)
    assert table.nbytes == 16 << 20
    table.count(slots, 1, 1)
    table.shift(slots, np.array([-1, 1], np.int32))
    assert table.read(slots).tolist() == [[65_535, 2], [3, 65_536], [-70_001, 70_001]]
    assert np.count_nonzero(table.read()) == 6


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 5000])
@pytest.mark.parametrize("spread", [1, 400])
def test_a_sparse_table_finds_its_slots_however_they_lie(size, spread):
    slots = np.append(np.arange(size) * spread, tables.SLOTS - 1)
    sparse, asked = SparseTable(), np.concatenate((slots, slots[:-1] + 1, [tables.SLOTS - 2]))
    sparse.shift(slots, (slots + 1).astype(np.int32))
    sparse.count(slots, 0, -1)
    sparse.add_to(found := np.zeros((3, len(asked)), np.float32), asked)
    is_held = np.isin(asked, slots)
    assert (found == [-1 * is_held, 0 * is_held, (asked + 1) * is_held]).all()
