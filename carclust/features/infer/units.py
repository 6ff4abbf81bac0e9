"""Choosing a number column's unit, and learning its usual range."""

import re
from collections import Counter

import numpy as np
from msgspec.structs import replace

from carclust.arrays import Floats, Ints
from carclust.features.parse.numbers.affixes import Affix, affix_of, terms_of
from carclust.features.parse.numbers.conversion import TargetUnit
from carclust.features.parse.numbers.templates import Split
from carclust.features.parse.numbers.units import (
    NO_UNIT,
    OTHER_MEANINGS,
    SHORT_MULTIPLIERS,
    converts,
    known_unit,
    meaning_beside,
    with_unit_case,
)
from carclust.features.parse.numbers.values import read_distinct
from carclust.features.plan import Column


def with_unit(column: Column, cells: Split, counts: Ints) -> Column:
    """Choose the unit of distinct cells, then take the range of those that need no guess."""
    rows: Counter[Affix] = Counter()
    typed: dict[Affix, str] = {}
    for shape, count in zip(cells.shapes, np.bincount(cells.codes, counts), strict=True):
        for term in terms_of(shape)[-1:]:
            rows[term] += int(count)
            typed.setdefault(term, f"{shape.before} {shape.after}")
    column = replace(column, abbreviated=_is_abbreviated(rows))

    def values_in(unit: str) -> Floats:
        return read_distinct(
            cells, counts, column.decimal, TargetUnit.of(replace(column, unit=unit))
        ).values

    bare = cells.where(lambda terms: terms and (terms[0].unit, terms[0].multiplier) == (NO_UNIT, 1))
    mostly_bare = 2 * counts[bare].sum() > rows.total()
    bare_values = _known(values_in("")[bare]) if mostly_bare else np.empty(0)
    unit = column.unit or _usual_unit(rows, typed, TargetUnit.of(column))
    if unit and mostly_bare and not column.unit:
        unit = _unit_beside_bare(column.name, unit, bare_values, _known(values_in(unit)[~bare]))
    values = np.concatenate([_known(values_in(unit)), bare_values])
    return replace(column, unit=unit, span=usual_span(np.sort(values)))


def usual_span(ordered: Floats) -> tuple[float, float] | None:
    """The range of sorted values, without the few that stand far off by themselves."""
    if not len(ordered):
        return None
    low, high, middle = 0, len(ordered) - 1, ordered[len(ordered) // 2]
    if len(ordered) >= 20 and middle != 0:  # in sparse counts, anything but 0 stands far off
        edge = 1 + len(ordered) // 100
        width = ordered[high - edge] - ordered[edge]
        ceiling = ordered[high - edge] * ordered[high - edge] / middle  # a long tail is in line
        low += _far_count(middle - ordered[edge::-1], 10 * width)
        high -= _far_count(ordered[high - edge :] - middle, max(10 * width, ceiling - middle))
    return float(ordered[low]), float(ordered[high])


def _far_count(distances: Floats, limit: float) -> int:
    """How many of the rising distances lie past the limit, and past a threefold jump."""
    jumps = np.flatnonzero((distances[1:] > limit) & (distances[1:] > 3 * distances[:-1]))
    return len(distances) - 1 - int(jumps[0]) if len(jumps) and limit > 0 else 0


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _is_abbreviated(rows: Counter[Affix]) -> bool:
    """Whether counts or money are often written short, so that the m of 1.2m is a million."""
    short = sum(count for term, count in rows.items() if term.multiplier > 1)
    measured = sum(
        count
        for term, count in rows.items()
        if term.spelling not in ("", *SHORT_MULTIPLIERS) and not term.unit.currencies
    )
    return short > max(measured, (0.02 if short > 1 else 0.1) * rows.total())


def _usual_unit(rows: Counter[Affix], typed: dict[Affix, str], target: TargetUnit) -> str:
    """The commonest unit of the commonest kind, as typed; with its multiplier if all have that."""
    for term, _ in rows.most_common(1):
        shared = sum(count for other, count in rows.items() if other.multiplier == term.multiplier)
        whole = typed[term].strip()
        plainly = Affix(term.unit, term.spelling, term.multiplier)
        if term.multiplier > 1 and shared >= 0.9 * rows.total() and affix_of("", whole) == plainly:
            return whole
    by_spelling: Counter[str] = Counter()
    terms: dict[str, Affix] = {}
    for term, count in rows.most_common():
        if target.expanded(term).spelling:
            by_spelling[term.spelling] += count
            terms.setdefault(term.spelling, term)
    if not terms:
        return ""

    def readable(spelling: str) -> int:
        usual = terms.get(spelling) or affix_of("", spelling) or Affix()
        return sum(
            count
            for other, count in by_spelling.items()
            if (unit := meaning_beside(other, usual.spelling)) and converts(usual.unit, unit)
        )

    commonest = [spelling for spelling, _ in by_spelling.most_common(8)]
    best = max((s for usual in commonest for s in (*_borne_out(usual, terms), usual)), key=readable)
    if best not in terms:
        return best
    as_typed = re.search(re.escape(best), typed[terms[best]], re.IGNORECASE)
    return as_typed[0] if as_typed else best


def _borne_out(spelling: str, others: dict[str, Affix]) -> list[str]:
    """The spelling's other meanings that the column's other units bear out: months, by `yr`."""
    return [
        meaning
        for meaning in OTHER_MEANINGS.get(spelling, ())
        for other in others
        if other != spelling
        and (unit := meaning_beside(spelling, other))
        and unit != others[spelling].unit
        and unit == (affix_of("", meaning) or Affix()).unit
    ]


def _unit_beside_bare(header: str, unit: str, bare: Floats, others: Floats) -> str:
    """For mostly bare numbers: the header's unit, or the other cells' if they are alike in size."""
    found = (affix_of("", unit) or Affix()).unit
    last_word = re.split(r"[_ /(\[]", header.rstrip(")] "))[-1]
    in_header = known_unit(with_unit_case(last_word.lower(), last_word))
    if in_header and (converts(found, in_header) or (found.currencies and in_header.currencies)):
        return last_word
    if not found.known or not len(others) or not len(bare):
        return ""
    usual, other = np.median(np.abs(bare)), np.median(np.abs(others))
    return unit if usual / 3 <= other <= 3 * usual or found.currencies else ""
