"""Which role each column gets."""

import numpy as np
import pyarrow as pa
import pytest

from carclust.errors import InputError
from carclust.features.infer.table import extend_plan, infer_plan
from carclust.features.recipe.schema import Recipe
from carclust.tables.sampling import Sample
from tests.planning import Recorder, one_column, planned, sample_of

ROWS = range(120)
PRICES = [str(1000 + row * 7919 % 5003) for row in ROWS]
WORDS = ["dry", "oak", "plum", "long", "finish", "with", "bright", "fruit", "and", "soft", "spice"]


def cycle(*cells):
    return [cells[row % len(cells)] for row in ROWS]


CASES = [
    ("price", PRICES, "number"),
    ("price index", PRICES, "number"),
    ("ID (mm)", cycle("1.5", "2.25", "3"), "number"),
    ("door number", cycle("2", "4"), "number"),
    ("flag", cycle("0", "1"), "number"),
    ("price", [price if row % 3 else "on request" for row, price in enumerate(PRICES)], "number"),
    ("stocked", cycle("yes", "no"), "category"),
    ("stocked", cycle(True, False), "category"),
    ("sunroof", cycle("x", "", ""), "category"),
    ("drive", cycle("2WD", "4WD", "AWD"), "category"),
    ("rooms", cycle("Studio", "1 bed", "2 beds", "3 beds"), "category"),
    ("doors", cycle("2", "3", "4", "5more"), "category"),
    ("age", cycle("<5", ">5"), "category"),
    ("engine", cycle("1.5L", "2.0L", "1.5T", "1.6L"), "category"),
    ("rug", cycle("2x3", "4x6", "5 x 8"), "category"),
    ("frame", cycle("S", "M", "L", "XL"), "category"),
    ("ZipCode", cycle("98103", "98115", "02134"), "category"),
    ("zip", [f"{int(price) * 9:05}" for price in PRICES], "ignored"),
    ("brand_id", cycle("1", "2", "3"), "ignored"),
    ("productId", PRICES, "ignored"),
    ("Order No.", PRICES, "ignored"),
    ("n", [str(row + 1) for row in ROWS], "ignored"),
    ("column_1", PRICES, "ignored"),
    ("Unnamed: 0", PRICES, "ignored"),
    ("x", [f"40063813{price}1" for price in PRICES], "ignored"),
    ("x", [f"AB-{price}" for price in PRICES], "ignored"),
    ("x", [f"(555) 123-{price}" for price in PRICES], "ignored"),
    ("x", [f"+44 20 7946 {price}" for price in PRICES], "ignored"),
    ("x", cycle("https://a.example/1", "https://a.example/2"), "ignored"),
    ("x", cycle("same"), "ignored"),
    ("x", cycle("", "?"), "ignored"),
    ("x", ["1", "2", *[""] * 118], "ignored"),
    ("notes", [" ".join(np.random.default_rng(row).choice(WORDS, 15)) for row in ROWS], "text"),
]


@pytest.mark.parametrize(("name", "cells", "role"), CASES, ids=[f"{c[0]} {c[1][1]}" for c in CASES])
def test_roles(name, cells, role):
    column = one_column(cells, name)[name]
    assert column.role == role
    assert column.reason


def test_spellings_of_a_level_are_one():
    cells = cycle("Citroën", "CITROE\u0308N ", "Citroën", "Land Rover", "land  rover", "Land Rover")
    assert one_column(cells)["x"].levels == ("Citroën", "Land Rover")


def test_none_and_na_are_levels_unless_the_table_writes_na_for_missing():
    garage = cycle("None", "NA", "Attached", "N/A")
    assert set(one_column(garage)["x"].levels) == {"None", "NA", "Attached"}
    from_r = planned({"x": garage, "area": cycle("12", "NA", "30")})
    assert set(from_r["x"].levels) == {"None", "Attached"}


