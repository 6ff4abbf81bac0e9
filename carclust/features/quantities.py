"""Reading a column of numbers as the plan says. What is not wholly understood is unreadable."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats, Ints
from carclust.features.cells import (
    NUMBER_WORDS,
    TRUTH,
    as_text,
    distinct,
    fold,
    is_numeric,
    may_be_missing,
    rewritten,
    spread_over,
)
from carclust.features.notation import Shape, Term, term_of, terms_of
from carclust.features.numerals import (
    NUMERAL,
    cast,
    values_preferring,
    values_under,
    with_ascii_numerals,
)
from carclust.features.plan import Column
from carclust.features.shapes import Split, split, split_as
from carclust.features.units import NO_UNIT, converts, known_unit, unit_of

LARGEST = 1e30  # well inside float32
_MILLIONS = {"m": 1e6, "b": 1e9}
_QUICK_SHAPES = 3


@dataclass
class Numbers:
    """A column's values, NaN where missing or unreadable."""

    values: Floats
    unreadable: Bools
    other_mark: int = 0  # cells that only the other decimal mark could read
    extra_units: Counter[str] = field(default_factory=Counter)  # on a column that had no unit


class Conversion(NamedTuple):
    """How a term's numeral becomes the column's value: `numeral * factor + offset`."""

    factor: float = np.nan
    offset: float = 0.0
    fallback: float = 0.0  # if not 0 the reading is a guess, and this factor is the second guess


def read_numbers(cells: pa.Array, column: Column, extra_unit: str | None = None) -> Numbers:
    """Read cells of any type. A column with no unit accepts `extra_unit`; None accepts any."""
    numbers = _read(prepared(cells, column), column, extra_unit)
    if (too_large := np.abs(numbers.values) > LARGEST).any():
        numbers.values = np.where(too_large, np.nan, numbers.values)
        numbers.unreadable |= too_large
    if column.missing_values:
        markers = _read_by_shape(pa.array(column.missing_values), column, extra_unit).values
        numbers.values = np.where(np.isin(numbers.values, markers), np.nan, numbers.values)
    return numbers


def prepared(cells: pa.Array, column: Column) -> pa.Array:
    """Typed numbers as they are; anything else as text after the recipe's steps, null if blank."""
    if is_numeric(cells) and not column.aliases:
        return cells
    words = any(not re.fullmatch(NUMERAL, marker) for marker in column.missing_values)
    steps = words or column.aliases or column.first_word
    text = rewritten(cells, column) if steps else as_text(cells)
    if is_numeric(cells):
        text = pc.replace_substring(text, ".", column.decimal)
    offsets = np.frombuffer(text.buffers()[1] or bytes(4), np.int32, len(text) + 1, 4 * text.offset)
    blank = offsets[1:] == offsets[:-1]
    return pc.if_else(~blank, text, None) if blank.any() else text


def _read(cells: pa.Array, column: Column, extra_unit: str | None) -> Numbers:
    bare = _conversion(Term(), column.unit, column.abbreviated, extra_unit)
    if is_numeric(cells):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if not bare.fallback:
            return Numbers(values, np.zeros(len(cells), bool))
        converted = _convert(values, np.array(bare), column)
        return Numbers(converted, np.isnan(converted) & ~np.isnan(values))
    if column.decimal == "." and not bare.fallback and (values := cast(cells)) is not None:
        return Numbers(values, np.zeros(len(cells), bool))
    return _read_by_shape(cells, column, extra_unit)


def _read_by_shape(cells: pa.Array, column: Column, extra_unit: str | None) -> Numbers:
    """Cut the commonest shapes off whole arrays, then read each distinct cell that is left."""
    numbers = Numbers(np.full(len(cells), np.nan), np.zeros(len(cells), bool))
    rows = np.flatnonzero(cells.is_valid().to_numpy(zero_copy_only=False))
    cells = with_ascii_numerals(cells.drop_null())
    for _ in range(_QUICK_SHAPES):
        if not (shape := _usual_shape(cells, column, extra_unit)):
            break
        (term,) = terms_of(shape)
        conversion = np.array(_conversion(term, column.unit, column.abbreviated, extra_unit))
        numerals = values_under(split_as(cells, shape).low, column.decimal)
        numbers.values[rows] = values = _convert(numerals, conversion, column)
        left = np.isnan(values)
        _count_extra_unit(numbers, term, column, int((~left).sum()))
        rows, cells = rows[left], cells.filter(left)
    if len(cells):
        codes, spellings = distinct(cells)
        rest = evaluate(split(spellings), np.bincount(codes), column, extra_unit)
        numbers.values[rows], numbers.unreadable[rows] = rest.values[codes], rest.unreadable[codes]
        numbers.other_mark = rest.other_mark
        numbers.extra_units += rest.extra_units
    return numbers


def _usual_shape(cells: pa.Array, column: Column, extra_unit: str | None) -> Shape | None:
    """A readable shape of one numeral that a good share of many cells have."""
    if len(cells) < 256:
        return None
    probe = split(spread_over(cells, 16))
    counts = np.bincount(probe.codes)
    terms = terms_of(shape := probe.shapes[counts.argmax()])
    if counts.max() < 4 or len(terms) != 1 or terms[0].sign < 0:
        return None
    factor = _conversion(terms[0], column.unit, column.abbreviated, extra_unit).factor
    return None if np.isnan(factor) else shape


