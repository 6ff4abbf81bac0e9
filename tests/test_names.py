"""Segment names: their wording on small tables, and their truth on every published one."""

import json
import re

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.features.parse.rows import placeable
from carclust.features.plan import Column
from carclust.insight.naming.english import plural, singular
from carclust.insight.profiles.segments import profile_segments
from carclust.insight.wording import display_name, price_column, show_range
from carclust.methods.geometry import kmeans_labels, single_threaded
from tests import planning
from tests.markets import market, parsed_by, planned

HALVES = np.repeat([0, 1], 50)
PRODUCTS = [
    *("cars_2025.csv", "cars_fr_semicolon.csv", "cars_zh_autohome.csv", "cars_zh_pcauto.csv"),
    *("electric_cars_zh_sina.csv", "gpus.csv", "imports-85.data", "laptops.csv"),
    *("phones_2025.csv", "used_cars_cardekho.csv"),
]
CATALOGUES = [
    *("adidas", "board_games", "cars93", "cars_india", "cars_msrp", "dmart", "ikea"),
    *("intel_cpus", "lego", "mcdonalds", "pricerunner"),
]


def segments(frame, labels, titles=None, given=None, plan_fields=(), **extras):
    plan = msgspec.structs.replace(planned(frame, **extras), **dict(plan_fields))
    parsed, ids = parsed_by(plan, frame, titles), range(labels.max() + 1)
    return profile_segments(plan, parsed, labels, np.zeros(len(labels)), ids, given).segments


def names(*arguments, **options):
    return [segment.name for segment in segments(*arguments, **options)]


def test_a_name_is_a_tier_a_noun_and_a_band():
    random, tier = np.random.default_rng(0), np.repeat([0, 1, 2], 60)
    low, high = np.array([[6000, 8000], [20_000, 30_000], [45_000, 75_000]])[tier].T
    frame = pd.DataFrame(
        {
            "price": random.uniform(low, high).round(),
            "body_type": np.array(["hatchback", "suv", "suv"])[tier],
            "Seats": np.array([5.0, 5, 7])[tier],
        }
    )
    budget, middle, premium = names(frame, tier, price={"unit": "USD"})
    assert (budget, middle) == ("Budget hatchbacks, $6–8k", "Mid-range SUVs, $20–30k")
    assert re.fullmatch(r"Premium SUVs, \$(45|50)–7[05]k", premium), premium


@pytest.mark.parametrize(
    ("column", "cells", "extras", "expected"),
    [
        ("hybrid", ["No", "Yes"], {}, ["No hybrid", "With hybrid"]),
        ("turbo", [0.0, 1.0], {}, ["No turbo", "With turbo"]),
        ("odor", ["a", "n"], {}, ["Odor a", "Odor n"]),
        ("doornumber", ["two", "four"], {}, ["Two doors", "Four doors"]),
        ("Number of Seats", [2.0, 7.0], {}, ["2 seats", "7 seats"]),
        ("Max_Power", [90.0, 300.0], {"unit": "hp"}, ["90 hp", "300 hp"]),
        ("RAM", [8.0, 16.0], {"unit": "GB"}, ["8 GB RAM", "16 GB RAM"]),
        ("x7", [1.5, 2.5], {"display": "wing span"}, ["Wing span 1.5", "Wing span 2.5"]),
        ("category", ["Gaming", "Shelf"], {}, ["Gaming", "Shelves"]),
        ("year", [2001.0, 2020.0], {}, ["2001", "2020"]),
        ("listed", [15000.0, 19000.0], {"date": True}, ["2011", "2022"]),
        ("about", ["The tent", "The stove"], {"role": "text"}, ["Tents", "Stoves"]),
        ("商品名称", ["海尔滚筒洗衣机", "美的电饭煲"], {"role": "text"}, ["洗衣机", "电饭煲"]),
    ],
)
def test_each_kind_of_column_is_worded_for_a_reader(column, cells, extras, expected):
    found = names(pd.DataFrame({column: np.repeat(cells, 50)}), HALVES, **{column: extras})
    assert all(name.endswith(end) for name, end in zip(found, expected, strict=True)), found
    assert all(len(name) <= len(end) + 4 for name, end in zip(found, expected, strict=True))


