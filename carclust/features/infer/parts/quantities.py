"""Deciding whether a column holds sizes or several amounts, and planning a number for each."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from carclust.arrays import Floats
from carclust.features.infer.units import usual_span, with_unit
from carclust.features.parse.cells import fold, pluralise, spread_over
from carclust.features.parse.numbers import decimal_mark
from carclust.features.parse.numbers.affixes import ADDITIVE_KINDS, Affix, affix_of
from carclust.features.parse.numbers.templates import split
from carclust.features.parse.parts.amounts import amounts_in
from carclust.features.parse.parts.reader import CompoundCells, Pieces
from carclust.features.parse.parts.sizes import MOST_AXES, size_in
from carclust.features.plan import Column, Mark, Part

_MOST = 0.8  # of the cells with a value
_KNOWN_KIND = 0.03  # of the cells, for a unit to get a number; a rarer one is a stray
_COUNTED_KIND = 0.25  # the same for any other word, such as "cores"
_MOST_KINDS = 6
_MOST_OTHER_WORDS = 15  # with more, the cells are titles that start with a number
_GLANCE = 60
_LEADING_NUMBER = re.compile(r"\s*(?:\w+:\s*)?[~<>(-]?\d")


class Marks(NamedTuple):
    """What is known of the decimal mark before a column's pieces are looked at."""

    chosen: Mark | None  # by the user
    usual: Mark | None  # in the table's other columns

    def settle(self, pieces: Pieces) -> tuple[Mark, str]:
        """The mark of the pieces, and a numeral that stays unclear if it is a guess."""
        if self.chosen:
            return self.chosen, ""
        evidence = decimal_mark.weigh(pieces.texts)
        mark, sure = decimal_mark.mark_to_fit(evidence, self.usual)
        return mark, "" if sure else evidence.example


def as_sizes(
    cells: CompoundCells, column: Column, forced: bool, marks: Marks
) -> tuple[bool, list[Column]] | None:
    """Whether the sizes are all that the cells say, and a column for each axis."""
    if not forced and not any(size_in(cell).axes for cell in _glance(cells)):
        return None
    filled = cells.counts[cells.filled].sum()
    lengths = np.array([len(size.axes) for size in cells.sizes])
    whole = np.array([size.whole for size in cells.sizes]) & (lengths > 0)
    all_said = bool(cells.counts[whole].sum() >= _MOST * filled)
    short = all(len(axis) == 1 for size in cells.sizes for axis in size.axes)  # 4x2 and 4x4
    listed = 2 * _rows(cells, [size.listed for size in cells.sizes]) > filled
    uneven = listed and np.bincount(lengths, cells.counts)[2:].max() < 0.9 * filled
    if not forced and (
        short or uneven or not (all_said or cells.counts[lengths > 0].sum() >= 0.9 * filled)
    ):
        return None
    letters = _tally(([size.letters] if size.letters else [] for size in cells.sizes), cells)
    axes = next(iter(letters), "")
    texts = [(axis, index) for index, size in enumerate(cells.sizes) for axis in size.axes]
    if not texts:
        return None
    every = Pieces(pa.array([text for text, _ in texts]), np.array([index for _, index in texts]))
    shared = _with_notation(replace(column, axes=axes), every, cells, marks)
    return all_said, [
        _part(replace(shared, axis=axis), "size", axes[axis : axis + 1].upper() or str(axis + 1))
        for axis in range(MOST_AXES)
        if cells.counts[lengths > axis].sum() >= 0.1 * cells.counts[lengths > 0].sum()
    ]


def as_amounts(
    cells: CompoundCells, column: Column, forced: bool, marks: Marks
) -> list[Column] | None:
    """A column for each kind of unit; or, of one kind, the first amount and how many there are.

    The first amount keeps the column's name.
    """
    if not forced and not _are_amounts(cells):
        return None
    filled = cells.counts[cells.filled].sum()
    units = {a.unit.kind: a.unit for amounts in cells.amounts for a in amounts if a.unit.kind}
    by_kind = _tally(
        ([a.unit.kind for a in amounts if a.unit.kind] for amounts in cells.amounts), cells
    )
    together = _rows(cells, [len({a.unit.kind for a in amounts}) > 1 for amounts in cells.amounts])
    counted = _COUNTED_KIND if together > filled / 2 else np.inf
    least = 1 if forced else 2
    kinds = [
        kind
        for kind, rows in by_kind.items()
        if rows >= max(least, (_KNOWN_KIND if units[kind].known else counted) * filled)
    ][:_MOST_KINDS]
    covered = _rows(cells, [any(a.unit.kind in kinds for a in found) for found in cells.amounts])
    bare = _rows(cells, [bool(found) and not found[0].unit.kind for found in cells.amounts])
    if not kinds or not (forced or covered + min(bare, covered) >= _MOST * filled):
        return None
    each = [_of_kind(cells, column, kind, marks) for kind in kinds]
    if len(each) > 1:
        return [_part(one, "amount", one.unit) for one in each]
    return _of_one_kind(cells, each[0], kinds[0], filled)


