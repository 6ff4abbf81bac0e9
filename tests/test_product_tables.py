"""Published product tables, against the model-labelled roles and cells in expected_columns.json."""

import json
from functools import cache

import pytest

from carclust.features.parse.rows import placeable
from carclust.features.recipe.write import recipe_text
from tests.planning import cells_of, planned

TABLES = [
    "carprice/CarPrice.csv",
    "products/cars_fr_semicolon.csv",
    "products/cars_zh_autohome.csv",
    "products/cars_zh_pcauto.csv",
    "products/electric_cars_zh_sina.csv",
    "products/imports-85.data",
    "products/laptops.csv",
    "products/phones_2025.csv",
    "products/used_cars_cardekho.csv",
]


@cache
def fitted(path):
    return planned(cells_of(path))


@pytest.mark.parametrize("table", TABLES)
def test_rows_roles_and_cells(data, table):
    expected = json.loads((data / "expected_columns.json").read_text("utf-8"))[table]
    fit = fitted(data / table)
    values = fit.parse().values
    assert len(values) == expected["rows"]
    for name, wanted in expected["columns"].items():
        assert wanted["role"] in ("either", fit[name].role), name
        if fit[name].role != "number":
            continue
        typed = [cell.strip() for cell in fit.cells[name].fill_null("").to_pylist()]
        for cell, value in wanted.get("cells", {}).items():
            read = values[name][typed.index(cell.strip())]
            assert read == pytest.approx(
                float("nan") if value is None else value, abs=0.01, nan_ok=True
            ), (name, cell)


@pytest.mark.parametrize("table", TABLES)
def test_the_written_recipe_reads_the_same_values(data, table):
    fit = fitted(data / table)
    again = planned(fit.cells, recipe_text(fit.recipe, fit.plan))
    assert again.parse().values.equals(fit.parse().values)
    assert [c.levels for c in again.plan.features] == [c.levels for c in fit.plan.features]


def test_rows_with_only_a_brand_and_the_default_rating_are_unplaced(data):
    fit = fitted(data / "products/electric_cars_zh_sina.csv")
    values = fit.parse().values
    bare = values.drop(columns=["品牌", "评分"]).isna().all(axis=1)
    assert bare.sum() > 300
    assert (placeable(fit.plan, values) == ~bare).all()
