"""Workbooks, Parquet and JSON keep their types, on the way in and on the way out."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import zipfile
from decimal import Decimal
from itertools import cycle
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from carclust.errors import InputError
from carclust.settings import Reading
from carclust.tables.cells import as_text, declared_unit
from carclust.tables.number_format import NumberFormat
from carclust.tables.read.source import open_table
from tests.planning import Recorder
from tests.support import KMEANS, ROOT, groups, invoke, read
from tests.test_reading import BODY, CLEAN, HEADER, NAMES, ROWS, read_source
from tests.test_writing import write


def workbook(path, frame, **formats):
    book = openpyxl.Workbook()
    book.active.append(list(frame))
    for row in frame.itertuples(index=False):
        book.active.append(list(row))
    for column in book.active.columns:
        for cell in column[1:]:
            cell.number_format = formats.get(column[0].value, cell.number_format)
    book.save(path)
    return path


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


def fit(table, *options):
    invoke("run", table, "-k", 3, *KMEANS, "--ignore", "group", "-o", "fitted.csv", *options)
    return read("fitted.csv")[["cluster", "confidence", "issues"]]


@pytest.mark.parametrize(
    ("value", "code", "cell"),
    [
        (0.51, "0%", "51%"),
        (0.075, "0.00%", "7.5%"),
        (0.29, '0" %"', "0.29 %"),
        (13495, "[$€-407]#,##0.00", "€13495"),
        (-1.955, '#,##0.00\\ "€";[Red]\\-#,##0.00\\ "€"', "-1.9550 €"),
        (5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$5"),
        (123, "00000", "00123"),
        (16.8, '0 "kg"', "16.8 kg"),
        (1.955, "#,##0.0", 1.955),
        (45000, '0,"K"', 45000),
        (45352, "d/m/yyyy", datetime.date(2024, 3, 1)),
        (45352.5, "d/m/yyyy h:mm", datetime.datetime(2024, 3, 1, 12)),
    ],
)
def test_a_format_keeps_its_meaning(tmp_path, value, code, cell):
    frame = pd.DataFrame({"name": ["a"], "value": [value]})
    assert read_source(workbook(tmp_path / "t.xlsx", frame, value=code))[1] == [["a", cell]]


@given(
    st.builds(
        NumberFormat, st.sampled_from(["", "€"]), st.just("%"), st.booleans(), st.integers(0, 6)
    ),
    st.decimals(-(10**6), 10**6, places=4).map(float),
    st.sampled_from(".,"),
)
def test_a_shown_number_gives_back_the_stored_one(shown, value, mark):
    assert shown.value(shown.text(value, mark)) == value


@pytest.mark.parametrize("beside", ["another column", "the same column"])
def test_a_typed_number_is_never_guessed_again(here, beside):
    frame = groups([20, 20, 20]).assign(mass=[1.955, 2.125, 1.375] * 20).astype(object)
    frame["screen"] = ["16,8 Zoll", "13,3 Zoll", "15,6 Zoll"] * 20
    if beside == "the same column":
        frame.loc[57:, "mass"] = ["1,9", "2,15", "1,4"]
    fit(workbook("t.xlsx", frame), "--cleaned", "cleaned.csv")
    cleaned = pd.read_csv("cleaned.csv")
    assert cleaned["mass"][:3].tolist() == [1.955, 2.125, 1.375]
    assert cleaned["screen"][0] == 16.8


@pytest.mark.parametrize(
    ("fitted_as", "scale", "code"),
    [
        ("{:.0%}", 1, "0%"),
        ("{:g}", 1, "0%"),
        ("{:g}", 3, "0%"),
        ("percent with no sign", 1, "0%"),
        ("{:g}", 100, '0 "Stück"'),
    ],
)
def test_formatted_numbers_get_the_labels_of_the_fitted_text(here, fitted_as, scale, code):
    frame = groups([20, 20, 20], spread=5)
    share = ((frame["price"] - frame["price"].min()) / 50 * scale).round(2)
    texts = (share * 100).round() if "{" not in fitted_as else share.map(fitted_as.format)
    frame.assign(share=texts).to_csv("t.csv", index=False)
    wanted = fit("t.csv")
    sheet = workbook("t.xlsx", frame.assign(share=share), share=code)
    assert invoke("predict", sheet).frame[list(wanted)].equals(wanted)


def test_a_model_of_format_1_reads_formatted_numbers_as_before(tmp_path):
    models = ROOT / "tests" / "models" / "v1"
    frame = pd.read_csv(models / "products.csv")
    codes = cycle(["0%", '0.0 "Stück"', "[$€]#,##0", "00000000"])
    formats = dict(zip(frame.select_dtypes("number"), codes, strict=False))
    sheet = workbook(tmp_path / "t.xlsx", frame.astype(object).where(frame.notna()), **formats)
    tables = (sheet, models / "products.csv")
    found, wanted = (invoke("predict", t, "--model", models / "kmeans").frame for t in tables)
    assert formats and found.iloc[:, -4:].equals(wanted.iloc[:, -4:])


def test_a_workbook_comes_back_with_its_numbers_and_formats(here):
    frame = groups([20, 20, 20]).assign(share=0.515, code=123, since=datetime.date(2024, 3, 1))
    sheet = workbook("t.xlsx", frame, share="0.0%", code="00000", price='0.00 "€"')
    fit(sheet)
    invoke("predict", sheet, "-o", "out.xlsx")
    row = {
        column[0].value: column[1] for column in openpyxl.load_workbook("out.xlsx").active.columns
    }
    assert [row[name].value for name in ("share", "code", "price")] == [0.515, 123, frame.price[0]]
    assert row["since"].value == datetime.datetime(2024, 3, 1)
    assert read_source("out.xlsx")[1][0][: frame.shape[1]] == read_source(sheet)[1][0]


def test_ods_and_xls_have_formats_too(tmp_path):
    def cell(shown, kind="string", value=""):
        typed = f'office:value-type="{kind}"' + f' office:value="{value}"' * bool(value)
        return f"<table:table-cell {typed}><text:p>{shown}</text:p></table:table-cell>"

    rows = [
        "".join(map(cell, ["name", "share", "code", "mass"])),
        cell("a")
        + cell("51 %", "percentage", 0.51)
        + cell("007", "float", 7)
        + cell("1,96", "float", 1.955),
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body += '<table:table-row table:number-rows-repeated="1048574"><table:table-cell '
    body += 'table:number-columns-repeated="16384"/></table:table-row>'
    content = f'<office:document-content><table:table table:name="Cars">{body}</table:table>'
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"{content}</office:document-content>")
    sheet = (book := xlwt.Workbook()).add_sheet("Cars")
    cells = {
        "name": ("a", "@"),
        "share": (0.51, "0 %"),
        "code": (7, "000"),
        "mass": (1.955, "0.00"),
    }
    for position, (name, (value, code)) in enumerate(cells.items()):
        sheet.write(0, position, name)
        sheet.write(1, position, value, xlwt.easyxf(num_format_str=code))
    book.save(tmp_path / "t.xls")
    for name in ("t.ods", "t.xls"):
        assert read_source(tmp_path / name) == (list(cells), [["a", "51 %", "007", 1.955]])


@pytest.mark.parametrize("stray", ["XFD1048576", "Z1048576", "H1500"])
def test_a_stray_cell_far_away_is_named(tmp_path, stray):
    book = openpyxl.Workbook()
    for row in [NAMES, *ROWS * (90 if stray == "H1500" else 1)]:
        book.active.append(row)
    book.active[stray] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=stray):
        read_source(tmp_path / "t.xlsx")


def test_parquet_keeps_what_spark_and_pandas_meant(tmp_path):
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"until": ends}), path, use_deprecated_int96_timestamps=True)
    assert read_source(path)[1] == [[end] for end in ends]
    frame = pd.DataFrame(
        {"month": pd.period_range("2015-01", periods=2, freq="M")},
        pd.RangeIndex(100, 110, 5, name="sku"),
    )
    frame.to_parquet(path)
    assert read_source(path) == (["sku", "month"], [[100, "2015-01"], [105, "2015-02"]])
    assert as_text(pa.array([datetime.timedelta(minutes=90)])).to_pylist() == ["5400 s"]


def test_a_duration_is_a_feature(here):
    frame = groups([20, 20, 20])
    frame.assign(charging=pd.to_timedelta(frame.pop("power").round(), "min")).to_parquet(
        "t.parquet"
    )
    fit("t.parquet", "--cleaned", "cleaned.csv")
    assert pd.read_csv("cleaned.csv")["charging"].between(2400, 4800).all()


def test_xlsx_output_keeps_types_where_a_sheet_can(tmp_path):
    kept = [True, datetime.datetime(9999, 12, 31), datetime.timedelta(hours=30), datetime.time(9)]
    changed = {
        Decimal("13495.50"): 13495.5,
        Decimal("12345678901234567.5"): "12345678901234567.5",
        datetime.date(1850, 1, 1): "1850-01-01",
    }
    batch = pa.record_batch({f"c{n}": [value] for n, value in enumerate([*kept, *changed])})
    sheet = openpyxl.load_workbook(write(tmp_path / "o.xlsx", batch)).active
    assert [cell.value for cell in sheet[2]] == [*kept, *changed.values()]


RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
PACKED = {
    "json lines": LINES.encode(),
    "json lines from Windows": LINES.replace("\n", "\r\n").encode("utf-16"),
    "json lines with remarks": f"```jsonl\n// exported today\n{LINES}```".encode(),
    "json array": json.dumps(RECORDS, indent=2).encode(),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zstd in two frames": b"".join(
        pa.compress(text.encode(), "zstd", asbytes=True) for text in (HEADER, BODY)
    ),
    "zstd json lines": pa.compress(LINES.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip with notes": zipped(cars_csv=CLEAN, README_txt="Cars", **{"_hidden_csv": "x"}),
    "zipped parquet": zipped(cars_parquet=pd.DataFrame(RECORDS).to_parquet()),
    "blank lines": gzip.compress(f"{HEADER}{chr(10) * 10_000_000}{BODY}".encode(), 1),
}


@pytest.mark.parametrize("kind", PACKED)
def test_other_formats_read_as_the_clean_file(tmp_path, kind):
    (path := tmp_path / "table").write_bytes(PACKED[kind])
    assert read_source(path) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(a_csv=CLEAN, b_csv=CLEAN), r"2 files \(a.csv, b.csv\)"),
        (PACKED["zstd"][:-9], "cut short"),
        (json.dumps({"cars": RECORDS}).encode(), "table inside"),
        (json.dumps([NAMES, *ROWS]).encode(), "each row is one object"),
    ],
    ids=["two tables", "cut zstd", "wrapped json", "json lists"],
)
def test_what_is_not_one_whole_table_is_refused(tmp_path, content, cause):
    (path := tmp_path / "table").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_source(path)


def test_json_keys_may_come_late_nest_and_mix_types(tmp_path):
    lines = ['{"mass": 1.955, "size": {"w": 1}}', '{"mass": "2,5 kg", "new": true, "size": null}']
    (path := tmp_path / "t.jsonl").write_text("\n".join(lines))
    assert read_source(path) == (
        ["mass", "size.w", "new"],
        [["1,9550", 1, None], ["2,5 kg", None, True]],
    )


@pytest.mark.parametrize("units", [",,-,€,kg", ",,,[€],(kg)", "Unit,,n/a,in €,kg"])
def test_a_row_of_units_is_no_product_and_reaches_the_columns(tmp_path, units):
    Path(path := tmp_path / "t.csv").write_text(f"{HEADER}{units}\n{BODY}", "utf-8")
    with open_table(path, Reading(), Recorder()) as table:
        (batch,) = table.batches()
    assert len(batch.cells) == len(ROWS)
    assert list(map(declared_unit, batch.cells.schema)) == ["", "", "", "€", "kg"]


def test_units_and_signs_in_utf_8_give_the_model_of_the_bare_numbers(here):
    frame = groups([20, 20, 20])
    header, body = frame.to_csv(index=False).split("\n", 1)
    Path("bare.csv").write_text(f"{header}\n{body}")
    Path("units.csv").write_text(f"{header}\n€,kW,-,cm,,\n{body}", "utf-8")
    frame.assign(price=frame["price"].map("€{}".format)).to_csv("signs.csv", index=False)
    wanted = fit("bare.csv")
    for table in ("units.csv", "signs.csv"):
        assert fit(table).equals(wanted)
        plan = json.loads(Path("saves/manifest.json").read_bytes())["plan"]
        assert plan["columns"][0]["unit"] == "€"
    assert read("fitted.csv")["price"][0] == f"€{frame['price'][0]}"
