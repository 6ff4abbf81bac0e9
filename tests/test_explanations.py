"""`--explain`, and the parsed values of `predict --cleaned`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import carclust
from carclust.methods.registry import METHODS
from tests.support import CARS, KMEANS, groups, invoke, read

BRIEF = {"mode": "pynative", "pretrain_steps": 20, "steps": 5}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained") / "saves"
    carclust.run(CARS, model=folder, method="kmeans", scores=False)
    return folder


def named_columns(why):
    return [[cell.split()[0] for cell in row.split("; ")] for row in why]


def share_moved(folder, table, labels, columns):
    """How many rows leave their segment, given these cells of a row of their runner-up."""
    random, changed = np.random.default_rng(0), table.copy()
    for row, names in enumerate(columns):
        donor = random.choice(np.flatnonzero(labels.segment == labels.runner_up[row]))
        for name in names:
            changed.at[row, name] = table.at[donor, name]
    moved = carclust.predict(changed, model=folder, allow_drift=True)
    return (moved.cluster != labels.cluster).mean()


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("dec", "ae-kfc")])
def test_the_named_cells_move_the_label_more_than_others(method, default_run, tmp_path):
    folder, table = default_run / "saves", read(CARS)
    if method != "idec":
        carclust.run(CARS, model=(folder := tmp_path), method=method, scores=False)
    labels = carclust.predict(table, model=folder, explain=True)
    named, random = named_columns(labels.why), np.random.default_rng(1)
    assert {len(names) for names in named} <= {1, 2, 3} and np.mean(list(map(len, named))) > 2
    others = [random.choice(table.columns[1:].drop(names), len(names), False) for names in named]
    moved, by_chance = (share_moved(folder, table, labels, cells) for cells in (named, others))
    assert moved > 0.3 and moved > 4 * by_chance


@pytest.mark.parametrize("method", ["dec", "ae-kfc"])
def test_the_other_networks_name_the_columns_that_differ(method, here):
    table = groups([40, 40]).drop(columns=["brand", "group"])
    table[["weight", "length"]] = np.random.default_rng(0).normal(50, 1, (80, 2)).round(2)
    carclust.run(table, "labels.csv", k=2, method=method, explain=True, scores=False, **BRIEF)
    first = [names[0] for names in named_columns(read("labels.csv").why)]
    assert np.isin(first, ["price", "power"]).mean() > 0.8


def test_the_runner_up_is_the_second_likeliest_and_no_label_changes(model):
    plain = invoke("predict", CARS, "--model", model, "--probabilities").frame
    labels = invoke("predict", CARS, "--model", model, "--probabilities", "--explain").frame
    assert labels.drop(columns=["runner_up", "why"]).equals(plain)
    assert (labels.runner_up != labels.segment).all()
    names = labels.groupby("cluster").segment.first().to_numpy()
    odds = labels.filter(like="probability_").astype(float).to_numpy()
    clear = np.diff(np.sort(odds))[:, -2] > 0
    assert (names[odds.argsort()[:, -2]] == labels.runner_up)[clear].all() and clear.sum() > 50


def test_a_reason_quotes_the_cell_and_depends_on_the_row_alone(model):
    cars = read(CARS)
    whole = carclust.predict(cars, model=model, explain=True)
    for row, why in enumerate(whole.why):
        for name, cell, *_ in (phrase.split() for phrase in why.split("; ")):
            assert cars.at[row, name].split()[0] == cell
    few = carclust.predict(cars[70:73], model=model, explain=True)
    assert few.why.tolist() == whole.why[70:73].tolist()


def test_a_number_is_higher_or_lower_than_in_the_runner_up(here):
    table = pd.DataFrame({"price": [10, 11, 12, 13, 50, 52, 54, 56.5], "doors": [2, 4] * 4})
    carclust.run(table, "labels.csv", k=2, method="kmeans", explain=True, weight={"price": 3})
    reasons = read("labels.csv").why.str.split("; ").str[0]
    assert (reasons[0], reasons[7]) == ("price 10 (lower)", "price 56.5 (higher)")


def test_blanks_decide_nothing_and_an_empty_row_has_no_reason(model):
    cars = read(CARS)[:30]
    first = named_columns(carclust.predict(cars, model=model, explain=True).why)[0][0]
    cars.loc[0, first], cars.loc[1] = "", ""
    labels = carclust.predict(cars, model=model, explain=True)
    assert first not in named_columns(labels.why[:1])[0]
    assert labels.why[1] == "" and pd.isna(labels.runner_up[1])
    assert carclust.predict(cars[:0], model=model, explain=True).columns[-1] == "why"


def test_text_is_explained_by_its_telling_words(here):
    random = np.random.default_rng(0)
    kinds = np.repeat(["sofa cushion", "kettle spout", "tent canvas"], 40)
    filler = ["red", "blue", "large", "small", "new", "classic", "light", "plain", "best", "mini"]
    texts = [" ".join([*random.choice(filler, 3, False), kind]) for kind in kinds]
    table = pd.DataFrame({"title": texts})
    carclust.run(table, "labels.csv", k=3, method="kmeans", text="title", explain=True)
    for why, kind in zip(read("labels.csv").why, kinds, strict=True):
        assert why.startswith("title '") and why.split("'")[1] in kind.split()


def test_columns_of_counts_are_explained_by_those_that_a_row_has(here):
    random, topic = np.random.default_rng(0), np.repeat([0, 1], 100)
    rates = np.where(np.arange(300) // 150 == topic[:, None], 0.08, 0.004)
    table = pd.DataFrame(random.poisson(rates)).add_prefix("w")
    carclust.run(table, "labels.csv", k=2, method="kmeans", explain=True, scores=False)
    terms = read("labels.csv").why.str.findall(r"w\d+").explode()
    assert all(table.at[row, term] > 0 for row, term in terms.items())
    assert (terms.str[1:].astype(int) // 150 == topic[terms.index]).mean() > 0.9


def test_explained_labels_fed_back_in_add_no_features(model, here):
    invoke("predict", CARS, "--model", model, "--explain", "-o", "labels.csv")
    columns = carclust.preprocess("labels.csv").columns
    assert columns["why"].role == columns["runner_up"].role == "ignored"


def test_cleaned_holds_parsed_values_beside_the_labels(here):
    table = groups([20, 20]).drop(columns="group")
    days = pd.date_range("2024-01-01", periods=40)
    typed = table.assign(price=table.price.map("${:,.2f}".format), listed=days.strftime("%Y-%m-%d"))
    typed.to_csv("table.csv", index=False)
    invoke("run", "table.csv", "-k", 2, *KMEANS)
    typed.rename(columns={"price": "PRICE"}).assign(sku="007").to_csv("new.csv", index=False)
    invoke("predict", "new.csv", "-o", "labels.csv", "--cleaned", "cleaned.parquet", "--explain")
    labels, cleaned = read("labels.csv"), pd.read_parquet("cleaned.parquet")
    assert list(cleaned) == list(labels) and labels.PRICE[0].startswith("$")
    assert cleaned.PRICE.tolist() == table.price.tolist() and (cleaned.listed == days).all()
    assert cleaned.cluster.astype(str).tolist() == labels.cluster.tolist()
    assert set(cleaned.sku) == {"007"}


def test_cleaned_follows_keep_and_has_the_derived_columns(model, here):
    carclust.predict(CARS, model=model, cleaned="cleaned.csv", keep=["CarName", "price"])
    assert list(read("cleaned.csv"))[:4] == ["CarName", "price", "CarBrand", "cluster"]


def test_a_refused_table_replaces_no_cleaned_file(model, here):
    Path("cleaned.csv").write_text("last night")
    read(CARS).assign(horsepower="lots").to_csv("broken.csv", index=False)
    invoke("predict", "broken.csv", "--model", model, "--cleaned", "cleaned.csv", code=4)
    assert Path("cleaned.csv").read_text() == "last night"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--cleaned", "cars.csv"], 3),
        (["--cleaned", "out.csv", "-o", "out.csv"], 3),
        (["--cleaned", "out/", "-o", "out/"], 3),
        (["--cleaned", "out.csv", "-o", "out/"], 2),
        (["--cleaned", "-"], 2),
    ],
)
def test_cleaned_overwrites_nothing_else(model, here, arguments, code):
    assert not invoke("predict", "cars.csv", "--model", model, *arguments, code=code).out


def test_shards_are_explained_and_cleaned_and_a_lost_file_is_made_again(model, here):
    for name, part in (("a", slice(0, None, 2)), ("b", slice(1, None, 2))):
        read(CARS)[part].to_csv(f"part-{name}.csv", index=False)
    command = ["predict", "part-*.csv", "--model", model, "-o", "labels/", "--cleaned", "cleaned/"]
    invoke(*command, "--explain")
    Path("cleaned/part-b.csv").unlink()
    assert "Skipped 1 of 2" in invoke(*command, "--explain").err
    assert read("cleaned/part-b.csv").why.equals(read("labels/part-b.csv").why)
