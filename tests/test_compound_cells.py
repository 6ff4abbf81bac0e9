"""Columns whose cells hold several values: sizes, amounts, tags and versions."""

import random

import msgspec
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carclust.errors import InputError
from carclust.features.parse.parts.amounts import amounts_among, amounts_in
from carclust.features.parse.parts.sizes import size_in
from carclust.features.plan import Plan
from carclust.features.recipe.write import recipe_text
from carclust.tables.table import Batch
from tests.planning import cells_of, one_column, planned
from tests.support import invoke, read

SIZES = [(120, 60, 75), (80, 45.5, 200), (35, 30, 40)]
EXTRAS = ["GPS", "Heated seats", "Sun roof", "Tow bar", "Alarm", "Radio / CD"]


def parts(fit, cells=None):
    """Each feature that `x` gives, with its values."""
    return {c.name: fit.read(c.name, cells) for c in fit.plan.features if c.origin == "x"}


def lists(rows=40, pool=EXTRAS):
    draw = random.Random(0)
    return [draw.sample(pool, draw.randint(1, 4)) for _ in range(rows)]


@pytest.mark.parametrize(
    "form",
    ["{} x {} x {} cm", "{}x{}x{}", "{}×{}×{}cm", "{} X {} X {} CM", "{}*{}*{} mm",
     "{} by {} by {}", "{}, {}, {} cm", "{} {} {} cm",
     "{}cm x {}cm x {}cm", '{}" x {}" x {}"', "{}/{}/{} cm", "{}-{}-{} cm", "{} х {} х {} см",
     "{} | {} | {}", "{} x {} x {} cm (L x W x H)", "W{} x D{} x H{} cm", "{}W x {}D x {}H",
     '{}"L x {}"W x {}"H', "L: {} cm, W: {} cm, H: {} cm", "{} (L) x {} (W) x {} (H) mm",
     "{} x {} x {} inches", "{} x {} x {} m", "{}px x {}px x {}px", "Table, {}x{}x{} cm"],
)  # fmt: skip
def test_a_size_gives_a_number_for_each_axis(form):
    fit = one_column([form.format(*size) for size in SIZES])
    assert list(parts(fit).values()) == [list(axis) for axis in zip(*SIZES, strict=True)]
    assert fit["x"].role == "ignored"


def test_later_sizes_are_converted_reordered_and_reported():
    fit = one_column(["W{} x D{} x H{} cm".format(*size) for size in SIZES])
    later = ["1.2 x 0.6 x 0.75 m", "H75 x W120 x D60 cm", "120 x 60 cm", "", "large"]
    assert parts(fit, later) == {
        "x (W)": [120, 120, 120, None, None],
        "x (D)": [60, 60, 60, None, None],
        "x (H)": [75, 75, None, None, None],
    }
    cells = pa.record_batch({"x": later, "side": ["left"] * 5})
    reader = fit.reader()
    issues = reader.issues(Batch(cells), reader.parse(cells)).to_pylist()
    assert issues == ["", "", "", "imputed: x", "unreadable: x"]
    assert reader.warnings() == [
        "x: 1 cell taken as missing, for not being sizes, such as 'large'."
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["45,5 x 30 cm", "60 x 22,5 cm", "1,2 x 1 m"],
         {"1": [45.5, 60, 120], "2": [30, 22.5, 100]}),
        (["4096x2304@60Hz", "1920 x 1080", "1366x768"],
         {"1": [4096, 1920, 1366], "2": [2304, 1080, 768]}),
        (["205/55 R16", "225/45ZR17 94W"], {"1": [205, 225], "2": [55, 45], "3": [16, 17]}),
        (["5'6\" x 3'", '70 x 40"', '80 x 50"'], {"1": [66, 70, 80], "2": [36, 40, 50]}),
        (["8GB/128GB", "12GB/1TB", "6GB/64GB"], {"1": [8, 12, 6], "2": [128, 1000, 64]}),
        (["450 Watt & 38 Amps", "500 Watt", "30 Amps & 0.6 kW"],
         {"Watt": [450, 500, 600], "Amps": [38, None, 30]}),
        (["12V 5A", "24V 2.5A", "5V 3A"], {"V": [12, 24, 5], "A": [5, 2.5, 3]}),
        (["3 beds, 2 baths", "1 bed, 1 bath", "4 beds, 3 baths"],
         {"beds": [3, 1, 4], "baths": [2, 1, 3]}),
        (["3990 cc", "95 kwh", "1,598 cc", "60 kWh", "2.0 L", "70-80 kWh",
          "1200 cc / 9 kWh", "1500"],
         {"cc": [3990, None, 1598, None, 2000, None, 1200, 1500],
          "kWh": [None, 95, None, 60, None, 75, 9, None]}),
        (["128GB SSD + 1TB HDD", "256GB SSD", "500GB HDD", "1TB HDD + 1TB HDD"],
         {"total": [1128, 256, 500, 2000], "HDD": [1000, 0, 500, 2000], "SSD": [128, 256, 0, 0]}),
    ],
)  # fmt: skip
def test_each_kind_gets_a_number(cells, expected):
    found = parts(one_column(cells))
    assert found == {f"x ({name})": pytest.approx(values) for name, values in expected.items()}


