"""Deciding whether a column holds numbers or dates, and in what unit."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from carclust.arrays import Floats, Ints
from carclust.features.cells import counted, distinct, is_numeric, quoted, spread_over
from carclust.features.dates import day_order, read_dates
from carclust.features.notation import Term, term_of, terms_of
from carclust.features.numerals import cast, with_ascii_numerals
from carclust.features.plan import Column
from carclust.features.quantities import Numbers, evaluate, prepared, read_numbers
from carclust.features.shapes import Split, split
from carclust.features.units import NO_UNIT, converts, known_unit

FEW_LEVELS = 12


@dataclass(frozen=True)
class Trial:
    """A column read as numbers, to see how well that fits."""

    column: Column
    ordered: Floats  # the values read, sorted
    fits: bool
    doubt: str = ""  # a warning, for when the column is not taken as numbers

    @property
    def far(self) -> Floats:
        """The values far out of line with the others."""
        low, high = self.column.span or (-np.inf, np.inf)
        return self.ordered[(self.ordered < low) | (self.ordered > high)]


def try_numbers(cells: pa.Array, column: Column, forced: bool) -> Trial | None:
    """Read the cells as numbers or dates. None if a glance shows that they are neither."""
    text = prepared(cells, column)
    if is_numeric(text) or cast(text) is not None:
        return _trial(replace(column, reason="numbers"), read_numbers(cells, column), True)
    if trial := _try_dates(text, column):
        return trial
    if not forced and not _looks_numeric(text):
        return None
    codes, spellings = distinct(text)
    parts, counts = split(with_ascii_numerals(spellings)), np.bincount(codes)
    column = _with_notation(column, parts, counts)
    first = evaluate(parts, counts, column, None)
    numbers = read_numbers(cells, column)
    fits, doubt = _judged(parts, counts, first, spellings)
    return _trial(
        replace(column, reason=_reason(parts, counts, first, column)), numbers, fits, doubt
    )


def _trial(column: Column, numbers: Numbers, fits: bool, doubt: str = "") -> Trial:
    ordered = np.sort(numbers.values[~np.isnan(numbers.values)])
    missing, unreadable = len(numbers.values) - len(ordered), int(numbers.unreadable.sum())
    column = replace(
        column, role="number", missing=missing, unreadable=unreadable, span=_span(ordered)
    )
    return Trial(column, ordered, fits, doubt)


def _span(ordered: Floats) -> tuple[float, float] | None:
    """The range without far values: those out of line by ten widths, and on a log scale too."""
    if not len(ordered):
        return None
    edge = 1 + len(ordered) // 100
    low, middle, high = ordered[
        [min(edge, len(ordered) - 1), len(ordered) // 2, -min(edge + 1, len(ordered))]
    ]
    if len(ordered) >= 20 and low < high and middle != 0:
        floor, ceiling = low - 10 * (high - low), high + 10 * (high - low)
        if middle > 0:  # a long tail is not out of line
            ceiling = max(ceiling, high * min(high / middle, 1e4))
        ordered = ordered[(ordered >= floor) & (ordered <= ceiling)]
    return float(ordered[0]), float(ordered[-1])


def _try_dates(text: pa.Array, column: Column) -> Trial | None:
    glance = read_dates(spread_over(text.drop_null(), 50), True)
    month_first = read_dates(spread_over(text.drop_null(), 50), False)
    if (
        ~np.isnan(glance.values) | ~np.isnan(month_first.values)
    ).sum() <= glance.unreadable.sum() / 2:
        return None
    shown, doubtful = day_order(text)
    day_first = shown if column.day_first is None else column.day_first
    numbers = read_dates(text, day_first is not False if doubtful else day_first)
    if (~np.isnan(numbers.values)).sum() < 4 * numbers.unreadable.sum():
        return None
    order = {True: "dates, day first", False: "dates, month first", None: "dates"}[day_first]
    column = replace(column, date=True, day_first=day_first, reason=order, unit="")
    if doubtful and day_first is None:
        doubt = (
            f"{quoted(doubtful)} could have the day or the month first. "
            f"Set day_first = true or false under [columns.{column.name}] in a recipe"
        )
        return _trial(column, numbers, False, doubt)
    return _trial(column, numbers, True)


def _looks_numeric(text: pa.Array) -> bool:
    """Whether enough of the distinct cells are numbers to be worth reading them all."""
    parts = split(with_ascii_numerals(spread_over(text.unique().drop_null(), 100)))
    with_terms = np.array([bool(terms_of(shape)) for shape in parts.shapes], bool)[parts.codes]
    words = evaluate(
        parts, np.ones(len(parts.codes), int), Column(name="", role="number", reason=""), None
    )
    return bool((with_terms | ~np.isnan(words.values)).mean() >= 0.15)


def _with_notation(column: Column, parts: Split, counts: Ints) -> Column:
    """Choose the unit, then learn the usual range from the cells that need no guess."""
    rows: Counter[Term] = Counter()
    typed: dict[Term, str] = {}
    for shape, count in zip(parts.shapes, np.bincount(parts.codes, counts), strict=True):
        for term in terms_of(shape)[-1:]:
            rows[term] += int(count)
            typed.setdefault(term, f"{shape.before} {shape.after}")
    kinds = {term.unit.kind for term in rows if term.spelling != "m"}
    abbreviated = any(term.multiplier > 1 for term in rows) and "length" not in kinds
    abbreviated &= (
        sum(n for t, n in rows.items() if t.multiplier > 1 or t.spelling == "m")
        > 0.02 * rows.total()
    )
    column = replace(column, abbreviated=abbreviated)
    bare = np.array(
        [
            t[0].unit == NO_UNIT and t[0].multiplier == 1 if (t := terms_of(s)) else False
            for s in parts.shapes
        ]
    )[parts.codes]
    as_typed = evaluate(parts, counts * bare, replace(column, unit=""), None).values
    bare_values = as_typed[bare & ~np.isnan(as_typed)]
    mostly_bare = 2 * counts[bare].sum() > rows.total()
    if not column.unit and (unit := _usual_unit(rows, typed, abbreviated)):
        others = evaluate(parts, counts, replace(column, unit=unit), None).values[~bare]
        column = replace(
            column,
            unit=_unit_beside_bare(column, unit, bare_values, others) if mostly_bare else unit,
        )
    values = evaluate(parts, counts, column, None).values
    values = np.concatenate([values[~np.isnan(values)], bare_values if mostly_bare else []])
    return replace(column, span=_span(np.sort(values)))


def _usual_unit(rows: Counter[Term], typed: dict[Term, str], abbreviated: bool) -> str:
    """The commonest unit of the commonest kind, as typed, with a multiplier that all cells share."""
    with_unit = Counter(
        {t: n for t, n in rows.items() if t.spelling and not (abbreviated and t.spelling in "mb")}
    )
    by_unit: Counter[str] = Counter()
    for term, count in with_unit.items():
        by_unit[term.spelling] += count
    term = max(
        (t for t in with_unit if t.spelling in dict(by_unit.most_common(8))),
        key=lambda t: (
            sum(n for o, n in with_unit.items() if converts(o.unit, t.unit)),
            by_unit[t.spelling],
            with_unit[t],
        ),
        default=None,
    )
    usual = rows.most_common(1)[0][0] if rows else Term()
    shared = sum(n for t, n in rows.items() if t.multiplier == usual.multiplier)
    if usual.multiplier > 1 and shared >= 0.9 * rows.total():
        whole = "".join(typed[usual].split())
        if term_of("", whole) == Term(usual.unit, usual.spelling, usual.multiplier):
            return whole
    if not term:
        return ""
    as_typed = re.search(re.escape(term.spelling), typed[term], re.IGNORECASE)
    return as_typed[0] if as_typed else term.spelling


def _unit_beside_bare(column: Column, unit: str, bare: Floats, others: Floats) -> str:
    """The unit of a column of mostly bare numbers: the header's, or one of the same size."""
    term = term_of("", unit) or Term()
    last_word = re.split(r"[_ /(\[]", column.name.rstrip(")] "))[-1]
    in_header = known_unit(last_word.lower())
    if in_header and converts(term.unit, in_header):
        return last_word
    others = others[~np.isnan(others)]
    if not term.unit.known or not len(others) or not len(bare):
        return ""
    alike = np.median(np.abs(bare)) / 3 <= np.median(np.abs(others)) <= 3 * np.median(np.abs(bare))
    return unit if alike or term.unit.currencies else ""


