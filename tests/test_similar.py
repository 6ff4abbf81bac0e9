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
        (["CarName=VO*"], "CarName in ('volvo', 'volkswagen')"),
        (["name=*oyot*"], "CarName == 'toyota'"),
        (["CarName=audi", "carbody != sedan"], "CarName == 'audi' and carbody != 'sedan'"),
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
        (["--where", "price>1e9"], 3, "has price > '1e9'"),
        (["--where", "price>cheap"], 3, "Give a number"),
        (["--where", "carbody>3"], 3, "holds no numbers"),
        (["--where", "CarName=a_di*"], 3, "Did you mean 'audi'?"),
        (["--keep", "horspower"], 3, "Did you mean 'horsepower'?"),
        (["--where", "audi"], 2, "COL=VALUE"),
        (["-o", CARS], 3, "is the input"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(model, arguments, code, words):
    result = rivals(model, *arguments, code=code)
    assert words in " ".join(result.err.split()) and not result.out


@pytest.mark.parametrize(("limit", "value"), [("MAX_PAIRS", 100), ("MAX_FEATURE_CELLS", 5000)])
def test_too_much_work_is_refused(model, monkeypatch, limit, value):
    monkeypatch.setattr(stage, limit, value)
    assert "--where" in rivals(model, code=3).err
    assert len(rivals(model, *VOLKSWAGENS).frame) == 36


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["price>30000"], "price > 30000"),
        (["price >= 36,000"], "price >= 36000"),
        (["price>20k", "price<=25552"], "20000 < price <= 25552"),
        (["car_ID<4"], "car_ID < 4"),
        (["cylindernumber>6"], "cylindernumber in ('eight', 'twelve')"),
        (["CarSize<A"], "carlength <= 169.29"),
    ],
)
def test_comparisons_choose_rows_by_value(model, conditions, query):
    pairs = carclust.similar(CARS, model=model, where=conditions, n=1)
    assert (pairs.row - 1).tolist() == pd.read_csv(CARS).query(query).index.tolist() != []


def test_comparisons_read_units_dates_and_headers_with_signs(here):
    table = groups([10, 10]).drop(columns=["price", "group"])
    table["Retail price"] = [f"${1000 * i:,}" for i in range(1, 21)]
    table["mass"] = [f"{i / 2} kg" for i in range(1, 21)]
    table["listed"] = pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d")
    table["speed>100"] = ["yes"] * 4 + ["no"] * 16
    carclust.run(table, k=2, method="kmeans", scores=False)
    expected = {"price>$18k": [19, 20], "mass<1200 g": [1, 2], "listed>=2024-01-20": [20]}
    for where, rows in (expected | {"speed>100=yes": [1, 2, 3, 4]}).items():
        assert carclust.similar(table, where=where, n=1).row.tolist() == rows


def test_the_price_gap_is_against_the_median_of_the_priced_rivals(model):
    pairs = rivals(model, "-n", 4).frame.apply(pd.to_numeric, errors="coerce")
    expected = pairs.price / pairs.groupby("row").rival_price.transform("median") - 1
    np.testing.assert_allclose(pairs.price_gap, expected, atol=1e-4)
    assert pairs.price_gap.notna().sum() > 700


def test_ignoring_price_finds_the_same_rivals_at_any_price(model):
    cars = read(CARS)
    cars.loc[6, "horsepower"] = ""
    dear = cars.assign(price=cars.price.mask(cars.car_ID == "7", str(2 * int(cars.price[6]))))
    query = {"model": model, "where": "car_ID=7", "n": 9}
    fair, unfair = (carclust.similar(t, ignore_price=True, **query) for t in (cars, dear))
    assert unfair[["rival_row", "distance"]].equals(fair[["rival_row", "distance"]])
    assert 1 + unfair.price_gap[0] == pytest.approx(2 * (1 + fair.price_gap[0]), abs=1e-3)
    assert not unfair.differences.str.contains("price").any()
    assert carclust.similar(dear, **query).differences.str.contains("price").any()


def test_a_price_that_the_model_leaves_out_still_gives_a_gap(here):
    table = groups([10, 10]).drop(columns="group")
    typed = table.assign(price=table.price.map("{:.2f} €".format).str.replace(".", ","))
    carclust.run(typed, k=2, method="kmeans", ignore="price", scores=False)
    pairs = carclust.similar(typed, n=1, ignore_price=True, where="price>55")
    ours, theirs = (table.price.to_numpy()[pairs[row] - 1] for row in ("row", "rival_row"))
    assert len(pairs) == 10 and ours.min() > 55
    np.testing.assert_allclose(pairs.price_gap, ours / theirs - 1, atol=1e-4)


def test_without_a_price_there_is_no_gap_and_nothing_to_ignore(here):
    table = groups([10, 10]).drop(columns=["price", "group"])
    carclust.run(table, k=2, method="kmeans", scores=False)
    assert "price_gap" not in carclust.similar(table)
    with pytest.raises(carclust.InputError, match="finds no price"):
        carclust.similar(table, ignore_price=True)


def test_keep_shows_a_column_of_both_rows(model):
    pairs, cars = rivals(model, *VOLKSWAGENS, "--keep", "HorsePower").frame, read(CARS)
    for side in ("", "rival_"):
        expected = cars.horsepower[pairs[side + "row"].astype(int) - 1]
        assert pairs[side + "horsepower"].tolist() == expected.tolist()


def test_a_table_searched_in_blocks_gives_the_same_pairs(model, monkeypatch):
    query = {"model": model, "where": "CarBrand=volkswagen", "different": "CarBrand"}
    whole = carclust.similar(read(CARS), **query)
    monkeypatch.setattr(stage, "BLOCK_CELLS", 1)
    monkeypatch.setattr("carclust.tables.limits.batch_rows", lambda *_: 17)
    assert carclust.similar(read(CARS), **query).equals(whole)


def test_an_approximate_search_is_announced_and_can_be_refused(model, monkeypatch):
    exact = rivals(model)
    monkeypatch.setattr("carclust.insight.rivals.search.GRAPH_COST", 1)
    rough = rivals(model, "-q")
    assert "approximate" in rough.err and "approximate" not in exact.err
    assert (rough.frame.distance == exact.frame.distance).mean() >= 0.99
    assert rivals(model, "--exact") == exact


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
