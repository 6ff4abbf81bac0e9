"""Replaying a plan on new files."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from carclust.errors import InputError
from carclust.features.parse.cleaned import cleaned_cells
from carclust.features.parse.rows import placeable
from carclust.tables.table import Batch
from tests.planning import one_column, planned

BIKES = {
    "id": ["1", "2", "3", "4"],
    "brand": ["Trek", "Giant", "Trek", "Giant"],
    "price": ["950", "1250", "13495", "2100.5"],
    "weight": ["9.5", "8.125", "7", "11"],
    "electric": ["yes", "no", "no", "no"],
}


@pytest.fixture(scope="module")
def bikes():
    return planned(BIKES)


def test_headers_match_in_any_order_case_and_padding(bikes):
    columns = {f" {name.upper()}": BIKES[name] for name in reversed(BIKES) if name != "id"}
    pd.testing.assert_frame_equal(bikes.parse(columns).values, bikes.parse().values)


def test_a_missing_feature_is_named(bikes):
    with pytest.raises(InputError, match=r"new.csv lacks the column 'price'.*'prise'"):
        bikes.reader(["brand", "prise", "weight", "electric"])


def test_the_users_segment_is_found_in_carclusts_output():
    fit = planned({"segment": ["B", "C", "B", "C"]})
    output = {"segment_input": ["C"], "cluster": ["0"], "segment": ["big"], "confidence": ["1"]}
    assert fit.parse(output).values["segment"].tolist() == ["C"]
    refit = planned(
        {name: cells * 2 for name, cells in output.items()} | {"segment_input": ["B", "C"]}
    )
    assert refit.parse({"segment": ["B"]}).values["segment_input"].tolist() == ["B"]


def test_typed_columns_read_as_text_does(bikes):
    typed = {
        "brand": pa.array(BIKES["brand"]).dictionary_encode(),
        "price": [950, 1250, 13495, 2100.5],
        "weight": pa.array([9.5, 8.125, 7, 11], pa.float32()),
        "electric": [True, False, False, False],
    }
    pd.testing.assert_frame_equal(bikes.parse(typed).values, bikes.parse().values)


@pytest.mark.parametrize(
    ("prices", "weights"),
    [
        (["950", "1.250", "13.495", "2.100,5"], ["9,5", "8,125", "7", "11"]),
        (["$950", "$1,250", "$13,495", "$2,100.50"], ["9.5 kg", "8.125 kg", "7 kg", "11 kg"]),
    ],
)
def test_a_file_saved_another_way_gives_the_same_values_whole_or_row_by_row(bikes, prices, weights):
    expected, columns = bikes.parse().values, BIKES | {"price": prices, "weight": weights}
    pd.testing.assert_frame_equal(bikes.parse(columns).values, expected)
    for row in range(4):
        alone = bikes.parse(pa.table(columns).slice(row, 1)).values
        assert alone.iloc[0].tolist() == expected.iloc[row].tolist()


def test_a_second_decimal_mark_later_in_the_file_is_refused():
    reader = one_column(["1.5", "1.125", "2.25"]).reader()
    reader.parse(pa.table({"x": ["1.5", "1.125"], "side": ["left"] * 2}))
    with pytest.raises(InputError, match=r"x is read with the decimal mark '.'.*--decimal"):
        reader.parse(pa.table({"x": ["1,5"] * 20, "side": ["left"] * 20}))


def test_dates_that_could_be_either_way_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        one_column(["2024-01-05", "2023-11-30"]).read("x", ["01/02/2024"])


def test_added_units_are_never_mixed(bikes):
    assert bikes.read("price", ["$950", "$990", "€900"]) == [950, 990, None]
    assert bikes.read("weight", ["9 kg", "8 kg", "20 lb"]) == [9, 8, None]
    assert one_column(["0.1", "0.45", "0"]).read("x", ["45%", "0.5%"]) == [0.45, 0.005]


def test_issues_and_warnings(bikes):
    new = BIKES | {"brand": ["Trek", "Cube", "", "Trek"], "price": ["950", "call us", "", "9"]}
    batch, reader = Batch(pa.record_batch(new), np.array([2])), bikes.reader()
    reader.parse(batch.cells)
    assert reader.issues(batch, reader.parse(batch.cells)).to_pylist() == [
        "",
        "unreadable: price; unseen: brand",
        "imputed: price, brand; short row",
        "",
    ]
    assert reader.warnings() == [
        "price: 2 cells taken as missing, for not being numbers, such as 'call us'.",
        "brand: 2 cells with a level that the model has not seen, such as 'Cube'.",
    ]


def test_a_clean_or_empty_batch_has_no_issues(bikes):
    reader = bikes.reader()
    for batch in (Batch(pa.record_batch(BIKES)[:0]), Batch(pa.record_batch(BIKES))):
        issues = reader.issues(batch, reader.parse(batch.cells))
        assert issues.to_pylist() == [""] * len(batch.cells)
    assert reader.warnings() == []


def test_a_wide_table_with_one_bad_cell():
    counts = np.random.default_rng(0).integers(0, 3, (70, 30))
    columns = {f"w{i}": list(map(str, cells)) for i, cells in enumerate(counts)}
    fit = planned(columns)
    columns["w40"][5] = "many"
    parsed = fit.parse(columns)
    assert np.argwhere(parsed.values.to_numpy() != counts.T).tolist() == [[5, 40]]
    assert list(parsed.unreadable) == ["w40"]


@pytest.mark.parametrize(("width", "least"), [(1, 1), (3, 1), (4, 1), (6, 2), (12, 3), (40, 3)])
def test_only_rows_with_next_to_no_data_are_unplaced(width, least):
    fit = planned({f"c{i}": ["1.5", "2.5"] for i in range(width)})
    rows = {f"c{i}": ["2" if i < n else "" for n in range(width + 1)] for i in range(width)}
    placed = placeable(fit.plan, fit.parse(rows).values)
    assert placed.tolist() == [filled >= least for filled in range(width + 1)]


def test_labels_keep_signs_and_lose_blanks():
    fit = planned({"x": ["1.5", "2", "3", "4"], "y": ["+", "-", "", " +"]}, label="y")
    assert fit.parse().label.fillna("none").tolist() == ["+", "-", "none", "+"]
    assert fit.parse({"x": ["1"]}).label is None


def test_cleaned_cells(bikes):
    cells = pa.record_batch(BIKES | {"brand": ["TREK"] * 4, "price": ["$1,250", "?", "9", "9"]})
    first, second, *_ = cleaned_cells(bikes.plan, bikes.reader().parse(cells), cells).to_pylist()
    assert first == {"id": "1", "brand": "Trek", "price": 1250, "weight": 9.5, "electric": "yes"}
    assert second["price"] is None
