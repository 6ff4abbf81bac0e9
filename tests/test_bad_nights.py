"""What `predict` and `update` refuse, and what they let pass, through the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import CARS, KMEANS, ROOT, contents, invoke

NEW_CARS = pd.read_csv(CARS)


def listings(rows, seed):
    """Used cars of three kinds."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, rows, p=[0.5, 0.3, 0.2])

    def around(centres, spread):
        return (np.array(centres)[kind] * random.lognormal(0, spread, rows)).round()

    return pd.DataFrame(
        {
            "price": around([9000, 22000, 60000], 0.2),
            "km": around([90000, 60000, 30000], 0.5),
            "engine": around([1200, 2000, 3500], 0.1),
            "power": around([70, 130, 300], 0.1),
            "weight": around([1000, 1500, 1900], 0.06),
            "body": np.array(["hatch", "estate", "coupe"])[kind],
            "fuel": random.choice(["petrol", "diesel"], rows),
        }
    )


USED, TONIGHT = listings(600, 0), listings(600, 1)


@pytest.fixture(scope="module")
def market_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    USED.to_csv(folder / "t.csv", index=False)
    invoke("run", folder / "t.csv", "-k", 3, *KMEANS, "--model", folder / "saves", "-q")
    return folder / "saves"


@pytest.fixture
def market(here, market_model):
    shutil.copytree(market_model, "saves")


def night(command, table, *options, code=0):
    """Run a nightly command. One that fails must leave the model and the labels as they were."""
    table.to_csv("t.csv", index=False)
    Path("labels.csv").write_text("yesterday")
    model = contents("saves")
    err = invoke(command, "t.csv", "-o", "labels.csv", "-q", *options, code=code).err
    if code:
        assert (contents("saves"), Path("labels.csv").read_text()) == (model, "yesterday")
    return " ".join(err.split())


def labels():
    return pd.read_csv("labels.csv", dtype={"issues": str})


def scaled(table, column, factor, every):
    cells = table[column].astype(float)
    return table.assign(**{column: cells.mask(np.arange(len(table)) % every == 0, cells * factor)})


def swapped(table, first, second):
    return table.assign(**{first: table[second], second: table[first]})


def test_the_cheapest_cars_are_a_cut_export(fitted):
    assert "looks cut" in night("update", NEW_CARS.nsmallest(25, "price"), code=4)


@pytest.mark.parametrize(
    "table",
    [TONIGHT[:0], TONIGHT[:300], TONIGHT.nlargest(380, "km"), TONIGHT[TONIGHT.body == "coupe"]],
    ids=["no rows", "half", "filtered", "one kind"],
)
def test_a_cut_export_is_refused(market, table):
    assert "--allow-drift" in night("update", table, code=4)


def test_a_table_that_really_shrank_is_let_pass_once(market):
    assert "looks cut" in night("update", TONIGHT[:200], "--allow-drift")
    assert night("update", TONIGHT[200:400]) == ""


@pytest.mark.parametrize("body", ["hatch", "coupe"])
def test_a_segment_may_be_absent_and_return(market, body):
    night("update", TONIGHT[TONIGHT.body != body], "--fail-on-drift")
    night("update", TONIGHT, "--fail-on-drift", "--max-bad", "0")


@pytest.mark.parametrize("command", ["predict", "update"])
@pytest.mark.parametrize(
    ("column", "factor"), [("price", 100), ("price", 0.01), ("weight", 1000), ("power", 10)]
)
def test_a_wrong_unit_in_a_twentieth_of_the_rows_is_refused(market, command, column, factor):
    assert f"'{column}'" in night(command, scaled(TONIGHT, column, factor, 20), code=4)


def test_wrong_cells_add_up_over_columns(market):
    table = pd.concat(
        [scaled(TONIGHT[:300], "price", 100, 16), scaled(TONIGHT[300:], "km", 1000, 16)]
    )
    err = night("predict", table, code=4)
    assert "'price'" in err and "'km'" in err


def test_fewer_wrong_cells_are_unreadable_and_their_rows_are_placed(market):
    night("predict", TONIGHT)
    clean, table = labels(), scaled(TONIGHT, "price", 100, 50)
    assert "price: 12 cells" in night("predict", table)
    assert labels().cluster.equals(clean.cluster)
    assert labels().query("issues == 'unreadable: price'").index.tolist() == [*range(0, 600, 50)]
    assert "12 of 600" in night("predict", table, "--max-bad", "1%", code=4)


def test_one_wrong_cell_is_found_in_a_table_far_longer_than_any_sample(market):
    table = pd.concat([TONIGHT] * 100, ignore_index=True)
    table.loc[54_321, "price"] *= 100
    night("predict", table, "--max-bad", "0", "--summary", "run.json", code=4)
    assert json.loads(Path("run.json").read_text())["unreadable"] == 1


@pytest.mark.parametrize(("every", "options"), [(25, ()), (4, ("--allow-drift",))])
def test_update_does_not_learn_wrong_cells(market, every, options):
    for _ in range(2):
        night("update", scaled(TONIGHT, "price", 100, every), *options)
    assert (labels().issues == "unreadable: price").sum() == 600 / every
    night("predict", scaled(TONIGHT, "price", 100, 1), code=4)
    night("predict", TONIGHT, "--fail-on-drift", "--max-bad", "0")


