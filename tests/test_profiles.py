"""Segment profiles and names."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carclust.features.plan import Column
from carclust.insight.profiles.segments import Profile, profile_segments
from carclust.insight.stats import stratified_sample
from carclust.insight.wording import shorten, show
from tests.markets import market, parsed_by, planned

HALVES = np.repeat([0, 1], 50)


def profile(frame, labels, k=None, titles=None, distances=None, **extras):
    plan = planned(frame, **extras)
    distances = np.zeros(len(labels)) if distances is None else distances
    parsed = parsed_by(plan, frame, titles)
    return profile_segments(plan, parsed, labels, distances, range(k or labels.max() + 1))


def names(*arguments, **options):
    return [segment.name for segment in profile(*arguments, **options).segments]


def test_sizes_and_typical_values_are_those_of_the_placed_rows():
    frame, kind = market()
    kind[:40] = -1
    found = profile(frame, kind, weight={"unit": "kg"})
    for segment in found.segments:
        rows = frame[kind == segment.cluster]
        assert (segment.size, segment.share) == (len(rows), len(rows) / 560)
        assert segment.typical["price"] == rows.price.median()
        assert segment.typical["drive"] == rows.drive.mode()[0]
        assert segment.shown["weight"] == f"{rows.weight.median():,.0f} kg"
    assert found.segments[2].typical["boot"] is None


def test_explained_is_the_share_of_variance_between_segments():
    frame, kind = market()
    explained = profile(frame, kind).explained
    indicators = pd.get_dummies(frame.drive).astype(float)
    for name, cells in {"price": frame[["price"]], "drive": indicators}.items():
        share = cells.groupby(kind).transform("mean").var().sum() / cells.var().sum()
        assert explained[name] == pytest.approx(share, abs=1e-4)
    assert list(explained.values()) == sorted(explained.values(), reverse=True)


def test_one_absurd_cell_does_not_hide_what_a_column_explains():
    frame, kind = market()
    frame.loc[0, "price"] = 1e308
    assert profile(frame, kind).explained["price"] > 0.6


def test_names_lead_with_price_and_hold_no_synonyms():
    cheap, _, luxury = found = names(*market())
    assert cheap.startswith("low price")
    assert luxury.startswith("very high price") and "rwd" in luxury
    assert all(name.count("weight") <= 1 for name in found)


@pytest.mark.parametrize(
    ("column", "cells", "extras", "expected"),
    [
        ("hybrid", ["No", "Yes"], {}, ["no hybrid", "hybrid"]),
        ("turbo", [0.0, 1.0], {}, ["no turbo", "turbo"]),
        ("odor", ["a", "n"], {}, ["odor a", "odor n"]),
        ("doors", ["two", "four"], {}, ["doors two", "doors four"]),
        ("grade", ["1", "2"], {}, ["grade 1", "grade 2"]),
        ("fuel", ["汽油", "diesel"], {}, ["汽油", "diesel"]),
        ("year", [2001.0, 2020.0], {}, ["early year", "recent year"]),
        ("listed", [15000.0, 19000.0], {"date": True}, ["early listed", "recent listed"]),
        ("about", ["The tent", "The stove"], {"role": "text"}, ["“tent”", "“stove”"]),
    ],
)
def test_each_kind_of_column_is_worded_for_a_reader(column, cells, extras, expected):
    frame = pd.DataFrame({column: np.repeat(cells, 50)})
    assert names(frame, HALVES, **{column: extras}) == expected


def test_an_image_is_named_by_its_regions():
    images = np.zeros((100, 6, 6))
    images[:50, :2, :2] = images[50:, 4:, 2:4] = 255
    frame = pd.DataFrame(images.reshape(100, -1)).add_prefix("p")
    plan = msgspec.structs.replace(planned(frame), image_shape=(6, 6))
    found = profile_segments(plan, parsed_by(plan, frame), HALVES, np.zeros(100), range(2))
    assert found.segments[0].name == "bright top left"


def test_a_wide_table_is_named_by_the_columns_that_matter():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2000))).add_prefix("x")
    frame["x1234"] += 10 * HALVES
    found = profile(frame, HALVES)
    assert found.segments[1].name.startswith("high x1234")
    assert found.main_columns[0] == "x1234" and len(found.main_columns) <= 6


def test_typical_rows_are_central_complete_and_different():
    frame = pd.DataFrame({"price": [np.nan, 1, *[5] * 47, 9, *[50] * 50]})
    titles = ["gap", "odd", "a", "a", *(f"row{i}" for i in range(4, 100))]
    found = profile(frame, HALVES, titles=titles, distances=np.arange(100.0))
    assert found.segments[0].typical_rows == ["a", "row4", "row5"]
    assert found.segments[0].typical_cells == {"price": ["5", "5", "5"]}


def test_given_names_are_kept_and_a_segment_may_be_empty():
    frame, kind = market()
    plan = planned(frame)
    found = profile_segments(
        plan, parsed_by(plan, frame), kind, np.zeros(600), range(4), list("abcd")
    )
    assert [segment.name for segment in found.segments] == list("abcd")
    assert (found.segments[3].size, found.segments[3].typical_rows) == (0, [])


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.floats(allow_infinity=False), st.sampled_from(["a", "b", None]), st.integers(-1, 4)
        ),
        min_size=1,
        max_size=20,
    )
)
@pytest.mark.filterwarnings("error")
def test_any_partition_gets_distinct_names_and_survives_json(rows):
    frame = pd.DataFrame(rows, columns=["size", "kind", "cluster"])
    found = profile(frame[["size", "kind"]], frame.cluster.to_numpy(), k=5)
    assert len({segment.name for segment in found.segments}) == 5
    assert all(0 <= share <= 1 for share in found.explained.values())
    assert msgspec.json.decode(msgspec.json.encode(found), type=Profile) == found


def test_a_stratified_sample_keeps_a_tiny_group():
    labels = np.repeat([0, 1, 2], [150_000, 50_000, 4])
    assert np.bincount(labels[stratified_sample(labels, 2000)]).tolist() == [1499, 499, 4]


@pytest.mark.parametrize(
    ("fields", "value", "shown"),
    [
        ({}, 13495.4, "13,495"),
        ({"unit": "kg"}, 1.3749, "1.375 kg"),
        ({"unit": "$"}, 799.0, "$799"),
        ({"unit": "%"}, 12.5, "12.5%"),
        ({"unit": "万元"}, 11.9, "11.9万元"),
        ({"name": "Model year"}, 2014.0, "2014"),
        ({"date": True}, 19783.5, "2024-03-01"),
        ({}, float("nan"), ""),
    ],
)
def test_values_are_shown_as_people_write_them(fields, value, shown):
    assert show(Column(**{"name": "x", "role": "number", "reason": "", **fields}), value) == shown


def test_shortened_text_is_one_line_with_no_terminal_codes():
    assert shorten("a\n\x1b[31mb" + "c" * 50, 10) == "a [31mbcc…"
