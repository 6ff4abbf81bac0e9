"""Claims about numbers: a round range that holds most members and few other rows."""

import math
import re
from dataclasses import replace

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.numbers.units import known_unit
from carclust.features.plan import Column
from carclust.insight.naming.claims import MOST, Claim, Members
from carclust.insight.naming.english import is_plural, plural, singular
from carclust.insight.stats import medians
from carclust.insight.wording import (
    display_name,
    is_year,
    labelled,
    shorten,
    show_range,
    unit_in,
    years_of,
)

_TAILS = (0.0, 0.04, 0.08, 0.12, 0.16, 0.22, 0.3)  # shares of the members that an edge leaves out
_PRICE_TAILS = (0.08, 0.12, 0.16, 0.2)  # a band shows the usual prices, and not the extremes
_FINER = 0.03  # what an edge must gain for each step away from the roundest number
_WIDER = 0.2  # and what a band must gain for growing e times as wide
_PLAIN_KINDS = ("power", "mass", "charge", "energy", "torque", "speed", "economy", "consumption")
_LIST_OF_FEATURES = re.compile(r"tag|feature|extra|option|equipment|amenit|ingredient")
_COUNTED = re.compile(r"(?:number|nb|no|num|count)\.? (?:of )?(.+)|(.+) (?:number|count)")