def evaluate(cells: Split, counts: Ints, column: Column, extra_unit: str | None) -> Numbers:
    """Read distinct cells, each of which stands for `counts` rows."""
    terms = [terms_of(shape) for shape in cells.shapes]
    values, other_mark = _side(cells, [found[:1] for found in terms], 0, column, extra_unit)
    if cells.high.null_count < len(cells.high):
        high, _ = _side(cells, [found[1:] for found in terms], 1, column, extra_unit)
        midpoints = np.where(values <= high, values / 2 + high / 2, np.nan)
        values = np.where(cells.high.is_valid().to_numpy(zero_copy_only=False), midpoints, values)
    words = np.array([_word_value(shape, column.span == (0, 1)) for shape in cells.shapes])[
        cells.codes
    ]
    values = np.where(np.isfinite(words), words, values)
    read = ~np.isnan(values)
    numbers = Numbers(values, ~read & ~np.isnan(words), int(counts[other_mark & read].sum()))
    for found, count in zip(terms, np.bincount(cells.codes, counts * read), strict=True):
        if found:
            _count_extra_unit(numbers, found[0], column, int(count))
    return numbers


def _side(
    cells: Split, terms: list[tuple[Term, ...]], side: int, column: Column, extra_unit: str | None
) -> tuple[Floats, Bools]:
    """The values of the low or the high numerals, and which needed the other decimal mark."""
    numerals, other_mark = values_preferring((cells.low, cells.high)[side], column.decimal)
    conversions = [
        _conversion(found[0], column.unit, column.abbreviated, extra_unit)
        if found
        else Conversion()
        for found in terms
    ]
    by_cell = np.array(conversions)[cells.codes].T
    two_signs = (by_cell[0] < 0) & (numerals < 0)
    return np.where(two_signs, np.nan, _convert(numerals, by_cell, column)), other_mark


def _convert(numerals: Floats, conversion: Floats, column: Column) -> Floats:
    """Apply conversions. A guess stands only if it gives a value of the column's usual size."""
    factor, offset, fallback = conversion
    with np.errstate(over="ignore", invalid="ignore"):
        values = numerals * factor + offset
        if np.any(fallback):
            second = numerals * fallback + offset
            second = np.where(plausible(second, column.span), second, np.nan)
            values = np.where((fallback == 0) | plausible(values, column.span), values, second)
    return np.asarray(values)


def plausible(values: Floats, span: tuple[float, float] | None) -> Bools:
    """Whether values lie between half the least and twice the most that the column held."""
    if span is None:
        return np.zeros(len(values), bool)
    return (values >= span[0] - abs(span[0]) / 2) & (values <= span[1] + abs(span[1]))


@lru_cache(maxsize=4096)
def _conversion(term: Term, unit: str, abbreviated: bool, extra_unit: str | None) -> Conversion:
    target = term_of("", unit) or Term()
    source, size = term.unit, term.sign * term.multiplier / target.multiplier
    if term.spelling in _MILLIONS and (abbreviated or target.unit.currencies):
        source, size = NO_UNIT, size * _MILLIONS[term.spelling]
    factor, offset = term.part * size, term.plus * size
    if source == NO_UNIT:
        if term.multiplier == 1 and source == term.unit and target.multiplier > 1:
            return Conversion(factor, offset, factor * target.multiplier)  # 119000, or 11.9, in 万
        if term.multiplier > 1 and not (abbreviated or unit):
            return Conversion(factor, offset, factor)  # 45k, or 4K video among megapixels
        return Conversion(factor, offset, 100 * factor if target.unit.kind == "share" else 0.0)
    if converts(source, target.unit):
        ratio = source.size / target.unit.size
        return Conversion(factor * ratio, (offset - source.zero) * ratio + target.unit.zero)
    if target.unit != NO_UNIT or not source.known:
        return Conversion()
    if extra_unit is not None and source != unit_of(extra_unit):
        return Conversion()
    if source.currencies:
        return Conversion(factor, offset)
    return Conversion(factor, offset, factor / 100 if source.kind == "share" else factor)


def _count_extra_unit(numbers: Numbers, term: Term, column: Column, count: int) -> None:
    millions = column.abbreviated and term.spelling in _MILLIONS
    if (
        count
        and term.spelling
        and not millions
        and (term_of("", column.unit) or Term()).unit == NO_UNIT
    ):
        numbers.extra_units[term.spelling] += count


@lru_cache(maxsize=4096)
def _word_value(shape: Shape, binary: bool) -> float:
    """The value of a cell with no digits; NaN if it says "missing", and infinity for any other."""
    text = fold(shape.before)
    if shape.numerals:  # #DIV/0!, and -L/100km for a unit with no number
        lone_unit = text.endswith("/") and known_unit(
            f"{text}100{shape.after}".strip("-? ").lower()
        )
        return np.nan if text == "#div/" or lone_unit else np.inf
    if text in NUMBER_WORDS:
        return NUMBER_WORDS[text]
    if binary and text in TRUTH:
        return float(TRUTH[text])
    if len(shape.before.strip()) == 1 and "⁄" in text:
        return unicodedata.numeric(shape.before.strip(), np.inf)
    rest = re.sub(r"^n/a|^null|^nan|[-?]", "", text).strip()
    return np.nan if may_be_missing(text) or known_unit(rest) else np.inf
