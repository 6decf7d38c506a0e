import pytest

from nbfilter.errors import InputError
from nbfilter.evaluation.index import is_index, read_site


@pytest.fixture
def index(tmp_path):
    for name in ("a.eml", "b  c.eml"):
        (tmp_path / name).write_text(name)
    return tmp_path / "index"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_index_as_people_save_it(index, end):
    lines = ["\ufeffSPAM a.eml", "", " \t", "Ham   b  c.eml ", f"Счета 2024\t\t{index.parent}/a.eml"]
    index.write_bytes(end.join(lines).encode())
    assert is_index(index)
    found = [(mail.label, mail.source.read()) for mail in read_site(index)]
    assert found == [("spam", b"a.eml"), ("ham", b"b  c.eml"), ("Счета 2024", b"a.eml")]


@pytest.mark.parametrize(
    "line", [b"spam", b"spam gone", b"unsure a.eml", b"ham .", b"\xff a.eml", b"ham a\0"]
)
def test_a_bad_line_is_named(index, line):
    index.write_bytes(b"ham a.eml\n\n" + line)
    with pytest.raises(InputError, match="index, line 3: "):
        read_site(index)
