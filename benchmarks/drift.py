"""How often the drift checks raise false alarms, and how often they catch real faults.

Each table's model is fitted on 70% of its rows, and batches are drawn from the other 30%.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

import carclust
from benchmarks.measuring import DATA
from carclust.arrays import Ints
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Plan
from carclust.insight.drift.detect import Drift, DriftMeter
from carclust.insight.drift.reference import Reference
from carclust.insight.profiles.segments import described_columns
from carclust.insight.wording import is_price
from carclust.observer import Silent
from carclust.pipeline.storage import SavedModel
from carclust.settings import Reading
from carclust.tables.read.source import open_table

SIZES = (1, 2, 5, 20, 200, 2000)
DRAWS = 100
WEIGHTS = ("curbweight", "Weight", "weight", "Mobile Weight", "max_load", "column_14")
POUND = 0.45359237


@dataclass(frozen=True)
class Case:
    """A fitted table's reference, and its held-out rows with their labels."""

    plan: Plan
    reference: Reference
    values: pd.DataFrame
    labels: Ints

    def findings(self, values: pd.DataFrame) -> list[Drift]:
        meter = DriftMeter(self.plan, self.reference)
        meter.add(Parsed(values.reset_index(drop=True)))
        return meter.findings()


def fitted(path: Path) -> Case:
    with open_table(path, Reading(), Silent()) as table:
        cells = pa.Table.from_batches(batch.cells for batch in table.batches())
    held = np.random.default_rng(0).random(len(cells)) < 0.3
    with TemporaryDirectory() as folder:
        quietly = {"model": folder, "observer": Silent()}
        carclust.run(cells.filter(~held).to_pandas(), scores=False, **quietly)
        model = SavedModel.published(folder).model
        labelled = carclust.predict(cells.filter(held).to_pandas(), allow_drift=True, **quietly)
    reader = RowReader(model.plan, cells.column_names, path.name, Reading())
    values = reader.parse(cells.filter(held)).values
    return Case(model.plan, model.reference, values, labelled.cluster.fillna(-1).to_numpy(int))


def sound_batches(case: Case, size: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Batches with nothing wrong in them."""
    random, values = np.random.default_rng(size), case.values
    for _ in range(DRAWS if size < len(values) else 1):
        yield "fresh sample", values.sample(min(size, len(values)), random_state=random)
        start = random.integers(max(len(values) - size, 1))
        yield "consecutive rows", values[start : start + size]
    for segment in np.unique(case.labels[case.labels >= 0]):
        rows = values[case.labels == segment]
        for _ in range(DRAWS // 10 if size < len(rows) else 1):
            yield "one segment", rows.sample(min(size, len(rows)), random_state=random)
    placed = values[placeable(case.plan, values)]
    for name in values.select_dtypes("number"):
        ordered = placed.dropna(subset=name).sort_values(name)
        yield "end of a sorted file", ordered[:size]
        yield "end of a sorted file", ordered[-size:]


def faulty_batches(case: Case, size: int) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Batches with one column spoilt, and that column."""
    random = np.random.default_rng(size)
    for _ in range(DRAWS // 20 if size < len(case.values) else 1):
        values = case.values.sample(min(size, len(case.values)), random_state=random)
        for column in described_columns(case.plan):
            name, cells = column.name, values[column.name]
            if cells.isna().all():
                continue
            faults = {"a column blank or unreadable": cells.mask(np.ones(len(cells), bool))}
            if column.role == "number" and cells.abs().max() > 0:
                kind = "a price" if is_price(column) else "another number"
                faults |= {f"{kind} ×100": cells * 100, f"{kind} ÷100": cells / 100}
                faults["a weight ×0.45" if name in WEIGHTS else "any other number ×0.45"] = (
                    cells * POUND
                )
            elif column.role == "category" and not column.bins:
                known = [*column.levels, *column.rare]
                codes = cells.cat.rename_categories(lambda level: f"#{level}")
                faults["new codes for all levels"] = codes.cat.set_categories(
                    [*known, *codes.cat.categories]
                )
            for fault, spoilt in faults.items():
                yield fault, name, values.assign(**{name: spoilt})


def grade(found: list[Drift]) -> str:
    return "none" if not found else "gross" if found[0].gross else "mild"


def print_rates(title: str, counts: dict[str, dict[int, Counter[str]]]) -> None:
    print(f"\n| {title} |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("| --- " * (len(SIZES) + 1) + "|")
    for kind, by_size in sorted(counts.items()):
        cells = [
            f"{100 * c['gross'] / c.total():.3g} / {100 * (1 - c['none'] / c.total()):.3g}"
            for c in (by_size[size] for size in SIZES)
        ]
        print(f"| {kind} ({sum(c.total() for c in by_size.values()):,}) |", " | ".join(cells), "|")


def measure(cases: list[Case]) -> None:
    sound: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    faulty: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for case in cases:
        for size in SIZES:
            for kind, values in sound_batches(case, size):
                sound[kind][size][grade(case.findings(values))] += 1
            for kind, name, values in faulty_batches(case, size):
                found = [drift for drift in case.findings(values) if drift.column == name]
                faulty[kind][size][grade(found)] += 1
    print("% of batches called gross / % with any finding, by the most rows in a batch")
    print_rates("sound batch (trials)", sound)
    print_rates("fault (trials)", faulty)


if __name__ == "__main__":
    paths = [DATA / "carprice" / "CarPrice.csv", *sorted((DATA / "products").iterdir())]
    measure([fitted(path) for path in paths])
