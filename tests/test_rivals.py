"""The search for nearest rivals."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from carclust.features.layout import Layout
from carclust.insight.rivals import Products, RivalSearch, main_differences
from tests.markets import parsed_by, planned


@given(st.integers(0, 1000), st.integers(1, 150), st.integers(1, 6), st.integers(20, 150))
def test_any_batching_finds_what_sorting_every_distance_finds(seed, rows, n, batch):
    random = np.random.default_rng(seed)
    identity = random.integers(0, rows, rows)  # some rows are copies of others
    x, brand = random.integers(0, 4, (rows, 3))[identity], random.integers(0, 3, rows)[identity]
    products = Products(
        np.arange(rows), x.astype(np.float32), np.zeros(rows), np.column_stack([identity, brand])
    )
    search = RivalSearch(products, n)
    for start in range(0, rows, batch):
        search.offer(products.take(slice(start, start + batch)))
    pairs = search.pairs()
    ours, theirs, distances = pairs.products, pairs.rivals, pairs.distances
    originals = np.sort(np.unique(identity, return_index=True)[1])
    for row in range(rows):
        others = originals[brand[originals] != brand[row]]
        nearest = np.argsort(((x[others] - x[row]) ** 2).sum(axis=1), kind="stable")[:n]
        assert theirs[ours == row].tolist() == others[nearest].tolist()
    np.testing.assert_allclose(distances, np.linalg.norm(x[ours] - x[theirs], axis=1))


def test_differences_come_largest_first_in_the_tables_own_words():
    frame = pd.DataFrame({"mass": [1200.0, 1250], "body": ["van", None], "doors": [4.0, 4]})
    plan = planned(frame, mass={"unit": "kg"})
    columns = {column.name: column for column in plan.columns}
    layout = Layout(("mass", "doors", "body"), ("number", "number", "level"), (1,) * 3, ("",) * 3)
    x, values = np.array([[0.1, 1, 0.3], [0.2, 1, 0]]), parsed_by(plan, frame).values
    assert main_differences(columns, layout, values, x, np.array([0, 1]), np.array([1, 1])) == [
        "body van vs unknown; mass 1,200 kg vs 1,250 kg",
        "",
    ]
