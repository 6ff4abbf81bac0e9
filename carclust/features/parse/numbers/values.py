"""Reading a column of numbers as the plan says. What is not wholly understood is unreadable."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.cells import (
    NUMBER_WORDS,
    TRUTH,
    distinct,
    fold,
    is_numeric,
    may_be_missing,
    rewritten,
)
from carclust.features.parse.numbers.affixes import Affix, CellTemplate, terms_of
from carclust.features.parse.numbers.conversion import Conversion, TargetUnit, conversion, convert
from carclust.features.parse.numbers.numerals import (
    NUMERAL,
    bare_values,
    values_preferring,
    values_under,
    with_ascii_numerals,
)
from carclust.features.parse.numbers.templates import Split, numerals_in, split, usual_shape
from carclust.features.parse.numbers.units import known_unit
from carclust.features.plan import Column, Mark
from carclust.tables.cells import as_text

LARGEST = 1e30  # well inside float32
QUICK_CELLS = 256  # from here, cutting one shape off all cells beats reading the distinct ones
_QUICK_SHAPES = 3
FREE = ("free", "gratis", "gratuit", "kostenlos", "免费")


@dataclass
class Numbers:
    """A column's values, NaN where missing or unreadable."""

    values: Floats
    unreadable: Bools
    other_mark: Counter[str] = field(default_factory=Counter)  # needed the other decimal mark
    extra_units: Counter[str] = field(default_factory=Counter)  # on a column that has no unit


def read_numbers(cells: pa.Array, column: Column, extra_unit: str | None = None) -> Numbers:
    """Read cells of any type. A column with no unit accepts `extra_unit`; None accepts any."""
    target = TargetUnit.of(column, extra_unit)
    numbers = _read(prepared(cells, column), column.decimal, target)
    if (too_large := np.abs(numbers.values) > LARGEST).any():
        numbers.values = np.where(too_large, np.nan, numbers.values)
        numbers.unreadable |= too_large
    if column.missing_values:
        markers = _read_by_shape(pa.array(column.missing_values), column.decimal, target).values
        numbers.values = np.where(np.isin(numbers.values, markers), np.nan, numbers.values)
    return numbers


def is_plain(column: Column) -> bool:
    """Whether `plain_values` is right for this column wherever it succeeds."""
    has_steps = column.aliases or column.missing_values or column.first_word
    is_guess = column.unit and conversion(Affix(), TargetUnit.of(column)).fallback
    return column.decimal == "." and not (column.date or column.part or has_steps or is_guess)


def plain_values(cells: pa.Array) -> Floats | None:
    """The values if every cell is a bare number with a decimal point or missing, or else None."""
    values = bare_values(cells)
    return None if values is None or (np.abs(values) > LARGEST).any() else values


def prepared(cells: pa.Array, column: Column) -> pa.Array:
    """Typed numbers as they are; anything else as text after the recipe's steps, null if blank."""
    if is_numeric(cells) and not column.aliases:
        return cells
    words = any(not re.fullmatch(NUMERAL, marker) for marker in column.missing_values)
    steps = words or column.aliases or column.first_word
    text = rewritten(cells, column) if steps else as_text(cells)
    if is_numeric(cells):
        text = pc.replace_substring(text, ".", column.decimal)
    filled = pc.binary_length(text).cast(pa.bool_())
    return pc.if_else(filled, text, None) if filled.false_count else text


def _read(cells: pa.Array, mark: Mark, target: TargetUnit) -> Numbers:
    bare = conversion(Affix(), target)
    if (mark == "." or is_numeric(cells)) and (numerals := bare_values(cells)) is not None:
        if not bare.fallback:
            return Numbers(numerals, np.zeros(len(cells), bool))
        values = convert(numerals, bare, target)
        return Numbers(values, np.isnan(values) & ~np.isnan(numerals))
    return _read_by_shape(cells, mark, target)