def test_an_unclear_mark_in_a_size_follows_the_other_axes_and_names_the_option():
    fit = one_column(["1.200 x 600 mm", "1.500 x 750 mm", "2.000 x 800 mm"])
    assert fit.read("x (1)") == [1200, 1500, 2000]
    assert "--decimal" in fit.heard.warnings[0]


def test_a_list_of_amounts_gives_its_first_and_its_count():
    fit = one_column(["50MP + 12MP", "48MP", "108MP (wide) + 8MP (macro) + 2MP", "64+8 MP"])
    assert parts(fit) == {"x": [50, 48, 108, 64], "x (count)": [2, 1, 3, 2]}
    only_lists = one_column(["50MP + 12MP", "48MP + 8MP", "12MP + 2MP"])
    again = planned(only_lists.cells, recipe_text(only_lists.recipe, only_lists.plan))
    assert parts(again) == {"x": [50, 48, 12]}


@pytest.mark.parametrize(
    "cells",
    [["4x2", "4x4", "6x4"], ["1x 6-pin", "2x 8-pin", "None"], ["16:9", "4:3", "21:9"],
     ["Store 1", "Store 2", "Store 10"], ["V6", "V8", "V12"],
     ["Petrol", "Diesel", "Petrol/LPG", *["CNG"] * 4],
     ["Austin, TX", "Dallas, TX", "Miami, FL", "Tampa, FL", "Reno, NV"],
     ["$10/month", "$100/year", "$12/month", "$90/year"]],
)  # fmt: skip
def test_levels_that_only_look_compound_stay_whole(cells):
    fit = one_column(cells * 5)
    assert list(parts(fit)) == ["x"]
    assert not fit["x"].split


@pytest.mark.parametrize(
    "join", [", ".join, ";".join, " | ".join, "\n".join, "、".join, " + ".join, repr, list]
)
def test_a_list_gives_a_feature_for_each_tag(join):
    fit = one_column([join(tags) for tags in lists()])
    assert parts(fit) == {f"x: {tag}": [tag in tags for tags in lists()] for tag in EXTRAS}
    assert {column.tag for column in fit.plan.features if column.source} == set(EXTRAS)


def test_later_lists_are_read_whatever_their_order_case_and_new_tags():
    fit = one_column([", ".join(tags) for tags in lists()])
    later = ["alarm;gps", "Jet pack, GPS", "Sun roof (GPS, red)", "None", "", "N/A"]
    assert fit.read("x: GPS", later) == [1, 1, 0, 0, None, None]


def test_only_the_commonest_tags_get_a_feature():
    pool = [f"tag {first}{second}" for first in "abcdef" for second in "uvwxyz"]
    fit = one_column([", ".join(["always", *tags]) for tags in lists(300, pool)])
    assert len(parts(fit)) == 24
    assert "x: always" not in parts(fit)


