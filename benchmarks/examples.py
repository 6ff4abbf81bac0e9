"""Steering by examples, through the command line: `python -m benchmarks.examples [PART ...]`.

The publisher's categories stand in for the user's answers, and never reach carclust otherwise.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.catalogues import Catalogue, catalogues
from benchmarks.measuring import CARCLUST, Rows, print_parts, side_by_side
from carclust.cli.main import exit_code

SEEDS = range(3)
EACH = 5


def _carclust(*arguments: object) -> None:
    if exit_code([*map(str, arguments), "-q"]):
        sys.exit(f"carclust {arguments[0]} failed")


def _fitted(*options: object) -> pd.Series:
    _carclust("run", "table.csv", "-o", "labels.csv", "--force", *options)
    return pd.read_csv("labels.csv", usecols=["segment"], dtype=str)["segment"]


def _write_examples(table: Catalogue, seed: int, without: str | None = None) -> pd.Index:
    """Random rows of each category. A product that its publisher lists twice is used once."""
    shuffled = table.cells.sample(frac=1, random_state=seed).drop_duplicates()
    rows = shuffled.groupby(table.names).head(EACH).index
    rows = rows[table.names[rows] != without]
    table.cells.loc[rows].assign(segment=table.names[rows]).to_csv("examples.csv", index=False)
    return rows


def _accuracy(table: Catalogue, segments: pd.Series, answered: pd.Index) -> float:
    return float((segments == table.names).drop(answered).mean())


def _at_random(table: Catalogue, seed: int) -> float:
    rows = _write_examples(table, seed)
    return _accuracy(table, _fitted("--examples", "examples.csv", "--seed", seed), rows)


def _asked(table: Catalogue, seed: int) -> float:
    segments, path = _fitted("-k", table.k, "--seed", seed), f"{table.name}-{seed}.csv"
    for count in (3 * table.k, table.k, table.k):
        _carclust("ask", "table.csv", "-n", count, "-o", path, "--seed", seed)
        asked = pd.read_csv(path, dtype=str, keep_default_na=False)
        rows = pd.Index(asked["row"].astype(int) - 1)
        asked.assign(segment=table.names[rows].to_numpy()).to_csv(path, index=False)
        segments = _fitted("--examples", path, "--seed", seed)
    return _accuracy(table, segments, rows)


def _found(table: Catalogue, seed: int) -> float:
    """Whether the one further segment consists mostly of the category that has no examples."""
    hidden = np.random.default_rng(0).permutation(table.names.unique())[seed]
    _write_examples(table, seed, without=hidden)
    segments = _fitted("--examples", "examples.csv", "-k", table.k, "--seed", seed)
    further = segments.notna() & ~segments.isin(set(table.names) - {hidden})
    return float((table.names[further] == hidden).mean() > 0.5)


def _scored(measure: Callable[[Catalogue, int], float], what: str, seeds: range) -> Rows:
    yield "table", what
    means = []
    for table in catalogues():
        table.cells.to_csv("table.csv", index=False)
        means.append(float(np.mean([measure(table, seed) for seed in seeds])))
        yield table.name, means[-1]
    yield "mean", float(np.mean(means))


def random() -> Rows:
    """Five random examples of each category, mean of 3 seeds"""
    return _scored(_at_random, "accuracy on the other rows", SEEDS)


def asked() -> Rows:
    """5k answers in three rounds of `ask` (3k, k, k), at seed 0"""
    return _scored(_asked, "accuracy on the other rows", SEEDS[:1])


def unanswered() -> Rows:
    """One category has no examples and k is one larger, for 3 categories of each table"""
    return _scored(_found, "share found", SEEDS)


def cost() -> Rows:
    """A fit with five examples of each category beside a plain one with k given, medians of 3"""
    yield "table", "seconds", "plain", "ratio"
    for table in catalogues():
        if table.name in ("cars93", "cars_msrp", "pricerunner"):
            table.cells.to_csv("table.csv", index=False)
            _write_examples(table, 0)
            run = (CARCLUST, "run", "table.csv", "-o", "labels.csv", "--force")
            taught, plain = side_by_side(
                (*run, "--examples", "examples.csv"), (*run, "-k", table.k), repeats=3
            )
            yield table.name, taught.seconds, plain.seconds, taught.seconds / plain.seconds


if __name__ == "__main__":
    print_parts([random, asked, unanswered, cost])
