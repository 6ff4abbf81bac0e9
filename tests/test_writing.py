"""Output keeps cells as typed, never runs in a spreadsheet and appears whole or not at all."""

import csv
import datetime
import decimal
import gzip
import io
from contextlib import suppress
from functools import partial

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.errors import InputError, UsageError
from carclust.observer import Observer
from carclust.settings import Reading
from carclust.tables.read.source import open_table
from carclust.tables.table import Lines
from carclust.tables.write import xlsx as xlsx_module
from carclust.tables.write.csv import csv_lines
from carclust.tables.write.output import open_output
from carclust.tables.write.overwriting import refuse_overwriting

BATCH = pa.record_batch(
    {
        "id": ["007", " a ", None],
        "name": ['15" car', "a,b", "=1+1"],
        "cluster": [0, None, 2],
        "segment": pa.array(["big, fast", None, "small"]).dictionary_encode(),
        "confidence": [0.25, float("nan"), 1.0],
    }
)
HEADER = "id,name,cluster,segment,confidence\n"
LINES = '007,"15"" car",0,"big, fast",0.25\n a ,"a,b",,,\n,\'=1+1,2,small,1\n'


def write(path, *batches, bom=False):
    with open_output(path, bom) as output:
        for batch in batches:
            output.write(batch)
    return path


def line(cell):
    return csv_lines([pa.array([cell]), pa.array([""])], "\x1f").to_pybytes().decode()[:-2]


def test_csv_quotes_only_what_needs_it(tmp_path):
    assert write(tmp_path / "o.csv", BATCH, BATCH).read_bytes().decode() == HEADER + LINES * 2


def test_the_extension_chooses_the_format(tmp_path):
    zipped = write(tmp_path / "o.CSV.gz", BATCH).read_bytes()
    assert gzip.decompress(zipped).decode() == HEADER + LINES
    assert write(tmp_path / "o.tsv", BATCH).read_text().splitlines()[2] == " a \ta,b\t\t\t"
    stored = pq.read_table(write(tmp_path / "o.parquet", BATCH, BATCH))
    assert stored["name"].to_pylist() == BATCH["name"].to_pylist() * 2
    assert stored["cluster"].to_pylist() == [0, None, 2] * 2
    with pytest.raises(UsageError, match=r"\.xlsx"):
        write(tmp_path / "o.xls", BATCH)


def test_standard_output_takes_csv_with_a_mark_on_request(capsysbinary):
    write(None, BATCH, bom=True)
    assert capsysbinary.readouterr().out == (HEADER + LINES).encode("utf-8-sig")


@pytest.mark.parametrize(
    ("suffix", "load"),
    [
        ("csv", pd.read_csv),
        ("parquet", pd.read_parquet),
        ("xlsx", partial(pd.read_excel, engine="openpyxl")),
    ],
)
def test_no_rows_still_give_the_header(tmp_path, suffix, load):
    frame = load(write(tmp_path / f"o.{suffix}", BATCH.slice(0, 0)))
    assert (list(frame.columns), len(frame)) == (BATCH.schema.names, 0)


@pytest.mark.parametrize(
    "cell",
    [
        "=A1",
        "=",
        "@home",
        "+SUM(A1:A2)",
        "-2+3",
        "-A1",
        "-$B$2",
        "+1-2",
        "-cmd|x!A0",
        "\t=1",
        "-(1)",
    ],
)
def test_what_a_spreadsheet_would_run_is_guarded(cell):
    assert line(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell",
    ["-1", "-kg", "+", "-", "-1.5e-3", "+1E+5", "-km/h", "-L/100km", "-$5", "-5%", "a=b", "-1,5"],
)
def test_harmless_cells_are_untouched(cell):
    assert line(cell) == cell


def test_names_are_guarded_too(tmp_path):
    assert write(tmp_path / "o.csv", pa.record_batch({"=x": [None]})).read_text() == '\'=x\n""\n'