def test_titles_give_the_noun_and_a_random_price_gives_nothing():
    random, kind = np.random.default_rng(0), np.repeat([0, 1, 2], 60)
    things = ["Bed frame with storage", "Chest of 3 drawers"]
    woods = random.choice(["Oak", "Pine", "Birch", "Steel"], 180)
    titles = [
        f"{wood} {things[own] if own < 2 else ('chair', 'stool')[row % 2]}, white, {row} cm"
        for row, (own, wood) in enumerate(zip(kind, woods, strict=True))
    ]
    frame = pd.DataFrame({"title": titles, "price": random.uniform(10, 900, 180)})
    found = segments(frame, kind, title={"role": "text"})
    assert [s.name for s in found] == ["Bed frames", "Chests of drawers", "Chairs and stools"]
    assert len(found[0].examples) == 3 and all("Bed frame" in t for t in found[0].examples)


def test_titles_in_another_language_get_no_english_plural():
    titles = np.repeat(["Stuhl mit Polster", "Tisch aus Eiche und Stahl"], 50)
    assert names(pd.DataFrame({"titel": titles}), HALVES, titel={"role": "text"})[0] == "Stuhl"


def test_a_table_with_chinese_headers_gets_chinese_names():
    random = np.random.default_rng(0)
    prices = np.where(HALVES, random.uniform(30, 40, 100), random.uniform(8, 12, 100))
    frame = pd.DataFrame({"价格": prices, "级别": np.repeat(["小型车", "中型SUV"], 50)})
    assert names(frame, HALVES, 价格={"unit": "万"}) == [
        "经济型小型车，8–12万",
        "高端中型SUV，30–40万",
    ]


def test_a_level_of_under_two_thirds_is_never_the_name():
    fuel = ["Diesel"] * 30 + ["Electric"] * 10 + [None] * 10 + ["Petrol"] * 50
    assert "Diesel" not in names(pd.DataFrame({"fuel": fuel, "size": HALVES + 2.0}), HALVES)[0]


def test_a_trait_that_the_other_rows_share_is_not_claimed():
    frame, kind = market()
    found = segments(frame.assign(seats=np.where(kind == 2, 2.0, 5.0), lights="halogen"), kind)
    assert not {"lights", "brand"} & {trait.column for s in found for trait in s.traits}


def test_a_tag_is_named_by_its_own_words():
    frame = pd.DataFrame({"Extras: Tow bar": HALVES * 1.0, "price": 5.0})
    tag = {"Extras: Tow bar": {"tag": "Tow bar", "source": "Extras"}}
    assert names(frame, HALVES, **tag) == ["No Tow bar", "Products with Tow bar"]


def test_an_image_is_named_by_its_regions():
    images = np.zeros((100, 6, 6))
    images[:50, :2, :2] = images[50:, 4:, 2:4] = 255
    frame = pd.DataFrame(images.reshape(100, -1)).add_prefix("p")
    assert names(frame, HALVES, plan_fields={"image_shape": (6, 6)})[0].startswith(
        "Bright top left"
    )


def test_a_new_name_differs_from_those_that_are_kept():
    frame, kind = market()
    first = names(frame, kind)[0]
    found = names(frame, kind, given=[None, first, "mine"])
    assert found[1:] == [first, "mine"] and found[0] != first


def test_the_examples_are_the_best_sellers_that_fit_the_name():
    frame = pd.DataFrame({"size": HALVES + 2.0, "sold": np.arange(100.0)})
    frame.loc[49, "size"] = 3
    titles, fields = [f"model{row}" for row in range(100)], {"volume": "sold"}
    found = segments(frame, HALVES, titles, plan_fields=fields, sold={"feature": False})
    assert found[0].examples == ["model48", "model47", "model46"]


@pytest.mark.parametrize(
    ("name", "unit", "ends", "shown"),
    [
        ("price", "$", (45_000, 75_000), "$45–75k"),
        ("Price_euros", "", (900, 1500), "€900–1,500"),
        ("price", "Rs.", (800_000, 1_500_000), "Rs. 800k–1.5M"),
        ("price", "万元", (8, 17), "8–17万元"),
        ("price", "", (6000, 8000), "priced 6–8k"),
        ("weight", "kg", (None, 1.4), "up to 1.4 kg"),
        ("lowest", "°C", (-20, -5), "-20 to -5°C"),
    ],
)
def test_ranges_are_written_as_on_a_slide(name, unit, ends, shown):
    assert show_range(Column(name=name, role="number", reason="", unit=unit), *ends) == shown


