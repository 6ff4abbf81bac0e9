"""From a numeral and its term to a value in the column's unit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.parse.numbers.affixes import Affix, affix_of
from carclust.features.parse.numbers.units import (
    NO_UNIT,
    SHORT_MULTIPLIERS,
    UNSETTLED,
    converts,
    meaning_beside,
    unit_of,
)
from carclust.features.plan import Column


class TargetUnit(NamedTuple):
    """What a column's values are in."""

    term: Affix
    abbreviated: bool
    span: tuple[float, float] | None
    extra_unit: str | None  # the one unit that a column with none accepts; None accepts any
    exact_units: bool
    arithmetic: bool

    @classmethod
    def of(cls, column: Column, extra_unit: str | None = None) -> "TargetUnit":
        """The target of a plan's column."""
        term = affix_of("", column.unit) or Affix()
        term = term if column.exact_units else _caseless(term)
        rules = column.exact_units, column.arithmetic
        return cls(term, column.abbreviated, column.span, extra_unit, *rules)

    def meant(self, term: Affix) -> Affix:
        """The term as this column means it: `6 mo` is months beside years."""
        term = self.expanded(term)
        if not self.exact_units:
            return _caseless(term)
        return term._replace(unit=meaning_beside(term.spelling, self.term.spelling) or term.unit)

    def expanded(self, term: Affix) -> Affix:
        """The term with the `m` of `1.2m` as a million, where this column means that."""
        size = SHORT_MULTIPLIERS.get(term.spelling)
        if size and term.multiplier == 1 and (self.abbreviated or self.term.unit.currencies):
            return term._replace(unit=NO_UNIT, spelling="", multiplier=size)
        return term

    def extra_unit_of(self, term: Affix) -> str:
        """The term's unit, if the column has none."""
        return self.expanded(term).spelling if self.term.unit == NO_UNIT else ""


def _caseless(term: Affix) -> Affix:
    return term._replace(unit=unit_of(term.spelling.casefold()) or term.unit)


class Conversion(NamedTuple):
    """A value is `numeral * factor + offset`. The default reads nothing."""

    factor: float = np.nan
    offset: float = 0.0
    fallback: float = 0.0  # if not 0 the reading is a guess, and this factor is the second guess


@lru_cache(maxsize=8192)
def conversion(term: Affix, target: TargetUnit) -> Conversion:
    """How to give the term's numerals in the target's unit."""
    term, wanted = target.meant(term), target.term
    if term.computed and not target.arithmetic:
        return Conversion()
    size = (
        term.sign * term.multiplier / wanted.multiplier * (term.times if target.arithmetic else 1)
    )
    factor, offset = term.part * size, term.plus * size
    if term.unit == NO_UNIT and (term.multiplier == 1 or wanted.unit.known):  # not 4K among 1080p
        return Conversion(factor, offset, factor * _second_guess(term, target))
    if target.exact_units and wanted.spelling in UNSETTLED and not converts(term.unit, wanted.unit):
        wanted = wanted._replace(unit=meaning_beside(wanted.spelling, term.spelling) or wanted.unit)
    if converts(term.unit, wanted.unit):
        ratio = term.unit.size / wanted.unit.size
        return Conversion(factor * ratio, (offset - term.unit.zero) * ratio + wanted.unit.zero)
    if wanted.unit != NO_UNIT or not term.unit.known:
        return Conversion()
    extra = term.unit if target.extra_unit is None else unit_of(target.extra_unit) or NO_UNIT
    if not converts(term.unit, extra) or term.unit.size != extra.size:
        return Conversion()
    if term.unit.kind == "share" and target.span and max(map(abs, target.span)) <= 1:
        return Conversion(factor * term.unit.size / 100, offset)
    return Conversion(factor, offset, 0.0 if term.unit.currencies else factor)


def _second_guess(term: Affix, target: TargetUnit) -> float:
    """For a numeral with no unit: 0 if its meaning is sure, or else another scale it may have."""
    wanted = target.term
    if term.multiplier > 1:  # 45k, or 4K video among megapixels
        return float(not (target.abbreviated or wanted.unit.currencies or wanted.multiplier > 1))
    if wanted.multiplier > 1:  # 119000, or 11.9, among cells in 万
        return wanted.multiplier
    return 100.0 if wanted.unit.kind == "share" else 0.0


def convert(numerals: Floats, how: Floats | Conversion, target: TargetUnit) -> Floats:
    """Apply one conversion, or one for each numeral. A guess must give a value of a usual size."""
    factor, offset, fallback = how
    with np.errstate(over="ignore", invalid="ignore"):
        values: Floats = numerals * factor + offset
        if not np.any(fallback):
            return values
        second = numerals * fallback + offset
    second = np.where(plausible(second, target.span), second, np.nan)
    sure = (fallback == 0) | (values == 0) | plausible(values, target.span)
    return np.where(sure, values, second)


def plausible(values: Floats, span: tuple[float, float] | None) -> Bools:
    """Whether values lie between half the least and twice the most that the column held."""
    if span is None:
        return np.zeros(len(values), bool)
    return (values >= span[0] - abs(span[0]) / 2) & (values <= span[1] + abs(span[1]))
