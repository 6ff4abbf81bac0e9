"""One order for a set of rows, so that shuffling a table changes nothing."""

import numpy as np
import pandas as pd

from carclust.arrays import Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan


def canonical_order(plan: Plan, sample: Parsed) -> Ints:
    """Sort the rows by their features and then by their names, and shuffle them in a fixed way."""
    numbers = [column.name for column in plan.required if column.role == "number"]
    words = [sample.values[column.name] for column in plan.required if column.role != "number"]
    words += [] if sample.names is None else [sample.names]
    # Big-endian bytes sort as their numbers do, so no unit or last digit changes the order.
    keys = np.empty((len(sample.values), len(numbers) + len(words)), ">f4")
    with np.errstate(over="ignore"):
        keys[:, : len(numbers)] = sample.values[numbers].to_numpy(np.float64) + 0.0
    keys[np.isnan(keys)] = np.inf
    for place, cells in enumerate(words, len(numbers)):
        keys[:, place] = pd.factorize(cells, sort=True)[0]
    rows = np.argsort(keys.view(f"V{keys.itemsize * keys.shape[1]}").ravel(), kind="stable")
    return rows[np.random.default_rng(0).permutation(len(rows))]
