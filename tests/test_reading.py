"""Files as people save them read as the clean file does, or are refused with the cause."""

import csv
import datetime
import gzip
import io
import json
import os
import sys
import threading

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.errors import InputError, UsageError
from carclust.settings import Reading
from carclust.tables import limits
from carclust.tables.headers import distinct_names, header_key
from carclust.tables.read import blocks, decoding
from carclust.tables.read.source import open_table
from tests.planning import Recorder

NAMES = ["id", "name", "fuel", "price", "weight"]
ROWS = [
    [f"{n:03}", f"model {n}", ["gas", "diesel"][n % 2], f"{9000 + 37 * n}", f"{n * 7 % 5}.50"]
    for n in range(1, 13)
]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


CLEAN = as_csv([NAMES, *ROWS])
HEADER, BODY = as_csv([NAMES]), as_csv(ROWS)


def read_source(source, expected=(), observer=None, **options):
    with open_table(source, Reading(**options), observer or Recorder(), expected) as table:
        batches = [batch.cells for batch in table.batches()]
        return table.columns, [list(row.values()) for cells in batches for row in cells.to_pylist()]


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "table.dat"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda content, *arguments, **options: read_source(save(content), *arguments, **options)


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(limits, "batch_bytes", lambda columns: 20)
    monkeypatch.setattr(blocks, "_LOOKAHEAD_BYTES", 3)
    monkeypatch.setattr(decoding, "PIECE_BYTES", 64)


