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
