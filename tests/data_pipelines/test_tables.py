import pandas as pd
import pytest

from data_pipelines.errors import InputError
from data_pipelines.tables import read_table

CLEAN = "file,label,tons\na.png,Forêt,1.5\nb.png,water,1200\n"


def rows(path):
    table = read_table(path, ["file"])
    return [*zip(table.column("file"), table.column("label"), table.numbers("tons"), strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffFile;Label;Tons\r\na.png;Forêt;1,5\r\n;;\r\nb.png;water;1.200\r\n",
        'Field labels, 2026\n\nfile\tlabel\ttons\n a.png \t"Forêt"\t1.50\n\nb.png\twater\t1,200\n\n',
        'sep=,\n,FILE,LABEL,TONS,\n0,a.png,Forêt,"1,5",\n1,b.png,water,"1 200",\n',
    ],
)
def test_spreadsheet_spellings_read_alike(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text, newline="")
    assert rows(path) == [("a.png", "Forêt", 1.5), ("b.png", "water", 1200)]


def test_excel_and_json_lines_read_as_csv_does(tmp_path):
    (clean := tmp_path / "labels.csv").write_text(CLEAN)
    pd.read_csv(clean).to_excel(tmp_path / "labels.xlsx", startrow=2, index=False)
    pd.read_csv(clean).to_json(tmp_path / "labels.jsonl", orient="records", lines=True)
    assert rows(tmp_path / "labels.xlsx") == rows(tmp_path / "labels.jsonl") == rows(clean)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (b'file,label,tons\na.png,x,"1,200"\n', "1,200 in line 2 could be a fraction or thousands"),
        (b"file,label,tons\na.png,x,n/a\n", "'n/a' in line 2"),
        (b"file,label,tons\na.png,x,1,5\n", "line 2 has more cells"),
        pytest.param(b"file" + b",x" * 250_000, "limit of 250,000 columns", id="wide"),
        (b"a.png,x,1\n", "needs a header with a column named file"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, cause):
    (path := tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        rows(path)


def test_a_cell_that_is_spelt_like_a_column_does_not_make_its_row_the_header(tmp_path):
    (path := tmp_path / "stops.csv").write_text(",name,category\n0,Central,station\n")
    assert read_table(path, ["name", "category", "station"]).column("name").tolist() == ["Central"]