SAME_TABLE = {
    "semicolons": as_csv([NAMES, *ROWS], delimiter=";"),
    "tabs": as_csv([NAMES, *ROWS], delimiter="\t"),
    "pipes": as_csv([NAMES, *ROWS], delimiter="|"),
    "all quoted": as_csv([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces before quotes": as_csv([NAMES, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "sep line": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";"),
    "title": "Cars\n\n" + CLEAN,
    "title with commas": "Cars, vans, 2024\n" + CLEAN.replace(",", ";"),
    "title with a year": "2024 prices\n" + CLEAN,
    "title with a stray quote": 'Cars with 17" wheels\n' + CLEAN,
    "padded titles": "Cars,,,,\nExported,2024-03-01,,,\n,,,,\n" + CLEAN,
    "group names": "Product,,,Figures,\n" + CLEAN,
    "units": HEADER + ",,,$,kg\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n ,,,,\n   \n", 3) + ",,,,\n\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing delimiter in rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header": HEADER.replace("\n", ",\n") + BODY,
    "trailing delimiter in some rows": HEADER + BODY.replace("\n", ",\n", 2),
    "leading column": as_csv([["", *row] for row in [NAMES, *ROWS]]),
    "padded names": HEADER.replace(",", " , ") + BODY,
    "totals": CLEAN + "Total,,,110886,30\n",
    "source line": CLEAN + "Source: dealers\n",
    "remark set apart": CLEAN + ",,,,\nPrices include tax,,,,\nAsk your dealer,,,,\n",
    "row count": CLEAN + "(12 rows)\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": HEADER + as_csv(ROWS[:5]) + HEADER + as_csv(ROWS[5:]),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_a_file_reads_as_the_clean_one(read, kind):
    assert read(SAME_TABLE[kind]) == (NAMES, ROWS)
    assert read(SAME_TABLE[kind], NAMES) == (NAMES, ROWS)


@pytest.mark.parametrize("kind", ["totals", "source line", "repeated header", "units"])
def test_a_skipped_line_among_the_rows_is_reported_once(save, kind):
    listener = Recorder()
    with open_table(save(SAME_TABLE[kind]), Reading(), listener) as table:
        list(table.batches()), list(table.batches())
    assert len(listener.warnings) == 1


@pytest.mark.parametrize("row", [",model 13,,,", "013,,,,", "013,Total,gas,9500,1.5", ",,,,-"])
def test_a_sparse_product_is_neither_footer_nor_units(read, row):
    assert read(f"{CLEAN}{row}\n")[1] == [*ROWS, row.split(",")]
    assert read(f"{HEADER}{row}\n{BODY}")[1] == [row.split(","), *ROWS]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Citroën voiture électrique à 9 €"),
        ("cp1250", "Škoda černá s příslušenstvím"),
        ("cp1251", "Лада Гранта седан"),
        ("shift_jis", "トヨタの新しい自動車はガソリンで走ります"),
        ("big5", "豐田的中型電動汽車"),
        ("euc_kr", "현대 자동차 휘발유"),
        *(("utf-8", name) for name in ["€", "₹", "Core™ i5", "0.13 μm"]),
        ("gb18030", "比亚迪秦的中型电动汽车"),
        ("utf-8", "Škoda 车"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 40_000])
def test_the_encoding_is_found_however_late_it_shows(save, encoding, name, plain_rows):
    content = CLEAN + BODY * (plain_rows // 12) + BODY.replace("model", name)
    with open_table(save(content.encode(encoding)), Reading(), Recorder()) as table:
        assert list(table.batches())[-1].cells["name"][-1].as_py() == f"{name} 12"


def test_options_override_what_is_found(read):
    content = "имя~цена\nлада~5\n".encode("cp1251")
    assert read(content, encoding="cp1251", delimiter="~") == (["имя", "цена"], [["лада", "5"]])
    assert read(CLEAN, header=False)[1] == [NAMES, *ROWS]
    assert read(BODY, header=True) == (ROWS[0], ROWS[1:])


@pytest.mark.parametrize(
    "option", [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": ""}]
)
def test_a_wrong_option_is_a_usage_error(read, option):
    with pytest.raises(UsageError):
        read(CLEAN, **option)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (BODY, [f"column_{n}" for n in range(1, 6)]),
        ("Cars\n" + BODY, [f"column_{n}" for n in range(1, 6)]),
        ("y,n\nn,n\ny,y\n", ["column_1", "column_2"]),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"]),
        ("make,fuel\naudi,gas\nbmw,gas\n", ["make", "fuel"]),
        ("make,2022,2023,2024\naudi,5,6,7\nbmw,8,6,7\n", ["make", "2022", "2023", "2024"]),
        ("0,1,2\n0.5,0.1,3\n0.2,0.7,4\n", ["0", "1", "2"]),
        (",price\n0,5\n1,6\n", ["column_1", "price"]),
        ("Cars,\nmake,price\naudi,5\n", ["make", "price"]),
        ("label,1x1,1x2\n5,0,0\n3,0,9\n", ["label", "1x1", "1x2"]),
        ("400.5,402.1\n" + "0.2,0.3\n0.1,0.5\n" * 5, ["400.5", "402.1"]),
        ("price\n5\n6\n", ["price"]),
        ("a,,A,a_2\n1,2,3,4\n", ["a", "column_2", "A_3", "a_2"]),
    ],
)
def test_the_header_is_told_from_the_rows(read, content, names):
    assert read(content)[0] == names


def test_a_model_settles_the_header(read):
    assert read(HEADER, NAMES) == (NAMES, [])
    assert read("Fuel \ngas\n", NAMES) == (["Fuel"], [["gas"]])
    assert read("Tonight,all,cars\nfuel,name\ngas,fuel\n", NAMES)[1] == [["gas", "fuel"]]
    assert read("audi,gas\n", ["column_1", "column_2"])[1] == [["audi", "gas"]]
    assert read("audi,5,\n", ["column_1", "column_2", "column_3"])[1] == [["audi", "5", ""]]
    assert read("column_1,column_2\naudi,gas\n", ["column_1", "column_2"])[1] == [["audi", "gas"]]


def test_a_lost_header_is_refused_unless_the_user_vouches_for_the_order(read):
    with pytest.raises(InputError, match="--no-header"):
        read(BODY, NAMES)
    assert read(BODY, NAMES, header=False) == (NAMES, ROWS)


def test_short_rows_are_padded_in_place(save):
    content = HEADER + "\n" + as_csv([ROWS[0], ROWS[1][:3], *ROWS[2:]])
    with open_table(save(content), Reading(), Recorder()) as table:
        (batch,) = table.batches()
    assert batch.short_rows.tolist() == [1]
    assert batch.cells["price"].to_pylist()[:3] == [ROWS[0][3], "", ROWS[2][3]]


def test_cells_stay_as_typed(read):
    content = CLEAN + '013, 15.6" ,NA,"a\r\n""b""", x\0\n'
    assert read(content)[1][-1] == ["013", ' 15.6" ', "NA", 'a\r\n"b"', " x\0"]


REFUSED = {
    "empty": (b"", "is empty"),
    "blank": (" \n,,\n", "is empty"),
    "header alone": (HEADER, "no rows"),
    "binary": (bytes(range(256)) * 20, "binary"),
    "cut json lines": ('{"id": 1, "price": 5}\n' * 3 + '{"id": 1, "pr', "line 4"),
    "error page": ("<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
    "zeros": (bytes(4000), "binary"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "cut parquet": (b"PAR1" + bytes(50), "Parquet"),
    "other zip": (b"PK\x03\x04" + bytes(50), "workbook"),
    "long row": (CLEAN + "013,a,b,gas,9,1\n", "line 14: the row has 6 cells"),
    "long row under a title": ('"Two\nlines"\r\n' + CLEAN + "013,a,b,gas,9,1\n", "line 16"),
    "long row into padding": (CLEAN.replace("\n", ",\n") + "013,a,b,gas,9,1,\n", "line 14"),
    "long row ending blank": (CLEAN + "013,a,gas,9,\n014,a,b,gas,9,\n", "line 15"),
    "unclosed quote": (CLEAN.replace("model 3", '"model 3'), "line 4: a cell opens with a quote"),
    "two opening quotes": (CLEAN.replace("model 1", '"model 1'), "line 2: a cell opens"),
    "unclosed among quoted": (
        SAME_TABLE["all quoted"].replace('model 3"', "model 3"),
        "line 4: a cell opens",
    ),
    "closed by an inch mark": (
        CLEAN.replace("model 3", '"model 3').replace("model 6", 'model 6"'),
        "row 3, column 'name'",
    ),
    "too wide": ("x," * limits.MAX_COLUMNS + "x\n", "the limit is 20,000"),
    "huge cell": (CLEAN + f"013,{'x' * 1_000_001},gas,9,1\n", "row 13, column 'name'"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_bad_input_is_refused_by_name(read, kind):
    content, cause = REFUSED[kind]
    with pytest.raises(InputError, match=cause) as error:
        read(content)
    assert "table.dat" in str(error.value)


def test_faults_far_into_a_file_give_their_line(read, tiny_blocks, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_ROW_BYTES", 200)
    top = (CLEAN + BODY * 3).replace("\n", "\r\n").encode()
    for fault, cause in [
        (b"1,2,3,4,5,6\n", "6 cells"),
        (b'1,"2,3,4,5\n', "quote"),
        (b"1,\xff,3,4,5\n", "utf-8"),
        (b"x" * 900 + b"\n", "longer than"),
    ]:
        with pytest.raises(InputError, match=f"line 50.*{cause}"):
            read(top + fault + top, encoding="utf-8", delimiter=",")


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder with no table"):
        read_source(tmp_path)
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_source(tmp_path / "absent.csv")


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME_TABLE["gzip"])))
    assert read_source("-") == (NAMES, ROWS)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_like_a_file(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[CLEAN], daemon=True).start()
    assert read_source(pipe) == (NAMES, ROWS)


def test_a_workbook_reads_as_a_person_sees_it(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Cars")
    for row in [["Cars"], [], ["id", "doors", "share", "since"]]:
        sheet.append([None, *row])
    sheet.append([None, "007", 3.0, 0.123456789012345, datetime.datetime(2024, 3, 1)])
    sheet.append([None, "a\nb", 4, None, datetime.datetime(2024, 3, 1, 9, 30)])
    workbook.save(path := tmp_path / "cars.xlsx")
    listener = Recorder()
    assert read_source(path, observer=listener) == (
        ["id", "doors", "share", "since"],
        [
            ["007", 3, 0.123456789012345, datetime.datetime(2024, 3, 1)],
            ["a\nb", 4, None, datetime.datetime(2024, 3, 1, 9, 30)],
        ],
    )
    assert "--sheet" in listener.warnings[0]
    with pytest.raises(InputError, match="Did you mean 'Cars'"):
        read_source(path, sheet="car")


def test_a_cell_merged_down_belongs_to_each_row(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [[], [], ["make", "price"], ["audi", 5], [None, 6], [None, 7], ["bmw", 8]]:
        workbook.active.append([None, *row])
    workbook.active.merge_cells("B4:B5")
    workbook.save(path := tmp_path / "cars.xlsx")
    assert read_source(path)[1] == [["audi", 5], ["audi", 6], ["", 7], ["bmw", 8]]


def test_decimal_commas_are_not_delimiters(read):
    assert read("Cars, vans\n5,1;3,5;1,4\n4,9;3,0;1,3\n")[1][0] == ["5,1", "3,5", "1,4"]


def test_typed_tables_keep_their_types_and_empty_rows(tmp_path):
    frame = pd.DataFrame(
        {"price": [1.5, None], "fuel": pd.Categorical(["gas", None])}, index=[7, 3]
    )
    frame.to_parquet(path := tmp_path / "cars.parquet", index=True)
    for source in (frame, path):
        assert read_source(source) == (["price", "fuel"], [[1.5, "gas"], [None, None]])


def test_a_frame_may_have_mixed_cells_and_odd_names():
    frame = pd.DataFrame(
        [[1, "a", 2**70], ["call us", 2.0, 1], [None, None, 2]], columns=[0, 0, ""]
    )
    assert read_source(frame) == (
        ["0", "0_2", "column_3"],
        [["1", "a", str(2**70)], ["call us", "2", "1"], [None, None, "2"]],
    )


def test_a_typed_table_with_no_rows_needs_a_model(tmp_path):
    pq.write_table(pa.table({"price": pa.array([], pa.int64())}), path := tmp_path / "none.parquet")
    for source in (path, pd.DataFrame({"price": []})):
        assert read_source(source, ["price"]) == (["price"], [])
        with pytest.raises(InputError, match="no rows"):
            read_source(source)


def test_header_keys_fold_spelling_but_not_meaning():
    assert len(set(map(header_key, ["CarName", " car  name\n", "CAR_NAME", "ｃａｒ\xa0name"]))) == 1
    assert header_key("Citroe\u0308n") == header_key("CITROËN")
    assert len(set(map(header_key, ["x_1_11", "x_11_1", "id", "_id"]))) == 4


@given(st.lists(st.text("aA _2", max_size=4) | st.just("column_2"), max_size=8))
def test_names_come_out_distinct_and_stay_so(cells):
    names = distinct_names(cells)
    assert len({header_key(name) for name in names} - {""}) == len(cells)
    assert distinct_names(names) == names


CELLS = st.text(',"\r\n é车x', max_size=6)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=30),
    st.sampled_from(["\r\n", "\n", "\r"]),
    st.sampled_from(["utf-8", "utf-16", "gb18030"]),
)
def test_rows_survive_any_block_boundary(read, tiny_blocks, pairs, line_end, encoding):
    rows = [[str(number), *pair] for number, pair in enumerate(pairs)]
    content = as_csv([["n", "a", "b"], *rows], quoting=csv.QUOTE_ALL, lineterminator=line_end)
    assert read(content.encode(encoding), ["n"], delimiter=",", encoding=encoding)[1] == rows


@given(st.text(',;"\r\n a1\0', max_size=40).map(str.encode) | st.binary(max_size=40))
def test_any_bytes_give_a_table_or_a_message(read, content):
    try:
        names, rows = read(content)
    except InputError as error:
        assert "table.dat" in str(error)
    else:
        assert all(len(row) == len(names) for row in rows)


def test_public_tables_have_their_row_counts(data):
    expected = json.loads((data / "expected_columns.json").read_text("utf-8"))
    tables = {name: facts for name, facts in expected.items() if (data / name).is_file()}
    assert len(tables) > 1
    for name, facts in tables.items():
        names, rows = read_source(data / name)
        assert len(rows) == facts["rows"]
        assert set(facts["columns"]) <= set(names)