def measured(cells: CompoundCells, column: Column) -> tuple[Column, Floats]:
    """A part with its range and its count of missing rows, and its sorted values."""
    if column.part == "amount":  # bare numbers are read once the range is known
        values = cells.read([replace(column, span=None)])[0][0]
        column = replace(column, span=usual_span(np.sort(values[~np.isnan(values)])))
    values, unreadable = cells.read([column])
    ordered = np.sort(values[~np.isnan(values)])
    missing = values.size - len(ordered)
    unread = int(unreadable.sum()) if column.part != "amount" else 0
    span = column.span if column.part == "amount" else usual_span(ordered)
    return replace(column, missing=missing, unreadable=unread, span=span), ordered


def _of_one_kind(cells: CompoundCells, column: Column, kind: str, filled: int) -> list[Column]:
    own = [[a for a in amounts if a.unit.kind == kind] for amounts in cells.amounts]
    lists = _rows(cells, [len(amounts) > 1 for amounts in own])
    reason = f"numbers; the first of several in {pluralise(lists, 'cell')}" if lists else "numbers"
    first = replace(column, role="number", part="first", reason=reason)
    if lists < max(2, _KNOWN_KIND * filled):
        return [first]
    parts = [first, _part(replace(column, unit=""), "count", "count")]
    qualifiers = _tally(([fold(a.qualifier) for a in amounts] for amounts in own), cells)
    common = [word for word, rows in qualifiers.items() if rows >= _KNOWN_KIND * filled]
    if kind not in ADDITIVE_KINDS or len(common) < 2 or "" in common:
        return parts
    typed = _tally(([a.qualifier for a in amounts] for amounts in own), cells)
    names = [next(name for name in typed if fold(name) == word) for word in common[:_MOST_KINDS]]
    by_qualifier = [
        _part(replace(column, unit=f"{column.unit} {name}"), "total", name) for name in names
    ]
    return [_part(column, "total", "total"), *by_qualifier]


def _are_amounts(cells: CompoundCells) -> bool:
    """Whether most cells start with a number, and say little besides their amounts."""
    glance = _glance(cells)
    leading = [cell for cell in glance if _LEADING_NUMBER.match(cell)]
    if 2 * len(leading) <= len(glance) or not any(map(amounts_in, leading)):
        return False
    words: Counter[str] = Counter()
    for cell in glance:
        units = " ".join(amount.spelling for amount in amounts_in(cell) if amount.unit.known)
        words.update(_words(re.sub(r"\([^()]*\)", "", cell)) - _words(units))
    return len(words) <= _MOST_OTHER_WORDS and words.total() <= 3 * len(glance)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{2,}", text.lower()))


def _glance(cells: CompoundCells) -> list[str]:
    glance: list[str] = spread_over(cells.spellings.filter(cells.filled), _GLANCE).to_pylist()
    return glance


def _of_kind(cells: CompoundCells, column: Column, kind: str, marks: Marks) -> Column:
    """The column in its commonest unit of this kind, or in the recipe's if that is of the kind."""
    unit = column.unit
    if (affix_of("", unit) or Affix()).unit.kind != kind:
        typed = ([a.spelling for a in amounts if a.unit.kind == kind] for amounts in cells.amounts)
        unit = next(iter(_tally(typed, cells)))
    column = replace(column, unit=unit, part="amount")
    return _with_notation(column, cells.pieces(column), cells, marks)


def _with_notation(column: Column, pieces: Pieces, cells: CompoundCells, marks: Marks) -> Column:
    """The column with the decimal mark and the unit that its pieces show."""
    column = replace(column, decimal=marks.settle(pieces)[0])
    return with_unit(column, split(pieces.texts), cells.counts[pieces.owners])


def _part(column: Column, part: Part, label: str) -> Column:
    reason = {
        "size": f"number {column.axis + 1} of each size",
        "amount": f"the amount in {column.unit}",
        "count": "how many amounts each cell lists",
        "total": f"the sum of the amounts in {column.unit}",
    }[part]
    name = f"{column.name} ({label})"
    return replace(column, name=name, source=column.name, role="number", part=part, reason=reason)


def _rows(cells: CompoundCells, chosen: list[bool]) -> int:
    return int(cells.counts[np.array(chosen, bool)].sum())


def _tally(found: Iterable[list[str]], cells: CompoundCells) -> dict[str, int]:
    """The rows that hold each thing found in the distinct cells, the commonest first."""
    rows: Counter[str] = Counter()
    for things, count in zip(found, cells.counts.tolist(), strict=True):
        rows.update(dict.fromkeys(things, count))
    return dict(sorted(rows.items(), key=lambda item: (-item[1], item[0])))
