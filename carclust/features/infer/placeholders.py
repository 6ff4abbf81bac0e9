"""Finding the numbers that stand for "not known", such as a price of 0, -999 or 999999."""

import re
from datetime import date

import numpy as np
from msgspec.structs import replace

from carclust.arrays import Floats
from carclust.features.infer.identifiers import words_of
from carclust.features.infer.units import usual_span
from carclust.features.parse.cells import pluralise
from carclust.features.parse.numbers.conversion import TargetUnit
from carclust.features.plan import Column

_NINES = re.compile(r"-?(?:9{2,}(?:\.9+)?|9{3,}[78]|8{4,}|7{4,})|-9(?:\.9+)?")
_INTEGER_LIMITS = (32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1)
_DAYS = [
    (date.fromisoformat(day) - date(1970, 1, 1)).days
    for day in (
        *("1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01"),
        *("2099-01-01", "2099-12-31", "2100-01-01", "2999-12-31"),
    )
]
# The numbers alone cannot tell a price of 0 from a new car's 0 km: both lie far below the rest.
# What the column measures can.
_NEVER_ZERO = re.compile(
    r"price|preis|prix|precio|prezzo|preço|prijs|цена|价|価格|가격|weight|gewicht|poids|peso|重量"
    r"|height|length|width|wheelbase|diameter|power|speed|rating"
    r"|\b(?:msrp|mrp|rrp|cost|rent|salary|mass|depth|size|area|year|hp|mpg|bmi)\b"
)
_NEVER_ZERO_KINDS = ("money", "economy", "miles a gallon", "frequency", "speed")
_MAY_BE_ZERO = re.compile(
    r"discount|rebate|saving|shipping|delivery|deposit|change|diff|extra|sales|revenue|profit"
    r"|spen[dt]|balance|count|stock|sold|odometer|driven|mileage|kilomet|emission|co2|engine"
    r"|batter|electric|standby|garage|basement|pool|sugar|sodium|salt|protein|carb|calor|caffeine"
    r"|alcohol|里程|\b(?:fees?|tax|tips?|off|gain|loss|fat|km|miles|abv|per|in app)\b"
)


def without_placeholders(
    column: Column, ordered: Floats, given: tuple[float, ...] | None, real_zeros: bool = False
) -> tuple[Column, Floats]:
    """The column with its placeholders missing, and its other sorted values.

    They are those `given` by the recipe, or else the ones found.
    """
    found = _found(column, ordered, real_zeros) if given is None else given
    if not found:
        return column, ordered
    rest = ordered[~np.isin(ordered, found)]
    count = len(ordered) - len(rest)
    column = replace(column, placeholders=found, missing=column.missing + count)
    said = f"{shown_placeholders(column)} is a placeholder, in {pluralise(count, 'cell')}"
    return replace(column, reason=f"{column.reason}; {said}", span=usual_span(rest)), rest


def shown_placeholders(column: Column) -> str:
    """`0 or -999`."""
    return " or ".join(shown(column, value) for value in column.placeholders)


def shown(column: Column, value: float) -> str:
    """A value as a message shows it."""
    return str(np.datetime64(int(value), "D")) if column.date else f"{value:.10g}"


def _found(column: Column, ordered: Floats, real_zeros: bool) -> tuple[float, ...]:
    """Peel repeated sentinels off each end, for as long as they stand apart from what is left."""
    found: list[float] = []
    while len(ordered) > 3:
        for end, inner in ((-1, -2), (0, 1)):
            value = float(ordered[end])
            if value != ordered[inner] or not _is_sentinel(value, column):
                continue
            if value == 0 and ordered[len(ordered) // 2] == 0:  # sparse counts
                continue
            rest = ordered[ordered != value]
            count = len(ordered) - len(rest)
            others = _without_sentinels(rest, column)
            if not (real_zeros and value == 0) and _stands_apart(value, count, others, column):
                found.append(value)
                ordered = rest
                break
        else:
            break
    return tuple(sorted(found))


def _is_sentinel(value: float, column: Column) -> bool:
    if column.date:
        return value in _DAYS
    return value in (0, -1, *_INTEGER_LIMITS) or _NINES.fullmatch(f"{value:.15g}") is not None


def _without_sentinels(ordered: Floats, column: Column) -> Floats:
    """A table may use -999 and 999999 together, and neither is to hide the other."""
    ends = [v for v in ordered[[0, -1][: len(ordered)]] if abs(v) > 9000 or v < -90]
    return ordered[~np.isin(ordered, [v for v in ends if _is_sentinel(v, column)])]


def _stands_apart(value: float, count: int, rest: Floats, column: Column) -> bool:
    values, counts = np.unique(rest, return_counts=True)
    if len(values) < 3 or values[0] < value < values[-1]:
        return False
    width, gap = values[-1] - values[0], max(values[0] - value, value - values[-1])
    if column.date:
        return bool(gap > max(width / 2, 3650))
    if value > 0:  # 999 is a price like any other beside 199 and 499
        charming = np.mean(np.floor(values) % 10 == 9) > 0.5
        return bool(value > 5 * values[-1] or not charming) and bool(gap > width)
    if values[0] < 0:
        return bool(value < -9 and gap > 2 * width)
    step = np.median(np.diff(values[:10]))
    if value < 0:  # not the next in a run such as -1, 0, 1, unless it is far commoner
        return bool(gap > 1.5 * step or (len(values) >= 8 and count > 3 * counts[:3].max()))
    if count < 3 or len(values) < 5 or gap <= 3 * step:
        return False
    header, kind = words_of(column.name), TargetUnit.of(column).term.unit.kind
    if kind in _NEVER_ZERO_KINDS[1:]:
        return True
    never_zero = _NEVER_ZERO.search(header) or kind in _NEVER_ZERO_KINDS or gap > 4 * width
    return bool(never_zero and not _MAY_BE_ZERO.search(header))
