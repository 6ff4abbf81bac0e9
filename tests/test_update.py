"""`update` keeps numbers and names, and still learns."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import carclust
from benchmarks.market import generated_market
from carclust.methods.registry import METHODS, method_named
from carclust.pipeline.storage import SavedModel
from tests.support import contents, groups, invoke, read


@pytest.fixture(scope="module")
def three_groups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups") / "saves"
    carclust.run(groups([150, 120, 90], spread=1.5), k=3, label="group", model=folder, scores=False)
    return folder


@pytest.fixture
def grouped(here, three_groups):
    shutil.copytree(three_groups, "saves")


def test_numbers_and_edited_names_survive_when_the_sizes_reverse(grouped):
    Path("saves/segments.toml").write_text(mine := '# mine\n0 = "big"\n')
    table = groups([60, 120, 200], seed=1, spread=1.5)
    table.to_csv("t.csv", index=False)
    result = invoke("update", "t.csv", "-o", "labels.csv", "--json").json
    labels = read("labels.csv")
    assert labels["cluster"].equals(labels["group"])
    assert (result["sizes"], result["changed"]) == ([60, 120, 200], 0)
    assert labels["segment"][0] == "big"
    assert Path("saves/segments.toml").read_text() == mine
    assert invoke("predict", "t.csv").out == Path("labels.csv").read_text()


def moved_towards_the_first():
    table = groups([150, 120, 90], seed=1, spread=1.5)
    numbers, moved = list(table)[:4], table["group"] == 1
    means = table.groupby("group")[numbers].mean()
    table.loc[moved, numbers] += 0.48 * (means.loc[0] - means.loc[1])
    return table


@pytest.mark.parametrize("centres_only", [False, True])
def test_it_follows_a_segment_that_has_moved_towards_another(grouped, centres_only):
    table = moved_towards_the_first()
    before, old = carclust.predict(table), SavedModel.published("saves").model.state
    result = carclust.update(table, centres_only=centres_only)
    after, new = carclust.predict(table), SavedModel.published("saves").model.state
    wrong_before, wrong_after = ((t["cluster"] != table["group"]).sum() for t in (before, after))
    assert wrong_before >= 10 and wrong_after <= wrong_before / 3
    assert result.changed == (before["cluster"] != after["cluster"]).sum()
    same = [np.array_equal(w, new.network.weights[name]) for name, w in old.network.weights.items()]
    assert all(same) if centres_only else not any(same)


def test_a_new_brand_gets_a_feature_at_the_end_and_scales_stay(grouped):
    table = groups([150, 120, 90], seed=1, spread=1.5)
    table.loc[table.index[-40:], "brand"] = "dart"
    old = SavedModel.published("saves")
    assert "brand" in carclust.predict(table)["issues"].iloc[-1]
    carclust.update(table)
    new = SavedModel.published("saves")
    assert carclust.predict(table)["issues"].iloc[-1] == ""
    x = new.encoder.transform(old.data.sample.values)
    assert np.array_equal(x, np.c_[old.data.x, np.zeros(len(x))])
    assert np.abs(new.model.state.network.weights["encoder.0.weight"][:, -1]).max() > 0
    assert carclust.train(k=2, steps=1, mode="pynative", force=True).features == x.shape[1]


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm", "kernel-fcm", "multiview-fcm"])
def test_methods_with_no_network_keep_their_numbers(here, method):
    carclust.run(groups([90, 60, 30]), k=3, label="group", method=method, scores=False)
    table = groups([30, 60, 90], seed=1)
    table.loc[:19, "brand"] = "dart"
    assert carclust.update(table).sizes == [30, 60, 90]


def test_rows_shared_by_resamples_of_real_listings_keep_their_number(here, data):
    cars = pd.read_csv(data / "products" / "used_cars_cardekho.csv", dtype=str)
    first, second = (cars.sample(frac=0.88, random_state=seed) for seed in (0, 1))
    model = carclust.Clusterer(6).fit(first)
    before = pd.Series(model.labels_, first.index)
    after = pd.Series(model.update(second).labels_, second.index)
    shared = first.index.intersection(second.index)
    assert (before[shared] == after[shared]).mean() >= 0.97


def test_a_few_new_rows_are_not_taken_for_the_whole_table(grouped):
    table, before = groups([150, 120, 90], seed=1, spread=1.5), contents("saves")
    for part in (table[:2], table[::9]):
        part.to_csv("t.csv", index=False)
        assert "whole current table" in invoke("update", "t.csv", code=4).err
    assert contents("saves") == before


def test_cells_that_are_out_by_a_factor_are_not_learnt(grouped):
    table = groups([150, 120, 90], seed=1, spread=1.5)
    table.loc[::40, "price"] *= 100
    table.to_csv("t.csv", index=False)
    assert "price" in invoke("update", "t.csv", "--centres-only").err
    assert SavedModel.published("saves").data.sample.values["price"].max() < 100


def fit(table, method, k):
    """Fit through the command line, and return the options that make an update brief."""
    table.to_csv("t.csv", index=False)
    deep = method_named(method).has_network
    options = ("--pretrain-steps", 20, "--steps", 20) * deep
    options += ("--anchor-steps", 60) * (deep and method != "ae-kfc")
    invoke("run", "t.csv", "-k", k, "--method", method, "-q", *options)
    return ("--steps", 20) * deep


def updated(table, *options):
    table.to_csv("t.csv", index=False)
    result = invoke("update", "t.csv", "-o", "labels.csv", "--summary", "run.json", "-q", *options)
    return result.err, json.loads(Path("run.json").read_text())


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"dec"}))
def test_an_absent_segment_keeps_its_place_and_a_new_kind_gets_the_next_number(here, method):
    market, random = generated_market(), np.random.default_rng(0)
    cars, electric = market.draw(240, random), market.draw_electric(40, random)
    brief = fit(cars, method, 4)
    first = carclust.predict(cars)[["cluster", "segment"]].astype(str)
    warnings, summary = updated(cars[first["cluster"] != "2"], *brief)
    assert "Segment 2 " in warnings and "keeps its place" in warnings
    assert (summary["sizes"][2], summary["added"]) == (0, [])
    assert carclust.predict(cars)[["cluster", "segment"]].astype(str).equals(first)

    warnings, summary = updated(pd.concat([cars, electric]), *brief)
    assert "New segment 4 " in warnings and summary["added"] == [4]
    assert carclust.predict(cars)[["cluster", "segment"]].astype(str).equals(first)
    assert set(read("labels.csv")["cluster"][240:]) == {"4"}
    assert "\n4 = " in Path("saves/segments.toml").read_text()


@pytest.fixture
def cars(here):
    """A stock of cars with a k-means model, and some electric ones that it has not seen."""
    market, random = generated_market(), np.random.default_rng(1)
    stock = market.draw(400, random)
    carclust.run(stock, k=5, method="kmeans", scores=False)
    return stock, market.draw_electric(60, random)


@pytest.mark.parametrize("option", ["--fixed-k", "--centres-only"])
def test_a_forbidden_segment_moves_no_other_and_can_be_added_later(cars, option):
    before, table = carclust.predict(cars[0])["cluster"], pd.concat(cars)
    warnings, summary = updated(table, option)
    assert f"leave out {option}" in warnings
    assert (len(summary["sizes"]), sum(summary["sizes"])) == (5, 460)
    assert carclust.predict(cars[0])["cluster"].equals(before)
    assert updated(table)[1]["sizes"][5] == 60


def test_a_kind_that_arrives_a_few_at_a_time_is_found_once(cars):
    stock, electric = cars
    added = [carclust.update(pd.concat([stock, electric[:n]])).added for n in (6, 12, 24, 60)]
    assert added == [[], [], [5], []]


def test_drift_alone_adds_no_segment_and_products_keep_their_numbers(cars):
    stock = cars[0].copy()
    before = carclust.predict(stock)["cluster"]
    stock["price"] *= 1.5
    stock.loc[before == 0, "power"] *= 1.3
    stock.loc[::5, "brand"] = "Newcomer"
    assert carclust.update(stock).k == 5
    assert (carclust.predict(stock)["cluster"] == before).mean() > 0.98


def test_a_dearer_new_brand_and_cars_at_0_km_are_no_new_kind(cars):
    more = generated_market().draw(140, np.random.default_rng(2))
    brand = more[:100].assign(brand="Newcomer", price=more["price"] * 1.2)
    assert carclust.update(pd.concat([cars[0], brand, more[100:].assign(km=0)])).k == 5


def test_a_segment_that_stays_away_is_still_known_when_it_returns(cars):
    stock = cars[0]
    first = carclust.predict(stock)["cluster"]
    for _ in range(3):
        assert carclust.update(stock[first != 4]).sizes[4] == 0
    assert "warning" not in updated(stock, "--fail-on-drift")[0]
    assert read("labels.csv")["cluster"].astype(int).tolist() == first.tolist()
    assert SavedModel.published("saves").model.carried is None


def test_a_mixture_follows_a_segment_half_way_to_another(here):
    model = carclust.Clusterer(3, method="gmm", label="group").fit(groups([150, 120, 90], 0, 1.5))
    table = moved_towards_the_first()
    assert (model.update(table).labels_ == table["group"]).mean() > 0.98


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_unchanged_products_stay_put_where_segments_touch(here, method):
    random = np.random.default_rng(0)
    cloud = pd.DataFrame(random.normal(100, 10, (900, 3)), columns=["price", "power", "weight"])
    model = carclust.Clusterer(5, method=method).fit(cloud[:500])
    before = model.labels_[200:500]
    for start in (50, 100, 150, 200):
        model.update(cloud[start : 500 + 2 * start])
    assert (model.labels_[:300] == before).mean() >= 0.99
