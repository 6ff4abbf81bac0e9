"""The `similar` command."""

import numpy as np
import pandas as pd
import pytest

import carclust
from carclust.pipeline.stages import similar as stage
from tests.support import CARS, KMEANS, groups, invoke, read

VOLKSWAGENS = ("--where", "CarBrand=volkswagen", "--different", "CarBrand")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals") / "saves"
    invoke("run", CARS, "--model", folder, *KMEANS, "-q")
    return folder


def rivals(model, *arguments, code=0):
    return invoke("similar", CARS, "--model", model, *arguments, code=code)


def test_each_volkswagen_gets_its_nearest_cars_of_other_brands(fitted):
    pairs, labels = invoke("similar", "cars.csv", *VOLKSWAGENS).frame, read("labels.csv")
    assert len(pairs) == 36 and set(pairs.CarBrand) == {"volkswagen"}
    assert "volkswagen" not in set(pairs.rival_CarBrand)
    assert pairs["rank"].tolist() == ["1", "2", "3"] * 12
    assert (np.diff(pairs.distance.astype(float).to_numpy().reshape(12, 3)) >= 0).all()
    assert pairs.differences.str.contains(" vs ").all()
    for side in ("", "rival_"):
        rows = labels.iloc[pairs[side + "row"].astype(int) - 1]
        for name in ("CarName", "price", "cluster", "segment"):
            assert pairs[side + name].tolist() == rows[name].tolist()


def test_misspelt_volkswagens_of_carprice_are_found(data, model):
    pairs = invoke("similar", data / "carprice" / "CarPrice.csv", "--model", model, *VOLKSWAGENS)
    assert pairs.frame.row.nunique() == 12
    assert {"vw rabbit", "vokswagen rabbit"} <= set(pairs.frame.CarName)


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["carbrand= VW "], "CarName == 'volkswagen'"),
        (["car_ID=7"], "car_ID == '7'"),
        (["price=13495.0"], "price == '13495'"),
        (["cylindernumber=3"], "cylindernumber == 'three'"),
        (["CarName=audi", "CarName=bmw"], "CarName in ('audi', 'bmw')"),
        (["CarName=audi", "carbody=wagon"], "CarName == 'audi' and carbody == 'wagon'"),
    ],
)
def test_filters_choose_rows_by_any_column(model, conditions, query):
    pairs = carclust.similar(CARS, model=model, where=conditions, n=1)
    assert (pairs.row - 1).tolist() == read(CARS).query(query).index.tolist() != []


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--where", "CarBrand=volksvagen"], 3, "Did you mean 'volkswagen'?"),
        (["--where", "CarBrnd=audi"], 3, "Did you mean 'CarBrand'?"),
        (["--different", "carbdy"], 3, "Did you mean 'carbody'?"),
        (["--where", "CarBrand=audi", "--where", "fueltype=diesel"], 3, "every --where"),
        (["--where", "audi"], 2, "COL=VALUE"),
        (["-o", CARS], 3, "is the input"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(model, arguments, code, words):
    result = rivals(model, *arguments, code=code)
    assert words in " ".join(result.err.split()) and not result.out


def test_too_much_work_is_refused(model, monkeypatch):
    monkeypatch.setattr(stage, "MAX_COMPARISONS", 10_000)
    assert "--where" in rivals(model, code=3).err
    assert len(rivals(model, *VOLKSWAGENS).frame) == 36


def test_weighting_price_brings_rivals_closer_in_price(model, tmp_path):
    invoke("run", CARS, "--model", tmp_path, "--weight", "price=3", *KMEANS, "-q")

    def gap(folder):
        pairs = carclust.similar(CARS, model=folder, different="CarBrand")
        ours, theirs = (pd.to_numeric(pairs[c], "coerce") for c in ("price", "rival_price"))
        return abs(np.log(ours / theirs)).mean()

    assert gap(tmp_path) < 0.9 * gap(model)


def test_copies_of_a_product_are_one_rival_and_never_its_own(model):
    cars = read(CARS)
    once = carclust.similar(cars, model=model, where="car_ID=7")
    twice = carclust.similar(pd.concat([cars, cars]), model=model, where="car_ID=7")
    assert twice.rival_row.tolist() == once.rival_row.tolist() * 2


def test_empty_rows_take_no_part_and_a_shortage_of_rivals_is_reported(here):
    table = groups([10, 10]).rename(columns={"group": "rank"})
    carclust.run(table, k=2, method="kmeans", ignore="rank")
    table.loc[[0, 19], ["price", "power", "weight", "length"]] = np.nan
    table.to_csv("table.csv", index=False)
    result = invoke("similar", "table.csv", "--different", "rank", "-n", 12)
    assert len(result.frame) == 18 * 9
    assert (result.frame.rank_input != result.frame.rival_rank_input).all()
    assert "2 rows" in result.err and "fewer than 12" in result.err


def test_a_blank_does_not_pass_for_a_match(here):
    table = groups([20, 20, 20], spread=3).drop(columns=["brand", "group"])
    carclust.run(table, k=3, method="kmeans")
    middle = table.median()
    table.loc[0], table.loc[1], table.loc[2] = (
        middle,
        middle.mask(middle.index == "price"),
        middle + 0.5,
    )
    assert carclust.similar(table[:3], n=1).rival_row[0] == 3


def test_no_rival_at_all_gives_a_header_alone(model, tmp_path):
    audis = read(CARS).query("CarName == 'audi'")
    carclust.similar(audis, tmp_path / "pairs.csv", model=model, different="CarBrand")
    assert read(tmp_path / "pairs.csv").empty
