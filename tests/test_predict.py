"""Labels for new rows, and the checks that guard a nightly job."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import KMEANS, contents, groups, invoke, read

ADDED = ["cluster", "segment", "confidence", "issues"]


def predicted(table, *options, **expect):
    table.to_csv("new.csv", index=False)
    return invoke("predict", "new.csv", *options, **expect)


def scaled(table, column, factor):
    return table.assign(**{column: pd.to_numeric(table[column]) * factor})


def test_output_is_the_input_as_typed_and_four_columns(fitted):
    cars = read("cars.csv").assign(code="007")
    labels = predicted(cars).frame
    assert list(labels) == [*cars, *ADDED]
    assert labels[list(cars)].equals(cars)
    assert labels["confidence"].astype(float).between(1 / 6, 1).all()


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 1025])
def test_a_rows_answer_depends_on_that_row_alone(fitted, count):
    rows = np.random.default_rng(count).integers(205, size=count)
    everything = invoke("predict", "cars.csv", "--embedding").frame
    some = predicted(read("cars.csv").iloc[rows], "--embedding").frame
    assert some.to_numpy().tolist() == everything.iloc[rows].to_numpy().tolist()
    assert list(some) == list(everything)


def test_columns_may_be_reordered_recased_absent_or_extra(fitted):
    cars = read("cars.csv").drop(columns="car_ID").iloc[:, ::-1].assign(note="x")
    cars.columns = [f" {name.upper()} " for name in cars]
    assert predicted(cars).frame["cluster"].equals(read("labels.csv")["cluster"])


def test_a_missing_feature_column_is_named(fitted):
    assert "horsepower" in predicted(read("cars.csv").drop(columns="horsepower"), code=3).err


def test_odd_cells_are_labelled_and_noted(fitted):
    cars = read("cars.csv")
    cars.loc[0, "CarName"], cars.loc[1, "horsepower"], cars.loc[2, "price"] = (
        "tesla s",
        "",
        "call us",
    )
    cars.loc[3, "price"] = "1e12"
    cars.iloc[4, 2:] = ""
    result = predicted(cars)
    labels = result.frame
    for row, word in enumerate(
        ["CarBrand", "horsepower", "price", "unreadable: price", "too little"]
    ):
        assert word in labels["issues"][row]
    assert (labels["cluster"] != "").tolist()[:6] == [True, True, True, True, False, True]
    assert labels.loc[4, ["segment", "confidence"]].tolist() == ["", ""]
    assert "call us" in result.err


def test_a_row_between_no_segments_is_far_and_fitted_rows_are_not(here):
    table = groups([60, 50, 40]).drop(columns=["group", "brand"])
    table.to_csv("t.csv", index=False)
    invoke("run", "t.csv", "-k", 3, *KMEANS, "-o", "labels.csv", "-q")
    assert set(read("labels.csv")["issues"]) == {""}
    table.loc[0] = [50, 50, 50, 50]
    table.loc[1] = [70, 70, 70, 70]
    assert list(predicted(table).frame["issues"][:3]) == ["far from every segment"] * 2 + [""]


def test_probabilities_embedding_and_keep(fitted):
    options = ("--probabilities", "--embedding", "--keep", "carname")
    labels = invoke("predict", "cars.csv", *options).frame
    assert list(labels)[:6] == ["CarName", *ADDED, "probability_0"]
    shares = labels.filter(like="probability_").astype(float).to_numpy()
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert shares.argmax(axis=1).tolist() == labels["cluster"].astype(int).tolist()
    assert "embedding_0" in labels
    assert "'price'" in invoke("predict", "cars.csv", "--keep", "prise", code=3).err


def test_own_output_fed_back_is_kept_aside_and_never_a_feature(fitted):
    invoke("predict", "labels.csv", "-o", "twice.csv")
    thrice = invoke("predict", "twice.csv").frame
    assert thrice.columns.is_unique
    assert thrice["cluster_input"].equals(thrice["cluster"])
    features = invoke("preprocess", "cars.csv", "--json").json["features"]
    assert invoke("preprocess", "twice.csv", "--json").json["features"] == features


def test_a_users_own_segment_column_survives_a_round_trip(here):
    table = groups([30, 30]).rename(columns={"brand": "segment"}).drop(columns="group")
    table.to_csv("t.csv", index=False)
    invoke("run", "t.csv", "-k", 4, *KMEANS, "-o", "labels.csv", "-q")
    labels = read("labels.csv")
    assert labels["segment_input"].tolist() == table["segment"].tolist()
    assert invoke("predict", "labels.csv").frame["cluster"].equals(labels["cluster"])


@pytest.mark.parametrize("name", ["out.tsv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_the_format_follows_the_extension(fitted, name):
    invoke("predict", "cars.csv", "-o", name)
    readers = {
        ".tsv": pd.read_table,
        ".parquet": pd.read_parquet,
        ".xlsx": partial(pd.read_excel, engine="openpyxl"),
    }
    labels = readers.get(Path(name).suffix, pd.read_csv)(name)
    assert labels["cluster"].tolist() == pd.read_csv("labels.csv")["cluster"].tolist()


@pytest.mark.parametrize("command", ["predict", "update"])
def test_gross_drift_is_exit_4_and_replaces_nothing(fitted, command):
    scaled(read("cars.csv"), "price", 100).to_csv("new.csv", index=False)
    before = contents(fitted)
    assert "price" in invoke(command, "new.csv", "-o", "labels.csv", code=4).err
    assert contents(fitted) == before
    assert "price" in invoke(command, "new.csv", "-o", "labels.csv", "--allow-drift").err
    assert contents(fitted) != before


def test_a_pipe_gets_no_rows_of_a_table_that_fails(fitted):
    assert predicted(read("cars.csv").assign(price=""), code=4).out == ""


def test_mild_drift_warns_or_fails_on_request(fitted):
    kilograms = scaled(read("cars.csv"), "curbweight", 0.4536)
    assert "curbweight" in predicted(kilograms).err
    assert "curbweight" in predicted(kilograms, "--fail-on-drift", code=4).err


def test_max_bad_limits_the_share_of_broken_rows(fitted):
    cars = read("cars.csv")[:200]
    cars.loc[:9, "price"] = "call us"
    predicted(cars, "--max-bad", "5%")
    assert "10 of 200" in predicted(cars, "--max-bad", "4.9%", code=4).err
    predicted(cars, "--max-bad", "5", code=2)


def test_the_summary_is_written_on_success_and_on_refusal(fitted):
    invoke("predict", "cars.csv", "-o", "out.csv", "--summary", "run.json")
    summary = json.loads(Path("run.json").read_text())
    assert (summary["exit_code"], summary["rows"], sum(summary["sizes"])) == (0, 205, 205)
    assert summary["drift"] == [] and "total" in summary["timings"]
    predicted(scaled(read("cars.csv"), "price", 100), "--summary", "run.json", code=4)
    summary = json.loads(Path("run.json").read_text())
    assert (summary["exit_code"], summary["drift"][0]["column"]) == (4, "price")


def test_a_workbooks_numbers_are_right_whatever_the_decimal_mark(here):
    weights = [1.252, 1.375, 2.125, 0.925]
    pd.DataFrame({"weight": weights, "price": ["7,5", "8,25", "9", "10"]}).to_excel(
        "t.xlsx", index=False
    )
    invoke("preprocess", "t.xlsx", "--decimal", ",", "--cleaned", "clean.csv")
    assert pd.read_csv("clean.csv").to_dict("list") == {
        "weight": weights,
        "price": [7.5, 8.25, 9, 10],
    }
