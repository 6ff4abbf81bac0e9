"""Deciding whether a column holds numbers or dates."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Bools, Floats, Ints
from carclust.features.infer.identifiers import is_date
from carclust.features.infer.units import usual_span, with_unit
from carclust.features.parse.cells import (
    NUMBER_WORDS,
    distinct,
    fold,
    is_numeric,
    pluralise,
    quoted,
    spread_over,
)
from carclust.features.parse.dates import day_order, read_dates
from carclust.features.parse.numbers.conversion import TargetUnit
from carclust.features.parse.numbers.numerals import has_digits, with_ascii_numerals
from carclust.features.parse.numbers.templates import Split, split
from carclust.features.parse.numbers.units import NO_UNIT
from carclust.features.parse.numbers.values import (
    Numbers,
    is_plain,
    plain_values,
    prepared,
    read_distinct,
    read_numbers,
)
from carclust.features.plan import Column
from carclust.tables.cells import as_text, content

FEW_LEVELS = 12
_SERIALS = (18264, 54789)  # 1950 to 2049


class NumberAttempt(NamedTuple):
    """A column read as numbers, to see how well that fits."""

    column: Column
    ordered: Floats  # the values read, sorted
    fits: bool = True
    doubt: str = ""  # a warning, for when the column is not taken as numbers

    @property
    def far(self) -> Floats:
        """The values far out of line with the others."""
        low, high = self.column.span or (-np.inf, np.inf)
        return self.ordered[(self.ordered < low) | (self.ordered > high)]


def try_numbers(cells: pa.Array, column: Column, forced: bool) -> NumberAttempt | None:
    """Read the cells as numbers or dates. None if a glance shows that they are neither."""
    text = prepared(cells, column)
    if is_plain(column) and (values := plain_values(text)) is not None:
        plain = _trial(replace(column, reason="numbers"), Numbers(values, np.zeros(0, bool)))
        low, high = plain.column.span or (0, 0)
        dates = _try_dates(text, column) if 19000101 <= low < high <= 20991231 else None
        if _SERIALS[0] <= low < high <= _SERIALS[1] and is_date(column.name) and not column.unit:
            dated = replace(column, date=True, reason="dates, as a spreadsheet's day numbers")
            dates = _trial(dated, read_dates(text, None, serials=True))
        return dates if dates and not dates.column.unreadable else plain
    if is_numeric(text):
        text = pc.replace_substring(as_text(text), ".", column.decimal)
    elif has_digits(with_ascii_numerals(text)) and (attempt := _try_dates(text, column)):
        return attempt
    if not forced and not _looks_numeric(text):
        return None
    codes, spellings = distinct(text)
    parts, counts = split(with_ascii_numerals(spellings)), np.bincount(codes)
    column = with_unit(column, parts, counts)
    each = read_distinct(parts, counts, column.decimal, TargetUnit.of(column))
    read = counts * ~np.isnan(each.values)
    computed = int(read[_computed(parts, column)].sum())
    column = replace(column, reason=_reason(parts, read, column), computed=computed)
    attempt = _trial(column, read_numbers(cells, column))
    if _is_short_list(parts, counts, each):
        return attempt._replace(fits=False)
    if _mostly_numbers(parts, counts, each):
        return attempt
    share = len(attempt.ordered) / max(1, len(attempt.ordered) + attempt.column.unreadable)
    example = spellings[int(np.argmax(counts * each.unreadable))].as_py()
    doubt = (
        f"only {share:.0%} of its cells are numbers in one unit, and others are like "
        f"{quoted(example)}. Use --number to read those and take the rest as missing"
    )
    return attempt._replace(
        fits=False, doubt=doubt if share >= 0.25 and TargetUnit.of(column).term.unit.known else ""
    )


def _trial(column: Column, numbers: Numbers) -> NumberAttempt:
    ordered = np.sort(numbers.values[~np.isnan(numbers.values)])
    missing, unreadable = len(numbers.values) - len(ordered), int(numbers.unreadable.sum())
    column = replace(
        column, role="number", missing=missing, unreadable=unreadable, span=usual_span(ordered)
    )
    return NumberAttempt(column, ordered)


def _try_dates(text: pa.Array, column: Column) -> NumberAttempt | None:
    glance = spread_over(text.drop_null(), 50)
    one_way, other_way = read_dates(glance, True), read_dates(glance, False)
    dates = ~np.isnan(one_way.values) | ~np.isnan(other_way.values)
    if dates.sum() <= (one_way.unreadable & other_way.unreadable).sum():
        return None
    shown, doubtful = day_order(text)
    day_first = shown if column.day_first is None else column.day_first
    numbers = read_dates(text, day_first is not False if doubtful else day_first)
    if (~np.isnan(numbers.values)).sum() < 4 * numbers.unreadable.sum():
        return None
    reason = {True: "dates, day first", False: "dates, month first", None: "dates"}[day_first]
    attempt = _trial(
        replace(column, date=True, day_first=day_first, reason=reason, unit=""), numbers
    )
    if not doubtful or day_first is not None:
        return attempt
    doubt = (
        f"{quoted(doubtful)} could have the day or the month first. In a recipe, give it "
        'role = "number" and day_first = true or false'
    )
    return attempt._replace(fits=False, doubt=doubt)


def _looks_numeric(text: pa.Array) -> bool:
    """Whether enough of the distinct cells are numbers to be worth reading them all."""
    glance = spread_over(text.unique().drop_null(), 100)
    in_words = sum(fold(cell) in NUMBER_WORDS for cell in glance.to_pylist())
    in_digits = split(with_ascii_numerals(glance)).where(bool).sum()
    return bool(in_digits + in_words > 0.15 * len(glance))


def _is_short_list(parts: Split, counts: Ints, each: Numbers) -> bool:
    """A few levels that numbers would lose or merge: studio, 1 bed and 2 beds; <5 and >5."""
    read = ~np.isnan(each.values)
    good, bad = counts[read].sum(), counts[each.unreadable].sum()
    if (read | each.unreadable).sum() > min(FEW_LEVELS, (good + bad) / 3):
        return False
    has_bounds = parts.where(lambda terms: any(term.rough for term in terms)).any()
    return bool(bad > 0.05 * good or (has_bounds and len(set(each.values[read])) < read.sum()))


def _mostly_numbers(parts: Split, counts: Ints, each: Numbers) -> bool:
    """Whether the other cells are rare, a few repeated words, or a minority in another unit."""
    read = ~np.isnan(each.values)
    words = each.unreadable & parts.low.is_null().to_numpy(zero_copy_only=False)
    foreign = each.unreadable & parts.where(lambda terms: terms and terms[0].unit.known)
    in_words = counts[words].sum() if words.sum() <= min(8, read.sum() / 2) else 0
    good, in_other_units = counts[read].sum(), counts[foreign].sum()
    others = counts[each.unreadable].sum() - in_words - in_other_units
    return bool(good >= max(1, 5 * others, in_other_units, in_words / 4))


def _computed(parts: Split, column: Column) -> Bools:
    return parts.where(
        lambda terms: column.arithmetic and any(t.computed or t.times != 1 for t in terms)
    )


def _reason(parts: Split, counts: Ints, column: Column) -> str:
    wanted = TargetUnit.of(column).term.unit
    ways = {
        "in words": parts.low.is_null().to_numpy(zero_copy_only=False),
        "read as the midpoint of a range": parts.where(lambda terms: len(terms) == 2),
        "read as their bound or estimate": parts.where(lambda terms: any(t.rough for t in terms)),
        "multiplied out or added up": _computed(parts, column),
        "converted": parts.where(
            lambda terms: any(
                NO_UNIT not in (t.unit, wanted) and t.unit != wanted and not t.unit.currencies
                for t in terms
            )
        ),
    }
    totals = {way: int(counts[cells].sum()) for way, cells in ways.items()}
    details = [f"{pluralise(total, 'cell')} {way}" for way, total in totals.items() if total]
    has_comma = column.decimal == "," and b"," in content(parts.low)
    return "; ".join(["numbers", *["decimal comma"] * has_comma, *details])
