import pytest

from data_pipelines.atomic import atomic_output
from data_pipelines.errors import InputError


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "hits.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_output(path, overwrite=True) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "hits.csv"
    with pytest.raises(InputError, match="--overwrite"), atomic_output(path, overwrite=False) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"
