"""`--volume`, `evaluate --by`, and the spreadsheet report."""

from datetime import datetime

import msgspec
import numpy as np
import openpyxl
import pandas as pd
import pytest

import carclust
from carclust.pipeline.fitting import prepare
from carclust.pipeline.stages import evaluated_rows
from tests.support import KMEANS, groups, invoke

IGNORED = ("--ignore", "brand", "--ignore", "year", "--ignore", "listed", "--label", "group")


def sales_table():
    """Three groups. `zeta` has no product in the first, which shrinks in the second year."""
    table = groups([120, 80, 40])
    rows = np.arange(len(table))
    table.loc[(table.group > 0) & (rows % 2 == 0), "brand"] = "zeta"
    table["sold"] = (rows % 7 + 1) * 10**table.group
    table["year"] = np.where(rows % 4 < np.where(table.group == 0, 3, 1), 2023, 2024)
    table["listed"] = table.year.astype(str) + np.where(rows % 2, "-02-01", "-11-15")
    return table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sales")
    sales_table().to_csv(folder / "sales.csv", index=False)
    fit = ("run", folder / "sales.csv", "-k", 3, *KMEANS, *IGNORED, "-q")
    invoke(*fit, "--volume", "sold", "--model", folder / "saves")
    return folder


@pytest.fixture
def table(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return sales_table()


def shares(amounts, table):
    return pytest.approx((amounts.groupby(table.group).sum() / amounts.sum()).tolist())


def test_volume_gives_shares_and_weights_the_typical_values(table):
    for source in ([], ["sales.csv"]):
        found = invoke("evaluate", *source, "--json").json
        segments = found["segments"]
        assert [s["volume_share"] for s in segments] == shares(table.sold, table)
        assert [s["revenue_share"] for s in segments] == shares(table.sold * table.price, table)
        first = table[table.group == 0]
        assert segments[0]["typical"]["power"] == np.median(np.repeat(first.power, first.sold))
        assert "sold" not in found["explained"]
    assert "revenue" in invoke("evaluate").out


def test_sales_and_breakdowns_count_every_row_of_a_sampled_table(table, monkeypatch, tmp_path):
    monkeypatch.setattr(prepare, "SAMPLE_ROWS", 60)
    monkeypatch.setattr(evaluated_rows, "SCORED_ROWS", 60)
    numbers = table[["price", "power", "weight", "length", "sold"]]
    fitted = carclust.run(numbers, k=3, method="kmeans", volume="sold", model=tmp_path / "m")
    found = carclust.evaluate(table, by="brand", report=tmp_path / "report.html")
    for result in (fitted, found):
        assert sorted(s.volume for s in result.segments) == sorted(
            table.groupby("group").sold.sum()
        )
    assert {v.value: v.count for v in found.by.values} == table.brand.value_counts().to_dict()


def test_a_table_may_lack_the_volume_or_bring_its_own(table):
    table.drop(columns="sold").assign(units="1,000").to_csv("later.csv", index=False)
    result = invoke("evaluate", "later.csv", "--json")
    assert "volume_share" not in result.json["segments"][0] and "no sold" in result.err
    found = invoke("evaluate", "later.csv", "--volume", "units", "--json").json
    assert [segment["volume"] for segment in found["segments"]] == [120_000, 80_000, 40_000]
    assert "no numbers" in invoke("evaluate", "later.csv", "--volume", "brand", code=3).err


def test_by_gives_each_values_count_share_and_median_price_and_marks_gaps(table):
    result = invoke("evaluate", "sales.csv", "--by", "BRAND", "--json").json
    assert result == msgspec.to_builtins(carclust.evaluate("sales.csv", by="brand"))
    for value in result["by"]["values"]:
        for cell in value["segments"]:
            segment = table[table.group == cell["cluster"]]
            rows = segment[segment.brand == value["value"]]
            assert (cell["count"], cell["share"]) == (len(rows), len(rows) / len(segment))
            assert cell["median_price"] == (
                pytest.approx(rows.price.median()) if len(rows) else None
            )
            assert cell["volume"] == rows.sold.sum()
        assert value["gaps"] == [0] * (value["value"] == "zeta")
    shown = " ".join(invoke("evaluate", "sales.csv", "--by", "brand").out.split())
    assert "zeta: strongest in" in shown and "absent from segment 0" in shown


@pytest.mark.parametrize("column", ["year", "listed"])
def test_years_and_dates_give_the_change(table, column):
    by = carclust.evaluate("sales.csv", by=column).by
    assert (by.kind, [value.value for value in by.values]) == ("period", ["2023", "2024"])
    mix = pd.crosstab(table.year, table.group, normalize="index")
    assert [cell.change for cell in by.values[1].segments] == pytest.approx(
        mix.diff().loc[2024].tolist()
    )
    assert by.values[0].segments[0].change is None
    assert "shrank most, from 75% to 25%" in " ".join(
        invoke("evaluate", "sales.csv", "--by", column).out.split()
    )


def test_many_numbers_fall_into_bands_and_odd_spellings_and_blanks_are_counted(table):
    bands = carclust.evaluate(by="power").by
    assert bands.kind == "band" and len(bands.values) <= 5
    assert sum(value.count for value in bands.values) == 240
    shops = carclust.evaluate(table.assign(shop=["Mart", "Mart", " mart", None] * 60), by="shop").by
    assert [(value.value, value.count) for value in shops.values] == [
        ("Mart", 180),
        ("(blank)", 60),
    ]


def test_a_column_that_cannot_be_had_is_refused(table):
    assert "Name the table too" in invoke("evaluate", "--by", "brand", code=3).err
    assert "Did you mean 'brand'" in invoke("evaluate", "sales.csv", "--by", "brnd", code=3).err


def test_the_workbook_holds_real_numbers_and_no_formulas(table, tmp_path):
    table["brand"] = table.brand.replace({"zeta": "=1+1"})
    found = carclust.evaluate(table, by="brand", report=tmp_path / "segments.xlsx")
    book = openpyxl.load_workbook(tmp_path / "segments.xlsx")
    assert book.sheetnames == ["Segments", "Profile", "By", "Columns"]
    assert not [c for sheet in book for row in sheet for c in row if c.data_type == "f"]
    assert book["Segments"]["D2"].number_format == "0.0%"
    sheets = pd.read_excel(tmp_path / "segments.xlsx", sheet_name=None, engine="openpyxl")
    assert sheets["Segments"]["size"].tolist() == found.sizes
    assert sheets["Segments"].volume_share.tolist() == shares(table.sold, table)
    assert sheets["Profile"].price.tolist() == [s.typical["price"] for s in found.segments]
    assert sheets["By"].groupby("brand")["count"].sum().to_dict() == dict(
        table.brand.value_counts()
    )


def test_run_writes_the_workbook_too_with_dates_as_dates(table, tmp_path):
    path = tmp_path / "segments.xlsx"
    carclust.run(
        table[["price", "listed"]], k=2, method="kmeans", model=tmp_path / "m", report=path
    )
    day = openpyxl.load_workbook(path)["Profile"]["D2"].value
    assert datetime(2023, 2, 1) <= day <= datetime(2024, 11, 15)
