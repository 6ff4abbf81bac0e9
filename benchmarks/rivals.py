"""`similar` on every row of a table: `python -m benchmarks.rivals [PART ...]`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import carclust
from benchmarks import generated
from benchmarks.measuring import CARCLUST, Rows, print_parts, side_by_side, timed

PEER = (sys.executable, Path(__file__).with_name("rivals_peer.py").absolute())
CHECKED_ROWS = 5000


def _tables(rows: int) -> dict[str, Path]:
    return {
        "CarPrice-shaped": generated.cars(rows),
        "7 wide groups; 20 numbers, 4 categories": generated.products(rows, 20, 4),
    }


def _similar(table: Path) -> tuple[object, ...]:
    """Fit the default model, and return the command that finds every row's rivals."""
    carclust.run(table, model=table.stem, k=6, scores=False)
    return CARCLUST, "similar", table, "--model", table.stem, "-o", "rivals.csv"


def _recall(table: Path, rows: int) -> float:
    """The share of true rivals in rivals.csv, on random rows. A rival just as near is as good."""
    cells = pd.read_csv(table, dtype=str, keep_default_na=False)
    checked = np.random.default_rng(1).permutation(rows) < CHECKED_ROWS
    cells["checked"] = np.where(checked, "yes", "no")
    true = carclust.similar(cells, model=table.stem, where="checked=yes", exact=True)
    found = pd.read_csv("rivals.csv", usecols=["row", "distance"])
    reach = found["row"].map(true.groupby("row")["distance"].max())
    return float((found["distance"] <= reach).sum() / len(true))


def peer() -> Rows:
    """All of 60,000 rows, beside pandas and scikit-learn's NearestNeighbors; medians of 5"""
    yield "table", "seconds", "MB", "peer's seconds", "its MB", "times as fast", "recall"
    for name, table in _tables(60_000).items():
        ours, theirs = side_by_side(_similar(table), (*PEER, table, "peer.csv"))
        costs = ours.seconds, ours.megabytes, theirs.seconds, theirs.megabytes
        yield name, *costs, theirs.seconds / ours.seconds, _recall(table, 60_000)


def million() -> Rows:
    """All of 1,000,000 rows, once"""
    yield "table", "seconds", "MB", "recall"
    for name, table in _tables(1_000_000).items():
        cost = timed(_similar(table))
        yield name, cost.seconds, cost.megabytes, f"{_recall(table, 1_000_000):.4f}"


if __name__ == "__main__":
    print_parts([peer, million])