@pytest.mark.parametrize("name", ["x", "title", "description"])
def test_titles_and_sentences_with_commas_are_not_tags(name):
    draw = random.Random(0)
    things = [f"{a} {b}" for a in ("Oak", "Pine", "Steel", "Glass", "Ash") for b in EXTRAS]
    titles = [f"{draw.choice(things)}, {draw.choice(['red', 'blue', 'tan'])}" for _ in range(200)]
    sentences = [f"Comes with {', '.join(tags)}. Buy one today." for tags in lists(200)]
    for cells in (titles, sentences):
        assert not any(column.tag for column in one_column(cells, name).plan.columns)


@pytest.mark.parametrize(
    ("name", "ordered"),
    [("x", ["DX 9", "DX 9.0c", "DX 11.2", "DX 12"]), ("x", ["v1.2", "v1.9", "v1.10", "v2"]),
     ("x", ["Android 9", "Android 10", "Android 14"]), ("x", ["1.2.0", "1.9.3", "1.10.1"]),
     ("firmware version", ["1.1", "1.9", "1.10", "2.0"])],
)  # fmt: skip
def test_versions_are_ranks(name, ordered):
    fit = one_column(ordered[::-1] * 3, name)
    assert fit[name].ordered
    assert list(fit[name].levels) == ordered
    assert fit.read(name, ordered) == ordered


def test_a_new_version_takes_the_rank_of_the_one_before_it():
    fit = one_column(["DX 12", "DX 12.0", "DX 11.2", "DX 12", "DX 10"])
    later = ["dx12.0", "DX 12.2", "DX 11.3", "DX 8", "OpenGL 4"]
    assert fit.read("x", later) == ["DX 12", "DX 12", "DX 11.2", "DX 10", None]


def compound_table():
    draw = random.Random(1)

    def column(form, *ranges):
        return [form.format(*(draw.choice(options) for options in ranges)) for _ in range(40)]

    return {
        "size": column("{} x {} cm", range(40, 90), range(20, 30)),
        "psu": column("{} Watt & {} Amps", range(300, 700, 50), range(20, 40)),
        "camera": column("{}MP{}", (12, 48, 50), ("", " + 8MP", " + 8MP + 2MP")),
        "extras": [", ".join(tags) for tags in lists()],
        "api": column("DX {}", ("10", "11.2", "12", "12.0")),
        "rops": column("{}{}", range(8, 64, 8), ("", " (x2)")),
        "price": [str(900 + 7 * row) if row % 8 else "-999" for row in range(40)],
    }


def test_the_written_recipe_and_the_stored_plan_replay_every_part():
    fit = planned(compound_table(), ignore=("extras: GPS",), weight={"size (1)": 2, "psu": 3})
    assert fit["extras: GPS"].role == "ignored"
    assert [fit[name].weight for name in ("size (1)", "size (2)", "psu (Amps)")] == [2, 1, 3]
    again = planned(fit.cells, recipe_text(fit.recipe, fit.plan))
    again.plan = msgspec.json.decode(msgspec.json.encode(again.plan), type=Plan)
    assert again.parse().values.equals(fit.parse().values)
    assert [c.weight for c in again.plan.features] == [c.weight for c in fit.plan.features]


def test_the_recipe_or_a_role_undoes_each_step():
    fit = planned(compound_table())
    text = recipe_text(fit.recipe, fit.plan)
    for kind in ("sizes", "amounts", "tags", "versions"):
        assert f'split = "{kind}"' in text
        text = text.replace(f'split = "{kind}"', "split = false")
    text = text.replace("arithmetic = true", "arithmetic = false").replace("[-999.0]", "[]")
    undone = planned(fit.cells, text)
    assert not any(column.source or column.ordered or column.part for column in undone.plan.columns)
    assert undone.read("rops", ["24 (x4)"]) == [24]
    assert min(undone.read("price")) == -999
    by_option = planned(fit.cells, recipe_text(fit.recipe, fit.plan), category=("size",))
    assert [c.role for c in by_option.plan.columns if c.origin == "size"] == ["category"]