def _read_by_shape(cells: pa.Array, mark: Mark, target: TargetUnit) -> Numbers:
    """Cut the commonest shapes off whole arrays, then read each distinct cell that is left."""
    numbers = Numbers(np.full(len(cells), np.nan), np.zeros(len(cells), bool))
    rows = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
    cells = with_ascii_numerals(cells.drop_null())
    for _ in range(_QUICK_SHAPES):
        shape = usual_shape(cells) if len(cells) >= QUICK_CELLS else None
        if not shape or not (terms := terms_of(shape)) or terms[0].sign < 0:
            break
        numerals = values_under(numerals_in(cells, shape), mark)
        numbers.values[rows] = values = convert(numerals, conversion(terms[0], target), target)
        left = np.flatnonzero(np.isnan(values))
        numbers.extra_units[target.extra_unit_of(terms[0])] += len(rows) - len(left)
        rows, cells = rows[left], cells.take(left)
    if len(cells):
        codes, spellings = distinct(cells)
        rest = read_distinct(split(spellings), np.bincount(codes), mark, target)
        numbers.values[rows], numbers.unreadable[rows] = rest.values[codes], rest.unreadable[codes]
        numbers.other_mark = rest.other_mark
        numbers.extra_units += rest.extra_units
    del numbers.extra_units[""]
    numbers.extra_units = +numbers.extra_units
    return numbers


def read_distinct(cells: Split, counts: Ints, mark: Mark, target: TargetUnit) -> Numbers:
    """Read distinct cells, each of which stands for `counts` rows."""
    values, other_mark = _side(cells, 0, mark, target)
    if cells.high.null_count < len(cells.high):
        high, _ = _side(cells, 1, mark, target)
        midpoints = np.where(values <= high, values / 2 + high / 2, np.nan)
        values = np.where(cells.high.is_valid().to_numpy(zero_copy_only=False), midpoints, values)
    binary = target.span == (0, 1)
    words = np.array([_word_value(shape, binary) for shape in cells.shapes])[cells.codes]
    values = np.where(np.isfinite(words), words, values)
    read = ~np.isnan(values)
    numbers = Numbers(values, ~read & ~np.isnan(words))
    if (strays := np.flatnonzero(other_mark & read)).size:
        numbers.other_mark[cells.low[strays[0]].as_py()] = int(counts[strays].sum())
    for shape, count in zip(cells.shapes, np.bincount(cells.codes, counts * read), strict=True):
        for term in terms_of(shape)[:1]:
            numbers.extra_units[target.extra_unit_of(term)] += int(count)
    return numbers


def _side(cells: Split, side: int, mark: Mark, target: TargetUnit) -> tuple[Floats, Bools]:
    """The values of the low or the high numerals, and which needed the other decimal mark."""
    numerals, other_mark = values_preferring((cells.low, cells.high)[side], mark)
    by_shape = [
        conversion(terms[side], target) if len(terms) > side else Conversion()
        for terms in map(terms_of, cells.shapes)
    ]
    by_cell = np.array(by_shape)[cells.codes].T
    two_signs = (by_cell[0] < 0) & (numerals < 0)
    return np.where(two_signs, np.nan, convert(numerals, by_cell, target)), other_mark


@lru_cache(maxsize=4096)
def _word_value(shape: CellTemplate, binary: bool) -> float:
    """The value of a cell that is a word; NaN if it says "missing", and infinity for any other."""
    text = fold(shape.before)
    if shape.numerals:  # #DIV/0!, and -L/100km for a unit with no number
        lone_unit = text.endswith("/") and known_unit(
            f"{text}100{shape.after}".strip("-? ").lower()
        )
        return np.nan if text == "#div/" or lone_unit else np.inf
    if text in NUMBER_WORDS:
        return NUMBER_WORDS[text]
    if text in FREE:
        return 0.0
    if binary and text in TRUTH:
        return float(TRUTH[text])
    if len(shape.before.strip()) == 1 and "⁄" in text:
        return unicodedata.numeric(shape.before.strip(), np.inf)
    rest = re.sub(r"^n/a|^null|^nan|[-?]", "", text).strip()
    return np.nan if may_be_missing(text) or known_unit(rest) else np.inf