def test_a_fault_that_returns_every_night_does_not_widen_the_limits(here):
    random = np.random.default_rng(0)
    size = random.lognormal(4, 1, 1500)
    table = pd.DataFrame({"price": size * random.lognormal(2, 0.9, 1500), "width": size}).round(1)
    table.to_csv("t.csv", index=False)
    invoke("run", "t.csv", "-k", 2, *KMEANS, "-q")
    for seed in range(6):
        night("update", scaled(table.sample(frac=1, random_state=seed), "price", 100, 25))
    night("predict", scaled(table, "price", 100, 10), code=4)


def test_update_follows_gradual_drift_but_not_the_same_change_in_one_night(market):
    night("update", scaled(TONIGHT, "price", 1.3**9, 1), code=4)
    for step in range(1, 10):
        night("update", scaled(TONIGHT, "price", 1.3**step, 1), "--max-bad", "0")
    night("predict", TONIGHT, code=4)


def test_update_learns_a_whole_column_in_a_new_unit_only_if_told_to(market):
    pounds = scaled(TONIGHT, "weight", 2.2, 1)
    assert "'weight'" in night("update", pounds, code=4)
    night("update", pounds, "--allow-drift")
    night("predict", pounds, "--fail-on-drift")


@pytest.mark.parametrize("command", ["predict", "update"])
@pytest.mark.parametrize(
    "pair", [("price", "km"), ("engine", "weight"), ("body", "fuel"), ("power", "fuel")]
)
def test_swapped_columns_are_refused_and_both_named(market, command, pair):
    err = night(command, swapped(TONIGHT, *pair), code=4)
    assert all(f"Column '{name}'" in err for name in pair)


def test_columns_swapped_in_one_supplier_s_rows_are_named(market):
    table = pd.concat([TONIGHT[:500], swapped(TONIGHT[500:], "power", "weight")])
    assert "'power' holds the values of 'weight' in" in night("predict", table, code=4)


def test_a_header_and_no_rows_is_a_warning(market):
    assert "no rows" in night("predict", TONIGHT[:0])
    assert labels().empty
    assert "no rows" in night("predict", TONIGHT[:0], "--fail-on-drift", code=4)


@pytest.mark.parametrize(
    "table",
    [
        TONIGHT[:20].assign(km=0),
        TONIGHT[:20].assign(km=range(5, 25)),
        TONIGHT[:50].assign(engine=np.nan),
        TONIGHT[:50].assign(engine=0, fuel="electric"),
        TONIGHT[:300].assign(engine=np.nan, fuel="electric"),
        TONIGHT[:50].assign(engine="battery", fuel="electric"),
    ],
    ids=["0 km", "delivery km", "no engine", "engine 0", "many", "words"],
)
def test_new_and_electric_cars_are_labelled(market, table):
    night("predict", table)
    assert (labels().cluster == table.body.map({"hatch": 0, "estate": 1, "coupe": 2})).mean() > 0.8
    assert labels().cluster.notna().all()


def test_real_listings_made_new_are_labelled_and_a_real_swap_is_not(here, data):
    cars = pd.read_csv(data / "products" / "used_cars_cardekho.csv")[:2000]
    cars.to_csv("t.csv", index=False)
    invoke("run", "t.csv", "-k", 4, *KMEANS, "-q")
    night("predict", cars[:20].assign(KM_driven=0, year=2021))
    err = night("predict", swapped(cars[:20], "selling_price", "KM_driven"), code=4)
    assert "'selling_price' holds the values of 'KM_driven'" in err


def test_a_column_lost_from_a_whole_table_is_still_refused(market):
    assert "'engine' is blank" in night("predict", TONIGHT.assign(engine=np.nan), code=4)


def test_many_far_rows_draw_a_warning(market):
    new = TONIGHT[:90].assign(body="suv", fuel="electric", power=600, weight=2700, price=9000)
    assert "90 of 690 rows are far" in night("predict", pd.concat([TONIGHT, new]))
    assert night("predict", TONIGHT) == ""


def test_a_bad_shard_fails_alone(market):
    TONIGHT.to_csv("good.csv", index=False)
    scaled(TONIGHT, "price", 100, 10).to_csv("bad.csv", index=False)
    assert "'price'" in invoke("predict", "good.csv", "bad.csv", "-o", "out/", code=4).err
    assert [path.name for path in Path("out").glob("*.csv")] == ["good.csv"]


def test_a_format_1_model_has_the_same_checks(here):
    released = ROOT / "tests" / "models" / "v1"
    shutil.copytree(released / "kmeans", "saves")
    table = pd.read_csv(released / "products.csv")
    first, second = table.select_dtypes("number").columns[:2]
    night("predict", table, "--fail-on-drift", "--max-bad", "0")
    assert f"'{first}'" in night("predict", scaled(table, first, 100, 7), code=4)
    assert "swapped" in night("predict", swapped(table, first, second), code=4)
    assert "looks cut" in night("update", table.nsmallest(len(table) // 8, first), code=4)
