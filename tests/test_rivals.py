"""The search for nearest rivals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.features.layout import Layout
from carclust.features.plan import Column
from carclust.insight.rivals import search as searching
from carclust.insight.rivals.differences import Differences, shown_values
from carclust.insight.rivals.products import Pairs, Products
from carclust.insight.rivals.search import RivalSearch
from carclust.insight.wording import show
from carclust.observer import Silent
from tests.markets import parsed_by, planned


def found(products, n, threads=2, exact=False):
    search = RivalSearch(products, n, threads, Silent(), exact)
    search.offer(products)
    return search, Pairs.of(products.rows, search.matches)


def market(seed, rows, shift=0.0):
    """Groups of many sizes, of which some are all one brand, and a few rows with blanks."""
    random = np.random.default_rng(seed)
    group = (random.random(rows) ** 2 * 30).astype(int)
    x = shift + random.normal(0, 1, (30, 8))[group] + random.normal(0, 0.15, (rows, 8))
    brand = np.where(group % 3 == 0, group % 5, random.integers(0, 5, rows))
    doubt = np.where(random.random(rows) < 0.1, 0.2, 0)
    keys = np.column_stack([np.arange(rows), brand])
    return Products(np.arange(rows), x.astype(np.float32), doubt, keys)


def true_distances(products, n):
    from scipy.spatial.distance import cdist

    squares = (
        cdist(products.x, products.x, "sqeuclidean") + products.doubt + products.doubt[:, None]
    )
    squares[(products.keys[:, None] == products.keys).any(axis=2)] = np.inf
    return np.sqrt(np.sort(squares)[:, :n]).ravel()


@given(st.integers(0, 1000), st.integers(1, 150), st.integers(1, 6), st.integers(20, 150))
def test_any_batching_finds_what_sorting_every_distance_finds(seed, rows, n, batch):
    random = np.random.default_rng(seed)
    identity = random.integers(0, rows, rows)  # some rows are copies of others
    x, brand = random.integers(0, 4, (rows, 3))[identity], random.integers(0, 3, rows)[identity]
    products = Products(
        np.arange(rows), x.astype(np.float32), np.zeros(rows), np.column_stack([identity, brand])
    )
    search = RivalSearch(products, n, 1, Silent(), exact=True)
    for start in range(0, rows, batch):
        search.offer(products.take(slice(start, start + batch)))
    pairs = Pairs.of(products.rows, search.matches)
    ours, theirs, distances = pairs.products, pairs.rivals, pairs.distances
    originals = np.sort(np.unique(identity, return_index=True)[1])
    for row in range(rows):
        others = originals[brand[originals] != brand[row]]
        nearest = np.argsort(((x[others] - x[row]) ** 2).sum(axis=1), kind="stable")[:n]
        assert theirs[ours == row].tolist() == others[nearest].tolist()
    np.testing.assert_allclose(distances, np.linalg.norm(x[ours] - x[theirs], axis=1))


@pytest.mark.parametrize(("seed", "n", "shift"), [(0, 3, 0), (1, 40, 0), (2, 3, 100)])
def test_skipping_tiles_loses_no_rival(seed, n, shift):
    products = market(seed, 2500, shift)
    search, pairs = found(products, n)
    np.testing.assert_allclose(pairs.distances, true_distances(products, n), rtol=1e-5)
    assert np.array_equal(found(products, n, threads=1)[0].matches, search.matches)
    assert shift or search.comparisons < 0.6 * len(products) ** 2


@pytest.mark.parametrize("keys", [1, 2])
def test_the_graph_finds_99_of_100_rivals_and_no_barred_one(monkeypatch, keys):
    monkeypatch.setattr(searching, "GRAPH_COST", 1)
    monkeypatch.setattr(searching, "_SAMPLE", 500)
    whole = market(3, 2500)
    mixed = np.column_stack([whole.rows, whole.rows % 5])
    products = Products(whole.rows, whole.x, whole.doubt, mixed[:, :keys])
    search, pairs = found(products, 3)
    assert search.comparisons < found(products, 3, exact=True)[0].comparisons / 2
    assert np.isclose(pairs.distances, true_distances(products, 3), rtol=1e-5).mean() >= 0.99
    assert (products.keys[pairs.products] != products.keys[pairs.rivals]).all()


def test_the_search_stays_exact_where_a_graph_would_see_only_barred_rows(monkeypatch):
    monkeypatch.setattr(searching, "GRAPH_COST", 1)
    products = market(3, 2500)
    assert np.array_equal(found(products, 3)[0].matches, found(products, 3, exact=True)[0].matches)


def test_differences_come_largest_first_in_the_tables_own_words():
    frame = pd.DataFrame({"mass": [1200.0, 1250], "body": ["van", None], "doors": [4.0, 4]})
    plan = planned(frame, mass={"unit": "kg"})
    layout = Layout(("mass", "doors", "body"), ("number", "number", "level"), (1,) * 3, ("",) * 3)
    x, values = np.array([[0.1, 1, 0.3], [0.2, 1, 0]]), parsed_by(plan, frame).values
    differences = Differences(list(plan.columns), layout, values, x)
    assert differences.of(np.array([0, 1]), np.array([1, 1])).to_pylist() == [
        "body van vs unknown; mass 1,200 kg vs 1,250 kg",
        "",
    ]


def test_texts_differ_by_the_words_that_only_one_has():
    titles = ["Phone 7 jet black, jet", "phone 7 silver", "Silver PHONE", "", "an old red tin mug"]
    columns = [Column(name=name, role="text", reason="") for name in ("brand", "title")]
    layout = Layout(("brand",), ("component",), (1,), ("text",))
    values, x = pd.DataFrame({"brand": "acme", "title": titles}), np.arange(5.0)[:, None]
    found = Differences(columns, layout, values, x).of(np.array([0, 1, 4]), np.array([1, 2, 3]))
    assert found.to_pylist() == ["title 'jet black' vs 'silver'", "", "title 'old red tin' vs ''"]


@given(st.lists(st.floats(-1e5, 1e5), min_size=1), st.sampled_from(["", "$", "kg", "%"]))
def test_many_numbers_are_shown_as_each_is_alone(numbers, unit):
    column = Column(name="size", role="number", reason="", unit=unit)
    rounded = [float(f"{number:.4g}") for number in numbers]
    assert shown_values(column, pd.Index(rounded)).to_pylist() == [show(column, n) for n in rounded]