def test_a_part_that_does_not_exist_or_a_split_that_cannot_be_made_is_refused():
    with pytest.raises(InputError, match="extras: GPS"):
        planned(compound_table(), ignore=("extras: GSP",))
    with pytest.raises(InputError, match="split = false"):
        planned(compound_table(), 'columns.api.split = "sizes"')


def test_a_part_never_takes_the_name_of_another_column():
    table = compound_table()
    fit = planned(table | {"size (1)": table["price"]})
    assert fit["size (1)"].source is None
    assert fit["size (1)'"].source == "size"


@pytest.mark.parametrize("seed", range(3))
def test_the_plan_does_not_depend_on_the_order_of_the_rows(seed):
    table = compound_table() | {
        "tied units": ["2 kg", "1500 g", "3 KG", "900 G"] * 10,
        "tied levels": ["Red", "red", "Blue", "BLUE", "green"] * 8,
        "tied marks": ["1,250", "2.5", "3,5", "4.125"] * 10,
    }
    order = random.Random(seed).sample(range(40), 40)
    assert planned(pa.table(table).take(order)).plan == planned(table).plan


def test_the_published_gpus_in_either_direction(data):
    cells = cells_of(data / "products/gpus.csv")
    fit = planned(cells)
    assert planned(cells[::-1]).plan == fit.plan
    assert fit.read("ROPs", ["24 (x4)"]) == [96]
    assert fit.read("L2_Cache", ["2304KB(x2)"]) == [4608]
    assert fit.read("PSU (Amps)", ["450 Watt & 38 Amps"]) == [38]
    assert fit.read("Resolution_WxH (2)", ["4096x2304"]) == [2304]
    assert fit["Direct_X"].ordered


@given(
    st.lists(st.integers(1, 99_999), min_size=2, max_size=4),
    st.sampled_from(["x", " x ", "×", " * ", " by "]),
    st.sampled_from(["", "mm", " cm", '"', " in"]),
)
def test_any_size_reads_back(tenths, separator, unit):
    numerals = [f"{value / 10:g}" for value in tenths]
    axes = size_in(separator.join(numerals) + unit).axes
    assert axes == tuple(f"{numeral} {unit.strip()}".strip() for numeral in numerals)


PIECES = [*"0159.,-+ x×/&()[]'\"@", "cm", "kg", "MP", " W", "GB SSD", " to ", "R1", "L"]


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=6))
def test_any_cells_can_be_planned_and_each_is_read_by_itself(cells):
    fit = one_column(cells * 3)
    assert all(amount.text for cell in cells for amount in amounts_in(cell))
    for name, values in parts(fit).items():
        if fit[name].part:
            assert fit.read(name, cells[:1], decimal=fit[name].decimal) == values[:1]


def test_the_commands_show_replay_and_keep_the_parts(here):
    table = pd.DataFrame(compound_table()).assign(sku=[f"A{row}" for row in range(40)])
    table.to_csv("parts.csv", index=False)
    fit = ["-k", "2", "--method", "kmeans", "--cleaned", "cleaned.csv"]
    said = invoke("run", "parts.csv", "-o", "fitted.csv", *fit)
    assert "Columns not used: sku." in said.err
    cleaned = pd.read_csv("cleaned.csv")
    assert cleaned["size (2)"].tolist() == [int(size.split()[2]) for size in table["size"]]
    assert cleaned["extras: GPS"].tolist() == table["extras"].str.contains("GPS").tolist()
    assert cleaned["price"].isna().sum() == 5
    invoke("update", "parts.csv")
    invoke("predict", "parts.csv", "-o", "later.csv")
    assert read("later.csv")["cluster"].equals(read("fitted.csv")["cluster"])


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=6))
def test_cells_are_scanned_alike_together_and_singly(cells):
    owners, numerals, codes, forms = amounts_among(pa.array(cells, pa.string()))
    found = zip(owners, numerals.to_pylist(), codes, strict=True)
    together = [(owner, forms[code]._replace(numerals=text)) for owner, text, code in found]
    assert together == [(i, amount) for i, cell in enumerate(cells) for amount in amounts_in(cell)]
