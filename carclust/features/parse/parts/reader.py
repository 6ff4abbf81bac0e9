"""Reading all the numbers that the plan takes from one column of cells."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.cells import distinct, level_key, missing_among, rewrite
from carclust.features.parse.numbers.affixes import Affix, affix_of
from carclust.features.parse.numbers.conversion import plausible
from carclust.features.parse.numbers.numerals import with_ascii_numerals
from carclust.features.parse.numbers.units import NO_UNIT
from carclust.features.parse.numbers.values import read_numbers
from carclust.features.parse.parts.amounts import Amount, amounts_in
from carclust.features.parse.parts.sizes import Size, size_in, usual_sizes
from carclust.features.parse.parts.tags import items_in
from carclust.features.plan import Column


class Pieces(NamedTuple):
    """Pieces of distinct cells, each of which reads as a cell of its own."""

    texts: pa.Array
    owners: Ints  # the distinct cell of each, in rising order


class CompoundCells:
    """One column's cells after the recipe's steps. Each distinct cell is taken apart once."""

    def __init__(self, cells: pa.Array, steps: Column) -> None:
        self.codes, spellings = distinct(cells)
        if steps.aliases or steps.missing_values or steps.first_word:
            spellings = pa.array(rewrite(spellings.to_pylist(), steps), pa.string())
        self.spellings = spellings

    @cached_property
    def counts(self) -> Ints:
        """The rows of each distinct cell."""
        return np.bincount(self.codes, minlength=len(self.spellings))

    @cached_property
    def filled(self) -> Bools:
        """Whether each distinct cell has a value."""
        return ~missing_among(self.spellings, among_numbers=True)

    @cached_property
    def sizes(self) -> list[Size]:
        """The size in each distinct cell."""
        return list(map(size_in, with_ascii_numerals(self.spellings).to_pylist()))

    @cached_property
    def amounts(self) -> list[tuple[Amount, ...]]:
        """The amounts in each distinct cell."""
        return list(map(amounts_in, with_ascii_numerals(self.spellings).to_pylist()))

    def read(self, columns: Sequence[Column]) -> tuple[Floats, Bools]:
        """The values as [columns, rows], and the rows that hold something but give no value."""
        if columns[0].tag:
            return self._tags(columns)[:, self.codes], np.zeros(len(self.codes), bool)
        values = np.array([self._values(column) for column in columns])
        return values[:, self.codes], (np.isnan(values).all(axis=0) & self.filled)[self.codes]

    def pieces(self, column: Column) -> Pieces:
        """The texts that a size or an amount is read from."""
        if column.part == "size":
            return Pieces(self._axis(column), np.arange(len(self.spellings)))
        kind = (affix_of("", column.unit) or Affix()).unit.kind
        found = [
            [text for amount in amounts if (text := _text_of_kind(amount, kind))]
            for amounts in self.amounts
        ]
        owners = np.repeat(np.arange(len(found)), list(map(len, found)))
        return Pieces(pa.array([text for texts in found for text in texts], pa.string()), owners)

    @cached_property
    def _usual_sizes(self) -> list[pa.Array]:
        return usual_sizes(self.spellings)

    def _axis(self, column: Column) -> pa.Array:
        usual = self._usual_sizes
        others = usual[0].is_null()
        sizes = map(size_in, with_ascii_numerals(self.spellings.filter(others)).to_pylist())
        texts = ["".join(size.ordered(column.axes)[column.axis :][:1]) for size in sizes]
        axis = usual[column.axis] if column.axis < len(usual) else pa.repeat("", len(others))
        return pc.replace_with_mask(axis, others, pa.array(texts, pa.string()))

    def _values(self, column: Column) -> Floats:
        values = np.full(len(self.spellings), np.nan)
        if column.part == "count":
            kinds = [[amount.unit.kind for amount in amounts] for amounts in self.amounts]
            return np.array([found.count(found[0]) if found else np.nan for found in kinds], float)
        column = replace(column, aliases={}, first_word=False)
        texts, owners = self.pieces(column)
        numbers = read_numbers(texts, column).values.copy()
        if column.part == "amount":  # a bare number is of the kind whose size it has
            bare = np.array([self.amounts[owner][0].unit == NO_UNIT for owner in owners], bool)
            numbers[bare & ~plausible(numbers, column.span)] = np.nan
        if column.part == "total":
            has_any = [any(a.unit != NO_UNIT for a in amounts) for amounts in self.amounts]
            return np.where(has_any, np.bincount(owners, numbers, len(values)), np.nan)
        first = np.diff(owners, prepend=-1) > 0
        values[owners[first]] = numbers[first]
        if column.part == "first":
            whole = read_numbers(self.spellings, column).values
            return np.where(np.isnan(whole), values, whole)
        return values

    def _tags(self, columns: Sequence[Column]) -> Floats:
        items = items_in(self.spellings, columns[0].separators)
        row_of = {level_key(column.tag): row for row, column in enumerate(columns)}
        rows = np.array([row_of.get(key, -1) for key in items.keys], int)[items.codes]
        values = np.zeros((len(columns), len(self.spellings)))
        values[rows[rows >= 0], items.owners[rows >= 0]] = 1
        values[:, missing_among(self.spellings, among_numbers=False)] = np.nan
        return values


def _text_of_kind(amount: Amount, kind: str) -> str:
    """The amount as text if it is bare or of the kind, which may have a qualifier: `GB SSD`."""
    if amount.unit.kind in (kind, ""):
        return amount.text
    term = affix_of("", f"{amount.spelling} {amount.qualifier}") if amount.qualifier else None
    if term and term.unit.kind == kind:
        return amount._replace(spelling=f"{amount.spelling} {amount.qualifier}").text
    return ""
