"""Deciding whether 1,234 is a thousand and more, or one and a bit."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from carclust.arrays import Floats
from carclust.features.parse.cells import spread_over
from carclust.features.parse.numbers.affixes import terms_of
from carclust.features.parse.numbers.conversion import plausible
from carclust.features.parse.numbers.numerals import OTHER_MARK, values_under, with_ascii_numerals
from carclust.features.parse.numbers.templates import split
from carclust.features.parse.numbers.units import NO_UNIT, Unit
from carclust.features.plan import Column, Mark
from carclust.tables.cells import content

_PLAINLY_POINTED = re.compile(r"(?m)^-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))$")


@dataclass(frozen=True)
class Evidence:
    """What a column's distinct numerals say about its decimal mark."""

    lead: int = 0  # numerals that only a point can read (1,234.5), less those for a comma (7,8)
    doubtful: dict[Mark, Floats] = field(default_factory=dict)  # such as 1,234, read each way
    certain: Floats = field(default_factory=lambda: np.empty(0))
    example: str = ""  # a doubtful numeral
    unit: Unit = NO_UNIT  # the commonest

    @property
    def leader(self) -> Mark:
        """The mark that more numerals need."""
        return "." if self.lead >= 0 else ","

    @property
    def whole(self) -> Mark:
        """The mark under which the doubtful numerals are thousands."""
        return max(self.doubtful, key=lambda mark: np.abs(self.doubtful[mark]).sum())

    @property
    def grouping(self) -> Mark | None:
        """The mark that makes 1,505 whole, if the cells are like 995, 48.500 € or 132.000 km."""
        if self.lead or len(self.doubtful.get(".", ())) < 5:
            return None
        large = self.whole
        values = self.doubtful[large]
        hundreds = len(self.certain) > 1 and np.abs(self.certain).min() >= 100
        rounded = self.unit != NO_UNIT and not (values % 1000).any()
        prices = self.unit.kind == "money" and np.abs(values).max() >= 10_000
        return large if hundreds or rounded or prices else None

    @property
    def verdict(self) -> Mark | None:
        """The mark, where the numerals show it. A stray among many doubtful ones does not."""
        return self.leader if abs(self.lead) > len(self.doubtful.get(".", ())) / 20 else None


def weigh(cells: pa.Array) -> Evidence:
    """Read a column's numerals under both marks."""
    if cells.type != pa.string():
        return Evidence()
    raw = content(cells)
    if b"," not in raw and raw.isascii():
        if b"." not in raw:
            return Evidence()
        if is_plainly_pointed(cells, 3):
            return Evidence(lead=1)
    parts = split(with_ascii_numerals(spread_over(cells.unique().drop_null(), 600)))
    numeric = parts.where(bool)
    if 2 * numeric.sum() < len(numeric) or not numeric.any():
        return Evidence()
    numerals = pa.concat_arrays([parts.low.filter(numeric), parts.high.filter(numeric)])
    point, comma = values_under(numerals, "."), values_under(numerals, ",")
    by_point, by_comma = ~np.isnan(point), ~np.isnan(comma)
    doubtful = by_point & by_comma & (point != comma)
    in_full = parts.where(lambda terms: all(term.multiplier == 1 for term in terms))[numeric]
    return Evidence(
        int(by_point.sum() - by_comma.sum()),
        {".": point[doubtful], ",": comma[doubtful]} if doubtful.any() else {},
        np.where(by_point, point, comma)[(by_point | by_comma) & ~doubtful & np.tile(in_full, 2)],
        numerals[int(doubtful.argmax())].as_py() if doubtful.any() else "",
        terms_of(parts.shapes[np.bincount(parts.codes[numeric]).argmax()])[0].unit,
    )


def is_plainly_pointed(cells: pa.Array, least: int) -> bool:
    """Whether at least so many of 16 cells are like 0.5 or 12.75, which only a point can read."""
    glance = cells[:: max(1, len(cells) // 16)].drop_null().to_pylist()
    return len(_PLAINLY_POINTED.findall("\n".join(glance))) >= least


def usual_mark(columns: Iterable[Evidence]) -> Mark | None:
    """The mark that most columns show, if any do."""
    shown = Counter(evidence.verdict for evidence in columns)
    return None if shown["."] == shown[","] else "." if shown["."] > shown[","] else ","


def mark_to_fit(evidence: Evidence, usual: Mark | None) -> tuple[Mark, bool]:
    """A column's mark, from its own cells or else the table's; and whether that is beyond doubt."""
    if grouping := evidence.grouping:
        return grouping, grouping == (usual or ".")
    if mark := evidence.verdict or usual:
        return mark, True
    if abs(evidence.lead) > 1 or not evidence.doubtful:
        return evidence.leader, True
    sizes = np.log(np.abs(evidence.certain[evidence.certain != 0]))
    if not len(sizes):
        return ".", False
    gaps = {
        mark: abs(np.median(np.log(np.abs(values))) - np.median(sizes))
        for mark, values in evidence.doubtful.items()
    }
    nearest = min(gaps, key=gaps.__getitem__)
    return nearest, nearest == "."


def marks_of_file(columns: list[tuple[Column, Evidence]]) -> list[Mark]:
    """Each column's mark in a new file, which a spreadsheet may have saved with the other one.

    The two readings of 1,234 differ a thousandfold, so the range seen at fitting usually decides.
    """
    flips = sum(1 if e.verdict != c.decimal else -1 for c, e in columns if e.verdict)
    return [_mark_of_file(column, evidence, flips) for column, evidence in columns]


def _mark_of_file(column: Column, evidence: Evidence, flips: int) -> Mark:
    fitting = [
        mark
        for mark, values in evidence.doubtful.items()
        if plausible(values, column.span).mean() > 0.5
    ]
    if fitting == [column.decimal] and abs(evidence.lead) < 10:
        return column.decimal
    if evidence.verdict:
        return evidence.verdict
    other = OTHER_MARK[column.decimal]
    return other if flips > 0 or (flips == 0 and fitting == [other]) else column.decimal