class Numbers:
    """One number column, ready to be asked about each segment."""

    def __init__(self, column: Column, values: Floats, alone: bool = False) -> None:
        """`alone` says that no other column has its unit or, for a date, is a date."""
        self.column, self._alone = column, alone
        self._filled = ~np.isnan(values)
        self._sorted = np.sort(values[self._filled])
        self._is_flag = bool(((self._sorted == 0) | (self._sorted == 1)).all())
        self._by_year = column.date and len(self._sorted) > 0 and np.ptp(self._sorted) > 3 * 365
        self._in_years = self._by_year or is_year(column, self._quantile(0.5))
        if self._by_year:
            values, self._sorted = years_of(values), years_of(self._sorted)
        self._values = values
        self._is_whole = bool((self._sorted == np.floor(self._sorted)).all())

    def claim(self, members: Members) -> Claim | None:
        """The range, open at one end if that does as well, that best sets the members apart."""
        claim = self._range(members, _TAILS, open_ends=True)
        if claim is None:
            return None
        claim = self._worded(claim)
        if self._by_year:
            first = None if claim.low is None else _first_day(claim.low)
            last = None if claim.high is None else _first_day(claim.high + 1) - 1e-6
            return replace(claim, low=first, high=last)
        return claim

    def band(self, members: Members) -> Claim | None:
        """The members' usual prices."""
        claim = self._range(members, _PRICE_TAILS, False) or self._range(members, _TAILS, False)
        return claim and replace(claim, phrase=show_range(self.column, claim.low, claim.high))

    def tier(self, members: Members) -> str:
        """Where two thirds of the members stand among all the prices, or "" if they are spread."""
        own = self._values[members.inside]
        median = medians(own[:, None])
        tiers = (  # the limits of two thirds of the members, and of their median, as quantiles
            ("top-end", (0.85, None), (0.93, None)),
            ("premium", (0.5, None), (MOST, None)),
            ("budget", (None, 0.5), (None, 1 - MOST)),
            ("mid-range", (0.2, 0.8), (1 - MOST, MOST)),
        )
        for word, most, middle in tiers:
            if self._between(own, *most).mean() >= members.floor and self._between(median, *middle):
                return word
        return ""

    def _between(self, values: Floats, low: float | None, high: float | None) -> Bools:
        """Whether values lie between two quantiles. Equal prices share their middle rank."""
        left, right = (np.searchsorted(self._sorted, values, side) for side in ("left", "right"))
        places = np.where(np.isnan(values), np.nan, (left + right) / 2 / len(self._sorted))
        return (places >= (low or 0)) & (places <= (high or 1))

    def _quantile(self, share: float) -> float:
        ordered = self._sorted
        return float(ordered[round(share * (len(ordered) - 1))]) if len(ordered) else math.nan

    def _range(self, members: Members, tails: tuple[float, ...], open_ends: bool) -> Claim | None:
        own = np.sort(self._values[members.inside & self._filled])
        if not len(own) or len(own) < members.floor * members.count:
            return None
        lows, highs = (self._edges(own, tails, side, open_ends) for side in (-1, 1))
        if open_ends:
            lows[-math.inf] = highs[math.inf] = -_FINER
        low, high = np.array(list(lows))[:, None], np.array(list(highs))

        def count(ordered: Floats) -> Ints:
            return np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low, "left")

        share = count(own) / members.count
        others = (count(self._sorted) - count(own)) / members.comparable(
            len(self._sorted) - len(own)
        )
        costs = np.add.outer(list(lows.values()), list(highs.values())) - 4 * _FINER * (low == high)
        if not open_ends and low.min() > 0:
            costs = costs / 3 + _WIDER * np.log(high / low).clip(0)
        is_claim = (share >= members.floor) & (np.isfinite(low) | np.isfinite(high))
        merit = np.where(is_claim, share - others - costs, -np.inf)
        row, column = np.unravel_index(merit.argmax(), merit.shape)
        least, most = float(low[row, 0]), float(high[column])
        holds = (self._values >= least) & (self._values <= most)
        ends = {"low": None if math.isinf(least) else least}
        ends["high"] = None if math.isinf(most) else most
        return members.claim(self.column, holds, self._filled, phrase="", **ends)

    def _edges(
        self, own: Floats, tails: tuple[float, ...], side: int, exact: bool
    ) -> dict[float, float]:
        """Numbers at or beyond the members' tails on one side, each with a cost of not being round.

        With `exact`, a value that many members share counts as round.
        """
        last = len(own) - 1
        spread = float(own[round(0.9 * last)]) / 2 - float(own[round(0.1 * last)]) / 2
        edges: dict[float, float] = {}
        for value in dict.fromkeys(float(own[::-side][int(tail * last)]) for tail in tails):
            ties = np.searchsorted(own, value, "right") - np.searchsorted(own, value, "left")
            common = (
                ties >= max((0.1 if exact else MOST) * len(own), 3)
                and float(f"{value:.4g}") == value
            )
            if common or self._in_years or self.column.date or not 1e-9 < abs(value) < 1e15:
                edges[value] = 0
                continue
            step = _round_step(min(abs(value) / 2, max(spread, abs(value) / 100)))
            for finer in range(3 if exact else 2):
                step = max(step, 1) if self._is_whole else step
                edge = float(f"{side * math.ceil(side * value / step - 1e-9) * step:.10g}")
                edges[edge] = min(edges.get(edge, 1), finer * _FINER)
                step = _round_step(step * 0.9)
        return edges

    def _worded(self, claim: Claim) -> Claim:
        column, low, high = self.column, claim.low, claim.high
        name = display_name(column)
        if column.tag:
            return _tagged(claim, has_it=high != 0)
        if low is None and high == self._sorted[0]:
            low = high
        elif high is None and low == self._sorted[-1]:
            high = low
        if low == high == 0 and self._sorted[0] == 0 and not column.date:
            return replace(claim, phrase=f"no {name}", clarity=0.4)
        if self._is_flag:
            return replace(claim, phrase=f"with {name}")
        if self._in_years:
            return self._dated(claim, name, low, high)
        amount = show_range(column, low, high)
        if spelling := unit_in(column).lower():
            unit = known_unit(spelling)
            if self._alone and unit and unit.kind in _PLAIN_KINDS:
                return replace(claim, phrase=amount)
            if (name.isupper() and name.isascii() and len(name) > 1) or name.lower() == spelling:
                return replace(claim, phrase=f"{amount} {name}" if name.isupper() else amount)
        elif counted := self._counted(name):
            one = singular(counted)
            exact = low == high and self._is_whole and " " not in counted and one != counted
            exact &= counted.islower()
            phrase = f"{amount} {one if low == high == 1 else counted}"
            return replace(claim, phrase=phrase, modifier=f"{amount}-{one}" if exact else "")
        is_obscure = not spelling and max(abs(end or 0) for end in (low, high)) < 1
        return replace(claim, phrase=labelled(name, amount), clarity=0.6 if is_obscure else 0.9)

    def _dated(self, claim: Claim, name: str, low: float | None, high: float | None) -> Claim:
        if low is None or high is None:
            span = f"{high:.0f} or earlier" if low is None else f"{low:.0f} or later"
        else:
            span = f"{low:.0f}" if low == high else f"{low:.0f}–{high:.0f}"
        if not self._alone:
            return replace(claim, phrase=labelled(name, span))
        return replace(claim, phrase=span, modifier="" if " " in span else span)

    def _counted(self, name: str) -> str:
        """What the header counts or measures in, if it reads well after a number."""
        if (match := _COUNTED.fullmatch(name)) and self._is_whole:
            thing = match[1] or match[2]
            return plural(thing)
        words = name.split()
        if len(words) > 2 or words[0].lower() in ("min", "max"):
            return ""
        unit = known_unit(words[-1].lower()) if len(words[-1]) > 1 else None
        is_measure = unit is not None and unit.kind != "time"
        return name if is_measure or (is_plural(words[-1]) and self._is_whole) else ""


def _tagged(claim: Claim, has_it: bool) -> Claim:
    """`with Tow bar`. A code, or one word that could describe anything, keeps its column."""
    tag = shorten(claim.column.tag or "", 40)
    source = display_name(claim.column).partition(": ")[0]
    is_clear = " " in tag or not tag.isascii() or _LIST_OF_FEATURES.search(source)
    if is_clear and not tag[:1].isdigit():
        phrase, clarity = f"{'with' if has_it else 'no'} {tag}", 1.0
    else:
        phrase, clarity = f"{source}: {'' if has_it else 'not '}{tag}", 0.6
    return replace(claim, phrase=phrase, clarity=clarity if has_it else 0.4 * clarity)


def _round_step(limit: float) -> float:
    """The largest of 1, 5, 10, 50 and so on that does not pass the limit."""
    power = 10.0 ** math.floor(math.log10(limit))
    return 5 * power if limit >= 5 * power else power


def _first_day(year: float) -> float:
    return float(np.datetime64(int(year) - 1970, "Y").astype("datetime64[D]").astype(int))
