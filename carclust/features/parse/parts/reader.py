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
from carclust.features.parse.numbers.values import read_numbers
from carclust.features.parse.parts.amounts import Amount, Amounts, amounts_among, amounts_in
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
        owners, numerals, codes, forms = self._found
        units = pa.array([_unit_if_of_kind(form, kind) for form in forms], pa.string()).take(codes)
        texts = pc.binary_join_element_wise(numerals, units, " ")
        return Pieces(texts.drop_null(), owners[np.asarray(texts.is_valid())])

    @cached_property
    def _found(self) -> Amounts:
        return amounts_among(with_ascii_numerals(self.spellings))

    @cached_property
    def _kinds(self) -> tuple[Floats, Bools]:
        """For each cell, its count of amounts like the first, and whether it is a bare number."""
        owners, _, codes, forms = self._found
        kinds = np.unique(["", *(form.unit.kind for form in forms)], return_inverse=True)[1][1:][
            codes
        ]
        first = np.full(len(self.spellings), -1)
        first[owners[::-1]] = kinds[::-1]
        counts = np.bincount(owners, kinds == first[owners], len(first))
        return np.where(first < 0, np.nan, counts), first == 0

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
            return self._kinds[0]
        column = replace(column, aliases={}, first_word=False)
        texts, owners = self.pieces(column)
        numbers = read_numbers(texts, column).values.copy()
        if column.part == "amount":  # a bare number is of the kind whose size it has
            numbers[self._kinds[1][owners] & ~plausible(numbers, column.span)] = np.nan
        if column.part == "total":
            has_any = (self._kinds[0] > 0) & ~self._kinds[1]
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


def _unit_if_of_kind(form: Amount, kind: str) -> str | None:
    """What follows the numerals, if they are bare or of the kind, which may be that of `GB SSD`."""
    if form.unit.kind in (kind, ""):
        return form.text
    qualified = f"{form.spelling} {form.qualifier}"
    term = affix_of("", qualified) if form.qualifier else None
    return qualified + form.times if term and term.unit.kind == kind else None
