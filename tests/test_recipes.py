"""Recipes: their steps, their layers, and the one that `preprocess` writes."""

import pytest

from carclust.errors import InputError, UsageError
from carclust.features.encode.fit import fit_encoder
from carclust.features.recipe.resolve import load_preset, load_recipe
from carclust.features.recipe.write import recipe_text
from carclust.settings import Training, validated
from tests.conftest import ROOT
from tests.planning import cells_of, one_column, planned


@pytest.fixture(scope="module")
def cars():
    return cells_of(ROOT / "data" / "cars.csv")


@pytest.fixture
def loaded(tmp_path):
    def load(text):
        (tmp_path / "recipe.toml").write_text(text, encoding="utf-8")
        return load_recipe(tmp_path / "recipe.toml")

    return load


def features(fit):
    values = fit.parse().values
    return fit_encoder(fit.plan, values, fit.recipe.scaling, "none").transform(values)


def test_the_carprice_recipe_applies_by_itself(cars):
    fit = planned(cars)
    assert features(fit).shape == (205, 69)
    assert (len(fit["CarBrand"].levels), fit.recipe.training["k"]) == (22, 6)
    assert (fit["carlength"].role, fit["carlength"].feature) == ("number", False)
    assert fit.plan.name_column == "CarName"
    assert "CarPrice recipe" in fit.heard.notes[0]
    assert not fit.heard.warnings


def test_brands_are_fixed_and_sizes_ranked(cars):
    fit = planned(cars)
    names = ["VW rabbit", "Nissan versa", "toyouta tercel", ""]
    assert fit.read("CarBrand", names) == ["volkswagen", "nissan", "toyota", None]
    lengths = ["100", "145.67", "145.68", "181.1", "300", "4400 mm", ""]
    assert fit.read("CarSize", lengths) == ["A00", "A00", "A0", "A", "D", "A", None]


def test_the_carprice_recipe_suits_other_cases_and_fewer_columns(cars):
    fewer = cars.drop_columns(["car_ID", "fuelsystem", "price"])
    fit = planned(fewer.rename_columns([name.upper() for name in fewer.column_names]))
    assert features(fit).shape == (205, 60)


def test_a_recipe_adds_to_the_carprice_recipe_or_switches_it_off(cars):
    added = planned(cars, 'columns.carbrand.aliases.mercury = "ford"')["CarBrand"]
    assert "ford" in added.levels
    assert added.aliases["vw"] == "volkswagen"
    off = planned(cars, "carprice = false")
    assert [column.name for column in off.plan.columns] == cars.column_names
    assert not off.heard.notes


def test_flags_win_over_the_recipe_which_wins_over_the_preset(cars):
    recipe = "training.k = 4\ncolumns.price.weight = 2\ncolumns.stroke.role = 'ignored'"
    fit = planned(cars, recipe, "classic", weight={"PRICE": 3}, number=("stroke",))
    assert (fit["price"].weight, fit["stroke"].role) == (3, "number")
    assert (fit.recipe.training["k"], fit.recipe.training["method"]) == (4, "dec")


def test_classic_is_plain_minmax_and_one_hot(cars):
    x = features(planned(cars, preset="classic"))
    assert (x.min(axis=0) == 0).all()
    assert x.max(axis=0) == pytest.approx(1)
    assert validated(Training, load_preset("paper").training).layers == (500, 500, 2000)


@pytest.mark.parametrize(
    ("flags", "gone"), [({"ignore": ("carlength",)}, "CarSize"), ({"label": "CarName"}, "CarBrand")]
)
def test_nothing_is_derived_from_the_label_or_a_newly_ignored_column(cars, flags, gone):
    assert gone not in [column.name for column in planned(cars, **flags).plan.features]


def test_a_weight_reaches_the_column_that_stands_for_its_source(cars):
    assert planned(cars, weight={"carlength": 5})["CarSize"].weight == 5
    assert "no effect" in planned(cars, weight={"car_ID": 5}).heard.warnings[0]


@pytest.mark.parametrize("preset", [None, "classic"])
def test_the_written_recipe_gives_the_same_features(cars, loaded, preset):
    fit = planned(
        cars, preset=preset, label="carbody", weight={"price": 3}, missing={"stroke": ("3.4",)}
    )
    again = planned(cars, loaded(recipe_text(fit.recipe, fit.plan)))
    assert (features(again) == features(fit)).all()
    assert (again.recipe.training, again.plan.name_column) == (fit.recipe.training, "CarName")
    assert not again.heard.notes + again.heard.warnings