def _judged(parts: Split, counts: Ints, numbers: Numbers, spellings: pa.Array) -> tuple[bool, str]:
    """Whether most cells are numbers and the rest rare, a few words, or in another known unit."""
    read, unreadable = ~np.isnan(numbers.values), numbers.unreadable
    good, bad = int(counts[read].sum()), int(counts[unreadable].sum())
    terms = [terms_of(shape) for shape in parts.shapes]
    rough = np.array([any(term.rough for term in found) for found in terms])[parts.codes]
    spelt = int((read | unreadable).sum())
    if spelt <= min(FEW_LEVELS, (good + bad) / 3) and (
        bad > 0.05 * good or (rough.any() and len(np.unique(numbers.values[read])) < read.sum())
    ):
        return False, ""  # a short list of levels, such as studio, 1 bed and 2 beds
    words = unreadable & np.array([not shape.numerals for shape in parts.shapes])[parts.codes]
    foreign = unreadable & np.array([bool(t and t[0].unit.known) for t in terms])[parts.codes]
    repeated = int(counts[words].sum()) if words.sum() <= min(8, read.sum() / 2) else 0
    converted = int(counts[foreign].sum())
    others = bad - repeated - converted
    if good and good >= 5 * others and good >= converted and 4 * good >= repeated:
        return True, ""
    if good < 0.25 * (good + bad) or not bad:
        return False, ""
    example = spellings[int(np.argmax(counts * unreadable))].as_py()
    return False, (
        f"only {good / (good + bad):.0%} of its cells are numbers in one unit, and others are like "
        f"{quoted(example)}. Use --number to read those and take the rest as missing"
    )


def _reason(parts: Split, counts: Ints, numbers: Numbers, column: Column) -> str:
    target = (term_of("", column.unit) or Term()).unit
    kinds: Counter[str] = Counter()
    read = np.bincount(parts.codes, counts * ~np.isnan(numbers.values))
    for shape, count in zip(parts.shapes, read.astype(int).tolist(), strict=True):
        terms = terms_of(shape)
        kinds["in words"] += count * (not shape.numerals)
        kinds["read as the midpoint of a range"] += count * (len(terms) == 2)
        kinds["read as their bound or estimate"] += count * any(term.rough for term in terms)
        kinds["converted"] += count * any(
            term.unit != NO_UNIT != target and term.unit.size != target.size for term in terms
        )
    start = "numbers" + f" in {column.unit}" * bool(column.unit)
    start += ", decimal comma" * (column.decimal == ",")
    return "; ".join([start, *(f"{counted(n, 'cell')} {kind}" for kind, n in kinds.items() if n)])