def test_rare_levels_are_pooled_and_misspellings_only_suggested():
    column = one_column([*cycle("toyota", "mazda"), "toyouta", "saab"])["x"]
    assert (column.levels, column.rare) == (("mazda", "toyota"), ("saab", "toyouta"))
    assert column.misspelt == {"toyouta": "toyota"}


def test_width_is_bounded():
    column = one_column([f"make {row % 100}x" for row in range(2000)])["x"]
    assert (len(column.levels), len(column.rare)) == (30, 70)


def test_a_level_outside_the_sample_is_known():
    sample = Sample(pa.table({"x": cycle("a", "b")}), 10**6, {"x": ["", "A", "b", "late"]})
    (column,) = infer_plan(sample, Recipe(), Recorder()).columns
    assert (column.levels, column.rare) == (("a", "b"), ("late",))


def test_a_far_value_is_flagged_and_a_long_tail_is_not():
    (warning,) = one_column([*cycle("2019", "2021", "2024"), "2924"], "year").heard.warnings
    assert "year has 1, such as 2924 among 2019 to 2024" in warning
    assert not one_column(np.random.default_rng(0).lognormal(8, 1.5, 2000)).heard.warnings


def test_a_column_left_out_for_its_mixed_cells_is_reported():
    fit = one_column([f"{'$€£'[row % 3]}{price}" for row, price in enumerate(PRICES)])
    assert fit["x"].role == "ignored"
    assert "--number" in fit.heard.warnings[0]


def test_the_label_decides_nothing():
    def others(label):
        columns = {"x": cycle("1.250", "2.500"), "kind": cycle("NA", "a", "b"), "name": label}
        plan = planned(columns, label="name").plan
        return plan.columns[:2], plan.name_column

    assert others(cycle("1,5", "2,5", "NA")) == others([f"row {price}x" for price in PRICES])


def test_own_output_is_never_a_feature():
    added = ["cluster", "segment", "confidence", "issues", "probability_0", "embedding_1"]
    columns = {"segment_input": cycle("B", "C")} | dict.fromkeys(added, cycle("0.5", "0.25"))
    assert [column.name for column in planned(columns).plan.features] == ["segment_input"]
    assert planned({"segment": cycle("B", "C"), "issues": PRICES})["segment"].role == "category"


def test_the_name_column_is_the_products_and_never_one_that_the_user_hid():
    names = [f"item {price}x" for price in PRICES]
    columns = {"id": PRICES, "seller_name": names, "Model": names, "price": PRICES}
    assert planned(columns).plan.name_column == "Model"
    assert planned({"memo": names, "price": PRICES}).plan.name_column == "memo"
    assert planned({"memo": names, "price": PRICES}, ignore=("memo",)).plan.name_column is None


def test_every_pixel_is_kept():
    pixels = {f"p{i}": cycle("0") if i < 2 else cycle("0", "9") for i in range(4)}
    assert len(planned(pixels, image_shape="2x2").plan.features) == 4
    with pytest.raises(InputError, match="6 pixels, but the table has 4"):
        planned(pixels, image_shape="2x3")


def test_a_table_with_nothing_usable_is_refused():
    with pytest.raises(InputError, match=r"no usable column: id \(an identifier"):
        planned({"id": PRICES, "maker": cycle("same")})


def test_words_forced_to_be_numbers_are_refused():
    with pytest.raises(InputError, match="Cannot read x as numbers"):
        one_column(cycle("red", "blue"), number=("x",))


def test_extending_appends_levels_and_changes_nothing_else():
    plan = planned({"brand": cycle("b", "a", "b"), "price": PRICES}).plan
    brands = [*cycle("new", "new", "A"), "once"]
    brand, price = extend_plan(
        plan, sample_of({"PRICE": ["1"] * 121, "brand": brands}), Recorder()
    ).columns
    assert (brand.levels, brand.rare) == (("b", "a", "new"), ("once",))
    assert price == plan.columns[1]