def test_a_suggested_alias_applies_once_uncommented(loaded):
    name, cells = 'Make "of"\n[car].', ["toyota", "mazda"] * 9 + ["toyouta"]
    fit = one_column(cells, name)
    text = recipe_text(fit.recipe, fit.plan)
    assert one_column(cells, name, recipe=loaded(text)).read(name)[-1] == "toyouta"
    edited = loaded(text.replace("# aliases.", "aliases."))
    assert one_column(cells, name, recipe=edited).read(name)[-1] == "toyota"


def test_order_units_and_aliases_for_numbers():
    ranked = one_column(["l", "S", "M"], recipe='columns.x.order = ["S", "M", "L"]')
    assert ranked["x"].ordered
    assert ranked.read("x") == ["L", "S", "M"]
    recipe = 'columns.x = { unit = "g", aliases = { trace = 0 } }'
    assert one_column(["1 kg", "trace", "2 kg"], recipe=recipe).read("x") == [1000, 0, 2000]


def test_a_byte_order_mark_is_tolerated(loaded):
    assert loaded("\ufeff[training]\r\nk = 3\r\n").training == {"k": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[trainig]\nk = 3", "Did you mean 'training'"),
        ("[training]\nlearning_rte = 1", "Did you mean 'learning_rate'"),
        ("[training]\nk = 1", "k is 1"),
        ("k = 3", r"belongs under a \[training\]"),
        ("[columns.price]\nwieght = 2", r"columns.price.*Did you mean 'weight'"),
        ("[columns.price]\nweight = -2", "Bad value for weight"),
        ("[columns.price]\nbins = [2, 1]", "rising order"),
        ("[columns]\nprice = 'number'", r"under \[columns.price\]"),
        ("training = 3", "Bad value for training"),
        ("[columns", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_explained(loaded, text, message):
    with pytest.raises(InputError, match=message):
        loaded(text)


def test_an_unknown_column_suggests_the_nearest(cars):
    with pytest.raises(InputError, match=r"--weight names the column 'prise'.*'price'"):
        planned(cars, weight={"prise": 2})
    with pytest.raises(UsageError, match="--ignore and --number both name"):
        planned(cars, ignore=("price",), number=("price",))


MARKET = {
    "price": [str(100 + 7 * row) for row in range(20)],
    "Units Sold": ["1,200", "0", "35", "n/a"] * 5,
    "maker": [f"maker {chr(97 + row)}" for row in range(20)],
    "mine": ["cheap", "", "dear", ""] * 5,
}


def test_volume_within_and_known_are_never_features(loaded):
    fit = planned(MARKET, volume="units sold", within="MAKER", known="mine", language_model="none")
    again = planned(MARKET, loaded(recipe_text(fit.recipe, fit.plan)))
    for each in (fit, again):
        plan = each.plan
        assert (plan.volume, plan.within, plan.known) == ("Units Sold", "maker", "mine")
        assert [column.name for column in plan.features] == ["price"]
        assert [column.role for column in plan.columns[1:]] == ["number", "category", "ignored"]
        assert each.read("Units Sold")[:4] == [1200, 0, 35, None]
        assert each.recipe.language_model == "none"


def test_new_rows_need_the_within_column_and_no_volume():
    fit = planned(MARKET, volume="Units Sold", within="maker", known="mine")
    rows = {"price": ["5"], "maker": ["maker a"]}
    for parsed in (fit.parse(rows), fit.parse(rows | {"Units Sold": ["lots"]})):
        assert not (parsed.unreadable or parsed.missing)
    with pytest.raises(InputError, match="lacks the column 'maker'"):
        fit.parse({"price": ["5"]})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"volume": "unit sold"}, "--volume names the column 'unit sold'"),
        ({"volume": "mine"}, "mine holds no numbers"),
        ({"known": "mine", "label": "mine"}, "--label and --known both name"),
    ],
)
def test_a_column_that_cannot_serve_is_refused(flags, message):
    with pytest.raises((InputError, UsageError), match=message):
        planned(MARKET, **flags)


def test_a_recipe_gives_a_column_its_display_name():
    assert (
        planned(MARKET, '[columns.price]\ndisplay = "list price"')["price"].display == "list price"
    )
