"""A folder or pattern of parts is one table, and its labels keep its folders."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from carclust.errors import InputError
from tests.support import KMEANS, invoke, read
from tests.test_reading import read_source


def write(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.fixture
def hive(fitted):
    """The cars, partitioned by two of the model's features, as Spark leaves them."""
    pd.read_csv("cars.csv").to_parquet("hive", partition_cols=["fueltype", "drivewheel"])
    Path("hive/_SUCCESS").touch()
    Path("hive/.part.crc").write_text("x")


def clusters(frame):
    return dict(zip(frame["car_ID"].astype(int), frame["cluster"].astype(int), strict=True))


@pytest.mark.parametrize("table", ["hive", "hive/**/*.parquet", "hive/fueltype=*"])
def test_predict_keeps_the_partition_columns_and_folders(hive, table):
    wanted = clusters(read("labels.csv"))
    whole = invoke("predict", table).frame
    assert clusters(whole) == wanted
    assert (whole["fueltype"] == "diesel").sum() == 20

    assert "warning" not in invoke("predict", table, "-o", "out/", "--fail-on-drift").err
    places = [{p.relative_to(top) for p in Path(top).rglob("*.parquet")} for top in ("hive", "out")]
    assert places[0] == places[1]
    labels = pd.read_parquet("out")
    assert clusters(labels) == wanted
    assert (labels["fueltype"] == "diesel").sum() == 20


def test_partitions_by_a_feature_are_checked_together(hive):
    for path in Path("hive").rglob("*.parquet"):
        part = pq.ParquetFile(path).read().to_pandas()
        part.assign(price=part["price"] * 100).to_parquet(path)
    invoke("predict", "hive", "-o", "out/", "--summary", "run.json", code=4)
    assert not list(Path("out").rglob("*.parquet"))
    assert json.loads(Path("run.json").read_text())["rows"] == 205


def test_labels_of_parts_that_are_gone_are_pointed_out(hive):
    invoke("predict", "hive", "-o", "out/")
    part = next(Path("hive").rglob("*.parquet"))
    shutil.move(part, part.with_name("tonight.parquet"))
    assert "also holds 1 Parquet file " in invoke("predict", "hive", "-o", "out/").err


def test_run_update_and_evaluate_take_a_folder(hive):
    invoke("run", "hive", "-k", 3, *KMEANS, "--model", "m", "-o", "first.csv", "-q")
    invoke("update", "hive/**/*.parquet", "--model", "m", "-o", "second.csv", "-q")
    assert len(clusters(read("first.csv"))) == len(clusters(read("second.csv"))) == 205
    scores = [invoke("evaluate", table, "--json").json for table in ("hive", "cars.csv")]
    assert len({tuple(s["size"] for s in score["segments"]) for score in scores}) == 1


def test_parts_may_differ_in_order_and_types(tmp_path):
    write(tmp_path / "year=2024/make=a%2Fb/000000_0", price=[1], note=[None])
    write(tmp_path / "year=__HIVE_DEFAULT_PARTITION__/make=007/0.parquet", note=["x"], price=[2.5])
    write(tmp_path / "_temporary/0.parquet", price=[9], note=["unfinished"])
    assert read_source(tmp_path) == (
        ["price", "note", "year", "make"],
        [[1.0, None, 2024, "a/b"], [2.5, "x", None, "007"]],
    )


def test_files_that_are_not_one_table_are_refused(tmp_path):
    write(tmp_path / "cars.parquet", price=[1], power=[2])
    write(tmp_path / "dealers.parquet", town=["Ulm"], staff=[3])
    with pytest.raises(InputError, match="not one table"):
        read_source(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        read_source(tmp_path)
