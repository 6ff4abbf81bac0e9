"""How often the data checks raise false alarms, and how often they catch real faults.

Each table's model is fitted on 70% of its rows, and batches are drawn from the other 30%.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import carclust
from benchmarks.measuring import CARPRICE, DATA, Rows, print_parts
from carclust.arrays import Bools, Ints
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Column
from carclust.insight.drift import succession
from carclust.insight.drift.detect import DriftMeter
from carclust.insight.drift.finding import Drift
from carclust.insight.drift.reference import as_matrix, checked_columns
from carclust.insight.wording import is_price
from carclust.methods.base import Assigner
from carclust.observer import Silent
from carclust.pipeline.model import Model
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute, Reading
from carclust.tables.read.source import open_table

SIZES = (1, 5, 20, 200, 2000)
DRAWS = 10
FACTORS = {"×100": 100, "÷100": 0.01, "×1,000": 1000, "×10": 10}
POUND = 0.45359237

Trial = tuple[str, pd.DataFrame, set[str]]  # its kind, its rows, and the columns to be named


@dataclass(frozen=True)
class Case:
    """A model, the rows that it was fitted on, and the held-out ones."""

    name: str
    model: Model
    fitted: pd.DataFrame
    held: pd.DataFrame

    @cached_property
    def columns(self) -> list[Column]:
        return checked_columns(self.model.plan)

    @cached_property
    def numbers(self) -> list[Column]:
        """The measurements: numbers with a size, unlike a date or a flag."""
        numbers = [c for c in self.columns if c.role == "number" and not c.date]
        return [c for c in numbers if self.fitted[c.name].nunique() > 2]

    @cached_property
    def categories(self) -> list[Column]:
        return [c for c in self.columns if c.role == "category" and not c.bins]

    def wild(self, values: pd.DataFrame) -> dict[str, Bools]:
        return self.model.reference.screen(self.model.plan).wild(values)

    def labels(self, values: pd.DataFrame) -> Ints:
        model = self.model
        rows = model.reference.screen(model.plan).apply(Parsed(values.reset_index(drop=True)))
        labels = self._assign(model.encoder.transform(rows.values)).labels
        return np.where(placeable(model.plan, rows.values), labels, -1)

    def predicted(self, values: pd.DataFrame) -> list[Drift]:
        """What `predict` finds in these rows."""
        meter = DriftMeter(self.model.plan, self.model.reference)
        meter.add(Parsed(values.reset_index(drop=True)), self.wild(values))
        return meter.findings()

    def updated(self, values: pd.DataFrame) -> list[Drift]:
        """What `update` finds in this table."""
        tables = self._old, self._rows(values)
        drift = self.predicted(values)
        return succession.succession_findings(self.columns, *tables, self.model.k, drift)

    @cached_property
    def _assign(self) -> Assigner:
        return self.model.assigner(Compute())

    @cached_property
    def _old(self) -> succession.Rows:
        return self._rows(self.fitted)

    def _rows(self, values: pd.DataFrame) -> succession.Rows:
        return succession.Rows(as_matrix(self.columns, values), self.labels(values), len(values))


@cache
def cases() -> list[Case]:
    index = json.loads((DATA / "catalogues" / "index.json").read_text())
    catalogues = [DATA / "catalogues" / f"{name}.csv.gz" for name in index]
    return [_case(path) for path in (CARPRICE, *sorted((DATA / "products").iterdir()), *catalogues)]


def _case(path: Path) -> Case:
    with open_table(path, Reading(), Silent()) as table:
        cells = pa.Table.from_batches(batch.cells for batch in table.batches())
    held, name = np.random.default_rng(0).random(len(cells)) < 0.3, path.name.partition(".")[0]
    carclust.run(cells.filter(~held).to_pandas(), scores=False, model=name, observer=Silent())
    model = SavedModel.published(name).model
    values = RowReader(model.plan, cells.column_names, name, Reading()).parse(cells).values
    return Case(name, model, values[~held], values[held])


def sound_batches(case: Case, size: int) -> Iterator[Trial]:
    random, values = np.random.default_rng(size), case.held
    for _ in range(DRAWS if size < len(values) else 1):
        yield "fresh sample", _drawn(values, size, random), set()
        start = random.integers(max(len(values) - size, 1))
        yield "consecutive rows", values[start : start + size], set()
    for _, rows in values.groupby(case.labels(values)):
        yield "one segment", _drawn(rows, size, random), set()
    for column in case.categories:
        for level in values[column.name].value_counts().loc[lambda n: n > 0].index[:3]:
            rows = values[values[column.name] == level]
            yield "one brand or other level", _drawn(rows, size, random), set()
    for column in case.numbers:
        ordered = values.dropna(subset=column.name).sort_values(column.name)
        for rows in (ordered[:size], ordered[-size:]) if len(ordered) else ():
            yield "end of a sorted file", rows, set()


def faulty_batches(case: Case, size: int) -> Iterator[Trial]:
    random = np.random.default_rng(size)
    values = _drawn(case.held, size, random)
    filled = values.notna().mean() >= 0.5
    for column in (c for c in case.columns if c.role != "text" and filled[c.name]):
        name, cells = column.name, values[column.name]
        faults = {"a column blank": cells.mask(np.ones(len(cells), bool))}
        if column in case.numbers and (cells != 0).mean() >= 0.5:
            faults |= {f"{_kind(column)} {f}": cells * FACTORS[f] for f in ("×100", "÷100")}
            faults["any number ×0.45"] = cells * POUND
        elif column in case.categories:
            codes = cells.cat.rename_categories(lambda level: f"#{level}")
            levels = [*column.levels, *column.rare, *codes.cat.categories]
            faults["new codes for all levels"] = codes.cat.set_categories(levels)
        for fault, spoilt in faults.items():
            yield fault, values.assign(**{name: spoilt}), {name}
    pairs = list(combinations([c.name for c in case.numbers if filled[c.name]], 2))
    for a, b in (pairs[i] for i in random.permutation(len(pairs))[:DRAWS]):
        yield "two numbers swapped", values.assign(**{a: values[b], b: values[a]}), {a, b}


def sound_tables(case: Case) -> Iterator[Trial]:
    random, values, labels = np.random.default_rng(0), case.fitted, case.labels(case.fitted)
    whole = pd.concat([values, case.held])
    yield "43% more rows", whole, set()
    for _ in range(DRAWS // 2):
        yield "30% of rows replaced", _drawn(whole, len(values), random), set()
        yield "20% fewer rows, at random", _drawn(values, len(values) * 4 // 5, random), set()
    for segment in range(case.model.k):
        yield "one segment absent", values[labels != segment], set()
        rest = whole[case.labels(whole) != segment]
        yield "the same, 30% replaced", _drawn(rest, (labels != segment).sum(), random), set()
    if prices := [column.name for column in case.numbers if is_price(column)]:
        for factor in (0.8, 1.25):
            yield "prices −20% or +25%", values.assign(**(values[prices] * factor)), set()


def faulty_tables(case: Case) -> Iterator[Trial]:
    random, values = np.random.default_rng(0), case.fitted
    for share in (0.12, 0.5, 0.7):
        rows = int(share * len(values))
        yield f"the first {share:.0%} of the file", values[:rows], set()
        yield f"a random {share:.0%}", _drawn(values, rows, random), set()
        for name in (column.name for column in case.numbers if is_price(column)):
            yield f"the cheapest {share:.0%}", values.sort_values(name)[:rows], set()
    for name in (column.name for column in case.numbers):
        for label, factor in (("×0.45", POUND), ("×10", 10)):
            yield f"any number {label}", values.assign(**{name: values[name] * factor}), {name}


def sound() -> Rows:
    """Sound batches for `predict`: % refused / % with any finding, by the most rows in a batch."""
    return _by_size(sound_batches)


def faults() -> Rows:
    """Faults in every row of a batch: % refused, naming the columns / % with any finding."""
    return _by_size(faulty_batches)


def cells() -> Rows:
    """Faults in some rows: % of the spoilt cells found, and % of tables refused, by their share."""
    shares, rates = (0.02, 0.05, 0.15), _Rates()
    found: dict[str, Counter[bool]] = defaultdict(Counter)
    for case in cases():
        random, values = np.random.default_rng(0), pd.concat([case.held, case.fitted])[:2000]
        for column in case.numbers:
            name, cells = column.name, values[column.name]
            if len(usable := np.flatnonzero(cells.abs() > 0)) < len(values) / 2:
                continue
            for share in shares:
                chosen = np.isin(np.arange(len(cells)), _some(usable, share * len(cells), random))
                for label, factor in FACTORS.items():
                    kind = f"{_kind(column)} {label}"
                    spoilt = values.assign(**{name: cells.mask(chosen, cells * factor)})
                    rates.add(kind, share, case.predicted(spoilt), {name})
                    found[kind].update(case.wild(spoilt).get(name, chosen & False)[chosen].tolist())
    yield "fault (trials)", "cells found", *(f"in {share:.0%} of rows" for share in shares)
    for kind, by_share in sorted(rates.counts.items()):
        refused = [_percent(by_share[share], "gross") for share in shares]
        yield rates.title(kind), _percent(found[kind], True), *refused


def blanked() -> Rows:
    """Held-out rows, as published, in which a cell is taken as missing."""
    yield "table", "rows", "with such a cell"
    for case in cases():
        yield case.name, len(case.held), int(np.any([*case.wild(case.held).values()], axis=0).sum())


def updates() -> Rows:
    """Whole tables for `update`: % refused / % with any finding."""
    yield "table (trials)", "is", "result"
    for verdict, trials in (("sound", sound_tables), ("faulty", faulty_tables)):
        rates = _Rates()
        for case in cases():
            for kind, values, named in trials(case):
                rates.add(kind, 0, case.updated(values), named)
        yield from ((title, verdict, cell) for title, cell in rates.rows([0]))


class _Rates:
    """The verdicts on each kind of trial, in each column of a printed table."""

    def __init__(self) -> None:
        self.counts: dict[str, dict[float, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )

    def add(self, kind: str, key: float, found: list[Drift], named: set[str]) -> None:
        gross = {drift.column for drift in found if drift.gross}
        noticed = any(drift.column in named or not named for drift in found)
        grade = "gross" if gross and named <= gross else "mild" if noticed else "none"
        self.counts[kind][key][grade] += 1

    def title(self, kind: str) -> str:
        return f"{kind} ({sum(grades.total() for grades in self.counts[kind].values()):,})"

    def rows(self, keys: Iterable[float]) -> Rows:
        for kind, by_key in sorted(self.counts.items()):
            grades = [by_key[key] for key in keys]
            cells = [f"{_percent(g, 'gross')} / {_percent(g, 'gross', 'mild')}" for g in grades]
            yield self.title(kind), *cells


def _by_size(trials: Callable[[Case, int], Iterator[Trial]]) -> Rows:
    rates = _Rates()
    for case in cases():
        for size in SIZES:
            for kind, values, named in trials(case, size):
                rates.add(kind, size, case.predicted(values), named)
    yield "batch (trials)", *SIZES
    yield from rates.rows(SIZES)


def _percent(counts: Counter, *keys: object) -> str:
    return f"{100 * sum(counts[key] for key in keys) / counts.total():.1f}".removesuffix(".0")


def _kind(column: Column) -> str:
    return "a price" if is_price(column) else "another number"


def _drawn(values: pd.DataFrame, size: int, random: np.random.Generator) -> pd.DataFrame:
    return values.sample(min(size, len(values)), random_state=random)


def _some(rows: Ints, count: float, random: np.random.Generator) -> Ints:
    return random.choice(rows, int(np.ceil(count)), replace=False)


if __name__ == "__main__":
    print_parts([sound, faults, cells, blanked, updates])