def test_any_parquet_type_becomes_text():
    values = [
        True,
        datetime.datetime(2024, 3, 1, 9),
        decimal.Decimal("1.50"),
        [1, 2],
        b"\xff",
        None,
    ]
    written = csv_lines([pa.array([value]) for value in values], ",").to_pybytes()
    assert written == b'true,2024-03-01 09:00:00,1.50,"[1, 2]",\\xff,\n'


@given(
    st.lists(st.tuples(*[st.none() | st.text(',"\r\n\0 é车x', max_size=4)] * 3)), st.integers(0, 3)
)
def test_a_csv_parser_gets_the_cells_back(rows, skipped):
    columns = [pa.array([row[i] for row in rows], pa.string())[skipped:] for i in range(3)]
    written = io.StringIO(csv_lines(columns, ",").to_pybytes().decode(), newline="")
    assert list(csv.reader(written)) == [[cell or "" for cell in row] for row in rows[skipped:]]


@given(
    st.lists(st.lists(st.text(' =-1é;"', max_size=2), min_size=2, max_size=3), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r", "\r\n", ",\n", "\n\n"]),
    st.sampled_from([[0, 1, 2], [1, 0, 2], [0, 1]]),
)
def test_copying_the_input_lines_changes_nothing(tmp_path, rows, delimiter, line_end, kept):
    text = "".join(delimiter.join(row) + line_end for row in [["a", "b", "c"], *rows])
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    reading = Reading(delimiter=delimiter, encoding="utf-8")
    with suppress(InputError), open_table(path, reading, Observer(), ["a", "b", "c"]) as table:
        for batch in table.batches():
            columns = [*batch.cells.select(kept).columns, pa.repeat("x,y", len(batch.cells))]
            assert csv_lines(columns, ",", batch.lines) == csv_lines(columns, ",")


def test_plain_lines_are_copied():
    cells = pa.record_batch({"a": ["x"], "b": ["y"]})
    marked = Lines(b"X,Y\n", cells)
    assert csv_lines([*cells.columns, pa.array([1])], ",", marked).to_pybytes() == b"X,Y,1\n"


@pytest.mark.parametrize("last", [None, 0.00005, -0.0, 1.5, float("nan")])
def test_many_shares_are_spelt_as_a_few_are(last):
    column = pa.array([*(n / 10_000 for n in range(10_001)), last])
    halves = (csv_lines([half, half], ",").to_pybytes() for half in (column[:5000], column[5000:]))
    assert csv_lines([column, column], ",").to_pybytes() == b"".join(halves)


def test_xlsx_holds_strings_as_strings(tmp_path):
    markup = BATCH.slice(0, 1).set_column(1, "name", pa.array(["<r><t>x</t></r>"]))
    sheet = openpyxl.load_workbook(write(tmp_path / "o.xlsx", BATCH, markup)).active
    assert [cell.value for cell in sheet[2]] == ["007", '15" car', 0, "big, fast", 0.25]
    assert (sheet["B4"].value, sheet["B4"].data_type) == ("=1+1", "s")
    assert sheet["B5"].value == "<r><t>x</t></r>"


def test_xlsx_limits_are_errors_and_leave_no_file(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="row 1 has more in column 'text'"):
        write(tmp_path / "o.xlsx", pa.record_batch({"text": ["x" * 40_000]}))
    monkeypatch.setattr(xlsx_module, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="at most 5 rows"):
        write(tmp_path / "o.xlsx", BATCH, BATCH)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["o.csv", "o.csv.gz", "o.parquet", "o.xlsx"])
def test_a_failure_keeps_the_old_file(tmp_path, name):
    path = tmp_path / name
    path.write_text("yesterday")
    with pytest.raises(KeyboardInterrupt), open_output(path) as output:
        output.write(BATCH)
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("yesterday", [path])


def test_the_input_is_never_the_output(tmp_path):
    table = tmp_path / "cars.csv"
    table.write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(table)
    (tmp_path / "hard.csv").hardlink_to(table)
    for name in ["cars.csv", "soft.csv", "hard.csv", "new/../cars.csv"]:
        with pytest.raises(InputError, match="is the input"):
            refuse_overwriting([tmp_path / name], [pd.DataFrame(), "-", str(table)])
    refuse_overwriting([tmp_path / "labels.csv"], [table])
