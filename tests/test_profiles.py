"""Segment profiles."""

import re

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carclust.features.plan import Column
from carclust.insight.evaluation import driver_note
from carclust.insight.profiles.segments import Profile, profile_segments
from carclust.insight.stats import stratified_sample, weighted_medians
from carclust.insight.wording import shorten, show
from tests.markets import market, parsed_by, planned

HALVES = np.repeat([0, 1], 50)


def profile(frame, labels, k=None, titles=None, distances=None, **extras):
    plan = planned(frame, **extras)
    distances = np.zeros(len(labels)) if distances is None else distances
    parsed = parsed_by(plan, frame, titles)
    return profile_segments(plan, parsed, labels, distances, range(k or labels.max() + 1))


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


def test_a_column_that_is_mostly_blank_neither_leads_nor_speaks_for_a_segment():
    frame, kind = market()
    frame["price"] = frame.price.where(np.arange(600) % 7 == 0)
    frame["rare"] = np.where(np.arange(600) % 7 == 0, kind, np.nan)
    found = profile(frame, kind)
    assert next(iter(found.explained)) == "rare" and found.filled["rare"] < 0.15
    assert not {"rare", "price"} & {*found.leading_columns, *found.main_columns}
    assert {segment.shown["price"] for segment in found.segments} == {"mostly blank"}
    assert not any("priced" in segment.name for segment in found.segments)


def test_a_level_of_a_minority_is_shown_with_its_share():
    frame, kind = market()
    shown = profile(frame, kind).segments[0].shown
    assert shown["drive"] == "fwd" and re.fullmatch(r"make\d+ \(1\d%\)", shown["brand"])


def test_volume_weights_the_typical_values_even_in_a_sample():
    frame, kind = market(30_000)
    frame["sold"] = 1.0
    frame.loc[7, ["sold", "price", "drive"]] = 1e6, 123.0, "4wd"
    plan = msgspec.structs.replace(planned(frame, sold={"feature": False}), volume="sold")
    found = profile_segments(plan, parsed_by(plan, frame), kind, np.zeros(len(kind)), range(3))
    segment = found.segments[kind[7]]
    assert (segment.typical["price"], segment.typical["drive"]) == (123, "4wd")
    assert segment.volume == frame.sold[kind == kind[7]].sum()


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1, max_size=12))
def test_a_weighted_median_is_the_median_of_the_repeated_rows(rows):
    values, weights = np.array(rows, float).T
    expected = np.median(np.repeat(values, weights.astype(int)))
    assert weighted_medians(values[:, None], weights)[0] == expected


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [("year", [2001.0, 2020.0], "date"), ("colour", ["red", "blue"], "category")],
)
def test_a_date_or_a_minor_column_that_decides_the_segments_is_named(name, cells, kind):
    frame, true_kind = market(100)
    frame[name] = np.repeat(cells, 50)
    found = profile(frame, HALVES).driver
    assert (found.column, found.kind) == (name, kind)
    assert f"--within {name}" in driver_note(found)
    assert profile(frame, true_kind).driver is None


def test_a_wide_table_is_described_by_the_columns_that_matter():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2000))).add_prefix("x")
    frame["x1234"] += 10 * HALVES
    found = profile(frame, HALVES)
    assert found.segments[1].name.startswith("X1234: ")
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
        ({"name": "built", "span": (1994, 2020)}, 2016.0, "2016"),
        ({"name": "yearly sales"}, 2016.0, "2,016"),
        ({"name": "Battery (kwh)"}, 60.0, "60 kWh"),
        ({"date": True}, 19783.5, "2024-03-01"),
        ({}, float("nan"), ""),
    ],
)
def test_values_are_shown_as_people_write_them(fields, value, shown):
    assert show(Column(**{"name": "x", "role": "number", "reason": "", **fields}), value) == shown


def test_shortened_text_is_one_line_with_no_terminal_codes():
    assert shorten("a\n\x1b[31mb" + "c" * 50, 10) == "a [31mbcc…"
