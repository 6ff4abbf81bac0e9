"""`update` keeps numbers and names, and still learns."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import carclust
from carclust.pipeline.storage import SavedModel
from tests.support import groups, invoke, read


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


@pytest.mark.parametrize("centres_only", [False, True])
def test_it_follows_a_segment_that_has_moved_towards_another(grouped, centres_only):
    table = groups([150, 120, 90], seed=1, spread=1.5)
    numbers, moved = list(table)[:4], table["group"] == 1
    means = table.groupby("group")[numbers].mean()
    table.loc[moved, numbers] += 0.48 * (means.loc[0] - means.loc[1])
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
    table = groups([150, 120, 90], seed=1, spread=1.5)
    table[:2].to_csv("t.csv", index=False)
    assert "whole current table" in invoke("update", "t.csv", code=3).err
    table[::9].to_csv("t.csv", index=False)
    assert "whole current table" in invoke("update", "t.csv", "--mode", "pynative").err
