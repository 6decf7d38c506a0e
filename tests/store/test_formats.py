"""A database of each format, as its release wrote it from made-up mail. The files must never be changed."""

import gzip
import json
from pathlib import Path

import pytest

from nbfilter import Filter
from nbfilter.store.schema import FORMAT, TABLES

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_it_opens_whole_and_gives_the_same_verdicts(tmp_path, number):
    (tmp_path / "old.db").write_bytes(gzip.decompress((FORMATS / f"{number}.db.gz").read_bytes()))
    expected = json.loads((FORMATS / f"{number}.json").read_text())
    with Filter(tmp_path / "old.db") as model:
        assert (model.verify(), model.status().classes) == ([], expected["classes"])
        for case in expected["cases"]:
            verdict = model.classify(case["message"].encode(), case["user"])
            assert verdict.label == case["label"]
            assert verdict.posteriors == pytest.approx(case["posteriors"], abs=1e-4)
        with model.database.reading() as session:
            for table in TABLES:
                columns = session.run("SELECT name FROM pragma_table_info(?)", [table.name])
                assert [name for (name,) in columns] == list(table.columns)
