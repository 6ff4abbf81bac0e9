"""Fitting a column plan on cells that a test spells out."""

import tomllib
from dataclasses import dataclass

import msgspec
import pyarrow as pa

from carclust.features.infer.table import infer_plan
from carclust.features.parse.reader import RowReader
from carclust.features.plan import Plan
from carclust.features.recipe.resolve import resolve_recipe
from carclust.features.recipe.schema import Recipe
from carclust.observer import Observer
from carclust.settings import ColumnFlags, Reading
from carclust.tables.read.source import open_table
from carclust.tables.sampling import Sample, sample_table


class Recorder(Observer):
    def __init__(self):
        self.notes, self.warnings = [], []

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings.append(message)


@dataclass
class Planned:
    cells: pa.Table
    recipe: Recipe
    plan: Plan
    heard: Recorder

    def __getitem__(self, name):
        return next(column for column in self.plan.columns if column.name == name)

    def reader(self, columns=None, **reading):
        columns = columns or self.cells.column_names
        return RowReader(self.plan, list(columns), "new.csv", Reading(**reading))

    def parse(self, columns=None, **reading):
        cells = self.cells if columns is None else pa.table(columns)
        return self.reader(cells.column_names, **reading).parse(cells)

    def read(self, name, cells=None, **reading):
        """One column's values, with None for missing; `cells` replace the fitted ones."""
        columns = None
        if cells is not None:
            blank = pa.nulls(len(cells), pa.string())
            columns = dict.fromkeys(self.cells.column_names, blank) | {self[name].origin: cells}
        return pa.array(self.parse(columns, **reading).values[name], from_pandas=True).to_pylist()


def sample_of(columns):
    cells = pa.table(columns)
    return Sample(cells, len(cells), {})


def planned(columns, recipe="", preset=None, decimal=None, **flags):
    sample, heard = sample_of(columns), Recorder()
    user = msgspec.convert(tomllib.loads(recipe), Recipe) if isinstance(recipe, str) else recipe
    names, reading = sample.cells.column_names, Reading(decimal=decimal)
    resolved = resolve_recipe(user, preset, ColumnFlags(**flags), reading, names, heard)
    return Planned(sample.cells, resolved, infer_plan(sample, resolved, heard), heard)


def one_column(cells, name="x", **options):
    """A plan for the cells, beside a column that is always usable."""
    other = [("left", "right")[row % 2] for row in range(len(cells))]
    return planned({name: cells, "side": other}, **options)


def cells_of(path):
    with open_table(path, Reading(), Observer()) as table:
        return sample_table(table, 100_000, 0, Observer()).cells
