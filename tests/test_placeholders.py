"""Numbers that stand for "not known", and the line that names unused columns."""

import numpy as np
import pytest

from carclust.features.recipe.write import recipe_text
from tests.planning import one_column, planned

RANDOM = np.random.default_rng(0)
PRICES = RANDOM.lognormal(9.3, 0.5, 90).round().astype(int).tolist()
YEARS = RANDOM.integers(1995, 2024, 90).tolist()
GRAMS = RANDOM.uniform(5, 30, 90).round(1).tolist()
DAYS = [f"{year}-03-21" for year in YEARS]


def fitted(name, form, values, repeated, **options):
    return one_column([form.format(value) for value in values + repeated * 10], name, **options)


@pytest.mark.parametrize(
    ("name", "form", "values", "repeated"),
    [
        ("price", "{}", PRICES, [0]),
        ("x", "{} €", PRICES, [0]),
        ("x", "{}", PRICES, [-999]),
        ("x", "{}", PRICES, [-1]),
        ("x", "${:,}", PRICES, [999999]),
        ("price", "{}", PRICES, [0, -999, 999999]),
        ("x", "{}", YEARS, [0, 9999]),
        ("Weight", "{} g", GRAMS, [0]),
        ("doors", "{}", [2, 3, 4, 5] * 20, [99]),
        ("x", "{}", DAYS, ["1900-01-01"]),
    ],
)
def test_a_repeated_sentinel_is_missing_and_announced(name, form, values, repeated):
    fit = fitted(name, form, values, repeated)
    read = fit.read(name)
    assert None not in read[: len(values)]
    assert set(read[len(values) :]) == {None}
    assert fit[name].missing == 10 * len(repeated)
    assert any("Placeholders" in line and name in line for line in fit.heard.warnings)
    assert planned(fit.cells, recipe_text(fit.recipe, fit.plan)).read(name) == read


@pytest.mark.parametrize(
    ("name", "form", "values", "repeated"),
    [
        ("fat", "{} g", GRAMS, [0]),
        ("x", "{} km", PRICES, [0]),
        ("km_driven", "{}", PRICES, [0]),
        ("co2", "{}", [value + 120 for value in GRAMS], [0]),
        ("discount", "${}", GRAMS, [0]),
        ("price", "{}", PRICES, ["Free"]),
        ("price", "{}", [0.99, 1.99, 2.99, 3.99, 4.99] * 9, [0]),
        ("price", "{}", [149, 199, 299, 399, 499] * 9, [999]),
        ("risk", "{}", [0, 1, 2, 3] * 9, [-1]),
        ("score", "{}", list(range(40, 95)), [99]),
    ],
)
def test_real_values_stay(name, form, values, repeated):
    fit = fitted(name, form, values, repeated)
    assert None not in fit.read(name)
    assert not fit.heard.warnings


def test_the_recipe_names_placeholders_or_keeps_every_value():
    kept = fitted("price", "{}", PRICES, [0], recipe="columns.price.placeholders = []")
    assert kept.read("price")[-1] == 0
    named = fitted("price", "{}", PRICES, [1], recipe="columns.price.placeholders = [1]")
    assert named.read("price", ["1.00", "0"]) == [None, 0]


def test_unused_columns_are_those_that_give_nothing():
    sizes = [f"{row} x {row % 7 + 10} cm" for row in range(20)]
    table = {"id": list(range(20)), "size": sizes, "kind": ["a", "b"] * 10, "shop": ["Oslo"] * 20}
    assert [column.name for column in planned(table, label="kind").plan.unused] == ["id", "shop"]
