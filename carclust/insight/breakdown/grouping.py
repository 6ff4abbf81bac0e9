"""Sorting a column's cells into a bounded number of values: levels, periods or bands."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.parse.cells import level_key
from carclust.features.plan import Column
from carclust.insight.wording import is_year, show, years_of

Kind = Literal["level", "period", "band"]

BLANK, OTHER = "(blank)", "(all others)"
_FEW_NUMBERS = 24  # up to this many are shown one by one, and more are cut into bands
_BANDS = 5
_PERIOD = re.compile(r"(?:FY ?)?(?:19|20)\d\d(?:[-/ ]?(?:[QH]\d|[01]\d|W\d\d))?")


@dataclass(frozen=True)
class Grouping:
    """Each row's value. Periods and numbers are in order, and levels run from the commonest."""

    column: str
    kind: Kind
    values: list[str]  # ending with OTHER and BLANK, where rows have those
    codes: Ints
    ordered: bool = False  # the order of the values means something


def group_cells(name: str, column: Column | None, cells: pd.Series, most: int) -> Grouping:
    """Group parsed numbers, or else any cells as text, into `most` values and the rest."""
    if column and column.role == "number":
        kind, values, codes = _numbers(column, cells.to_numpy(float))
    else:
        kind, values, codes = _texts(cells, column.levels if column and column.ordered else ())
    if len(values) > most:
        first = len(values) - most if kind == "period" else 0
        kept = (codes >= first) & (codes < first + most)
        codes = np.where(codes < 0, -1, np.where(kept, codes - first, most))
        values = [*values[first : first + most], OTHER]
    if (codes < 0).any():
        codes, values = np.where(codes < 0, len(values), codes), [*values, BLANK]
    ordered = kind != "level" or bool(column and (column.role == "number" or column.ordered))
    return Grouping(name, kind, values, codes, ordered)


def _texts(cells: pd.Series, order: tuple[str, ...]) -> tuple[Kind, list[str], Ints]:
    """Spellings that differ only in case or spacing are one value, under the commonest."""
    codes, spellings = pd.factorize(cells)
    texts = [str(spelling).strip() for spelling in spellings]
    counts = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
    keys = [level_key(text) for text in texts]
    names: dict[str, str] = {}
    totals: dict[str, int] = {}
    for at in sorted(range(len(texts)), key=lambda at: (-counts[at], texts[at])):
        if texts[at]:
            names.setdefault(keys[at], texts[at])
            totals[keys[at]] = totals.get(keys[at], 0) + counts[at]
    is_period = bool(names) and all(map(_PERIOD.fullmatch, names.values()))
    ranks = {level: rank for rank, level in enumerate(order)}
    ranked = sorted(
        names,
        key=lambda key: (ranks.get(names[key], len(ranks)), -totals[key] * (not is_period), key),
    )
    place = {key: at for at, key in enumerate(ranked)}
    recoded = np.array(
        [place.get(key, -1) if text else -1 for key, text in zip(keys, texts, strict=True)] + [-1]
    )
    return "period" if is_period else "level", [names[key] for key in ranked], recoded[codes]


def _numbers(column: Column, numbers: Floats) -> tuple[Kind, list[str], Ints]:
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return "level", [], np.full(len(numbers), -1)
    if column.date:
        return "period", *_periods(numbers, known)
    if is_year(column, float(np.median(known))):
        codes, years = pd.factorize(np.floor(numbers), sort=True)
        return "period", [f"{year:.0f}" for year in years], codes
    codes, distinct = pd.factorize(numbers, sort=True)
    shown = [show(column, value) for value in distinct[: _FEW_NUMBERS + 1]]
    if len(distinct) <= _FEW_NUMBERS and len(set(shown)) == len(shown):
        return "level", [("no", "yes")[int(v)] for v in distinct] if column.tag else shown, codes
    cuts = np.quantile(known, np.arange(1, _BANDS) / _BANDS, method="higher")
    edges = np.unique([float(f"{cut:.2g}") for cut in cuts])
    edges = edges if len(edges) >= len(np.unique(cuts)) else np.unique(cuts)
    marks = [show(column, edge) for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(marks)]
    names = [f"under {marks[0]}", *between, f"{marks[-1]} or more"]
    bands = np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers, "right"))
    codes, used = pd.factorize(bands, sort=True)
    return "band", [names[int(band)] for band in used], codes


def _periods(days: Floats, known: Floats) -> tuple[list[str], Ints]:
    """Years, or for dates within about a year months, or within a month days."""
    dates = np.floor(np.nan_to_num(days, nan=known[0])).astype("datetime64[D]")
    if np.ptp(known) > 330 and np.ptp(years_of(known)) > 0:
        dates = dates.astype("datetime64[Y]")
    elif len(np.unique(months := dates.astype("datetime64[M]"))) > 1:
        dates = months
    periods, codes = np.unique(dates, return_inverse=True)
    return [str(period) for period in periods], np.where(np.isnan(days), -1, codes)
