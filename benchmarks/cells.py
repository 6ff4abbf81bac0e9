"""Processor time to parse a million mostly distinct cells, for each way of writing them."""

import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from carclust.features.infer.table import infer_plan
from carclust.features.parse.reader import RowReader
from carclust.features.recipe.schema import Recipe
from carclust.observer import Silent
from carclust.settings import Reading
from carclust.tables.sampling import Sample

ROWS = 1_000_000
WAYS: dict[str, Callable[[float], str]] = {
    "plain numbers": lambda value: f"{value}",
    "with ? for missing": lambda value: f"{value}" if value > 2000 else "?",
    "a currency": lambda value: f"{value} USD",
    "thousands and a unit": lambda value: f"{value:,} kg",
    "two units": lambda value: f"{value} g" if value < 40_000 else f"{value / 1000:.4f} kg",
    "ranges": lambda value: f"{value}-{value + 5:.1f}万",
    "ISO timestamps": lambda value: str(np.datetime64(int(value * 10_000) + 10**9, "s")),
    "sizes": lambda value: f"{value // 100:.0f} x {value % 100:.1f} x 40 cm",
    "two kinds of unit": lambda value: f"{value // 100:.0f} Watt & {value % 100:.0f} Amps",
    "lists of tags": lambda value: ", ".join(f"tag {'abcdefghij'[int(d)]}" for d in f"{value:.0f}"),
    "20 levels": lambda value: f"brand {int(value) % 20}",
}


def main() -> None:
    """Print a line for each way."""
    values = np.random.default_rng(0).uniform(1000, 90_000, ROWS).round(1).tolist()
    for name, write in WAYS.items():
        cells = pa.table({"x": [write(value) for value in values]})
        plan = infer_plan(Sample(cells[:50_000], ROWS, {}), Recipe(), Silent())
        reader = RowReader(plan, ["x"], name, Reading())
        start = time.process_time()
        for batch in cells.to_batches(32_768):
            reader.parse(batch)
        print(f"{name:22} {time.process_time() - start:5.2f} s  {plan.columns[0].reason}")


if __name__ == "__main__":
    main()