@pytest.mark.parametrize(
    ("header", "plain"),
    [("Max_Power", "max power"), ("curbweight", "curb weight"), ("Width (mm)", "width")],
)
def test_headers_become_plain_words(header, plain):
    assert display_name(Column(name=header, role="number", reason="")) == plain


@given(st.sampled_from(["bed", "box", "battery", "shelf", "dress", "watch", "hoodie", "toy"]))
def test_a_plural_leads_back_to_its_singular(word):
    assert plural(word) != word and singular(plural(word)) == word
    assert plural(plural(word)) == plural(word)


@pytest.mark.parametrize("table", PRODUCTS + CATALOGUES)
def test_every_claim_about_a_published_table_is_true_and_sets_its_segment_apart(data, table):
    index = json.loads((data / "catalogues/index.json").read_text("utf-8"))
    path = data / (f"catalogues/{table}.csv.gz" if table in index else f"products/{table}")
    cells = planning.cells_of(path)
    cells = cells.take(np.arange(0, len(cells), 1 + len(cells) // 800))
    flags = {"label": index[table]["label"]} if table in index else {}
    fit = planning.planned(cells, **flags)
    plan, parsed = fit.plan, fit.parse()
    placed = placeable(plan, parsed.values)
    labels = pd.factorize(parsed.label)[0] if table in index else _by_numbers(parsed.values)
    labels = np.where(placed, labels, -1)
    ids = range(labels.max() + 1)
    found = profile_segments(plan, parsed, labels, np.zeros(len(labels)), ids).segments
    assert len({segment.name for segment in found}) == len(found)
    assert sum(bool(segment.traits) for segment in found) >= len(found) / 2
    for segment in found:
        own, others = labels == segment.cluster, placed & (labels != segment.cluster)
        assert len(segment.name) <= 72 and "_" not in segment.name
        for trait in segment.traits:
            holds = _holds(trait, fit[trait.column], parsed)
            assert holds[own].mean() >= 2 / 3 - 1e-9, (segment.name, trait)
            assert holds[own].mean() - holds[others].mean() >= 0.15, (segment.name, trait)
        _check_wording(segment, plan, parsed, own, placed)


def _by_numbers(values):
    ranks = values.select_dtypes("number").rank(pct=True).fillna(0.5).to_numpy()
    with single_threaded():
        return kmeans_labels(ranks, 6, 0, restarts=1)


def _holds(trait, column, parsed):
    cells = parsed.values[column.name] if column.parsed else parsed.names
    if column.role == "number":
        low = -np.inf if trait.low is None else trait.low
        return cells.between(low, np.inf if trait.high is None else trait.high).to_numpy()
    if column.role == "category":
        return cells.isin(trait.values).to_numpy()
    stems = [[re.escape(re.sub("(?<=..)(y|fe?)$", "", w)) for w in v.split()] for v in trait.values]
    starts = "|".join(r"(?<![a-z])" * words[0].isascii() + r".*".join(words) for words in stems)
    texts = cells.fillna("").str.normalize("NFKC").str.casefold()
    return np.array([bool(re.search(starts, text)) for text in texts])


def _check_wording(segment, plan, parsed, own, placed):
    """The name's numbers are those of its claims, and its tier is true of the prices."""
    named = [trait for trait in segment.traits if trait.in_name]
    numbers = re.compile(r"\d[\d,.]*\d|\d")
    claimed = {number for trait in named for number in numbers.findall(trait.phrase)}
    assert set(numbers.findall(re.sub(r" \(\d+\)$", "", segment.name))) <= claimed
    assert len(named) <= 4
    tier = segment.name.split()[0]
    if tier in ("Budget", "Premium", "Top-end"):
        prices = parsed.values[price_column(plan).name]
        middle = prices[placed].median()
        assert (prices[own] <= middle if tier == "Budget" else prices[own] >= middle).mean() > 0.66
