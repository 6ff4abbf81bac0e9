"""Where the table lies in the first rows of a file: below which titles, under which header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from carclust.errors import InputError
from carclust.tables.headers import distinct_names, header_key, positional_names

Row = list[str]

_TOP_ROWS = 50  # how far down a header may stand
_JUDGED_COLUMNS = 200
_JUDGED_ROWS = 200
_NUMBER = re.compile(r"\W{0,3}(?:[A-Z]{3} )?\d")  # starts as a quantity, price or date does
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_NO_VALUE = re.compile(r"\W*|n/?a|nan|null|none|-\S+", re.IGNORECASE)
_NO_UNIT = re.compile(
    r"[-–—_./\\?*]*|n[/.]?[ad]\.?|nan|null|none|nil|tb[acd]|unknown|missing|poa|#.+|text|string"
    r"|(units?|einheit(en)?|unités?|unidad(es)?|单位)( of .*)?[:：]?",
    re.IGNORECASE,
)
_SCALED_UNIT = re.compile(r"1/\w+|\W?1?[,.']?000s?( ?\D+)")  # 1/min, 1000 km
_LONGEST_UNIT = 16


@dataclass(frozen=True)
class TableRegion:
    """The table's place among the rows and cells of a file."""

    titles: int  # rows above the table
    first_row: int  # past the titles, the header and any row of units
    header: Row | None  # as typed, cut to `span`
    units_row: Row | None  # the same
    names: list[str]
    span: range  # the cells of a row that are columns; those beside them are empty padding
    cells_in_a_row: int  # padding included
    last_column_has_gaps: bool

    @property
    def units(self) -> list[str]:
        """Each column's unit, or ""."""
        given = [_unit(cell) for cell in self.units_row or ()]
        return given + [""] * (len(self.names) - len(given))


def filled(row: Sequence[str]) -> int:
    """How many cells of a row are not blank."""
    return sum(map(bool, map(str.strip, row)))


def find_region(
    name: str, rows: list[Row], header: bool | None, expected: Sequence[str], whole: bool
) -> TableRegion:
    """Outline a table from its first non-blank `rows`, which are all of them if `whole`."""
    start, has_header = _find_start(rows, header, expected)
    first_row = start + has_header
    has_units = has_header and _starts_with_units(rows[first_row:])
    first_row += has_units
    body = rows[first_row:] or [rows[start]]
    cells_in_a_row = Counter(map(len, body)).most_common(1)[0][0]
    if has_header:
        span = _used_span([rows[start], *(row[: len(rows[start])] for row in body)])
        names = distinct_names(rows[start][span.start : span.stop])
    else:
        span = range(cells_in_a_row)
        if whole and len(expected) != cells_in_a_row:
            span = range(_used_span([row[:cells_in_a_row] for row in body]).stop)
        names = _names_without_header(name, len(span), header, expected)
    return TableRegion(
        titles=start,
        first_row=first_row,
        header=rows[start][span.start : span.stop] if has_header else None,
        units_row=rows[start + 1][span.start : span.stop] if has_units else None,
        names=names,
        span=span,
        cells_in_a_row=max(cells_in_a_row, span.stop),
        last_column_has_gaps=any(
            not row[span.stop - 1].strip()
            for row in body
            if len(row) >= span.stop and filled(row) > 1
        ),
    )


def _find_start(rows: list[Row], header: bool | None, expected: Sequence[str]) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    if header is not False and (known := _row_naming(expected, rows)) is not None:
        return known, True
    if header is False or (header is None and _are_positional(expected)):
        return _first_below_titles(rows), False
    # A data frame's export leaves its first name blank.
    weights = [filled(row) + (not row[0].strip()) for row in rows[:_TOP_ROWS]]
    full = next(index for index, weight in enumerate(weights) if 3 * weight > 2 * max(weights))
    for start in (full, _first_below_titles(rows)):
        if _reads_as_header(rows[start], rows[start + 1 :]):
            return start, True
    return (full, True) if header else (_first_below_titles(rows), False)


def _row_naming(expected: Sequence[str], rows: list[Row]) -> int | None:
    """The top row that holds most of a model's column names, if any holds enough to be a header."""
    keys = {header_key(name) for name in expected}
    if not keys:
        return None
    matches = []
    for row in rows[:_TOP_ROWS]:
        matches.append(len(keys.intersection(map(header_key, row))))
        if matches[-1] == len(keys):
            break
    best = matches.index(max(matches))
    return best if 2 * matches[best] >= min(len(keys), filled(rows[best])) else None


def _first_below_titles(rows: list[Row]) -> int:
    """Pass over lines of one piece of text, and lines far shorter than the table's."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for index, row in enumerate(rows[:_TOP_ROWS]):
        lone_text = width > 2 and filled(row) == 1
        if not (lone_text or 2 * len(row) <= width) or _NUMBER.match(row[0]):
            return index
    return 0


def _reads_as_header(row: Row, below: list[Row]) -> bool:
    """Let the columns vote: a word above numbers is a name, and a cell like those below is data."""
    below = [other for other in below[:_JUDGED_ROWS] if other != row]
    cells = [cell.strip() for cell in row[:_JUDGED_COLUMNS]]
    numbered = _is_series([cell for cell in cells if _NUMBER.match(cell)])
    votes = 0
    for position, cell in enumerate(cells):
        if _NO_VALUE.fullmatch(cell) or (numbered and cell.isdecimal()):
            continue
        votes += _vote(cell, _values(below, position))
    return votes >= 0


def _vote(cell: str, values: list[str]) -> int:
    """1 if the cell seems to name these values, -1 if it seems one of them, and otherwise 0."""
    if cell in values:
        return -1
    if not _are_numbers(values):
        return 0
    if not _NUMBER.match(cell):
        return 1 if values else 0
    if values and all(map(_PLAIN_NUMBER.fullmatch, values)):
        if not _PLAIN_NUMBER.fullmatch(cell):  # such as 4G or 1x28
            return 1
        numbers = [float(value) for value in values]
        reach = 20 * (max(numbers) - min(numbers))
        if len(numbers) >= 10 and 0 < reach < abs(float(cell) - numbers[0]):  # such as a wavelength
            return 0
    return -1


def _starts_with_units(rows: list[Row]) -> bool:
    """Whether the first row has no numbers, but short signs such as `mm` or `$` above some."""
    cells = [cell.strip() for cell in rows[0][:_JUDGED_COLUMNS]] if rows else []
    if any(_NUMBER.match(cell) and not _SCALED_UNIT.fullmatch(_unit(cell)) for cell in cells):
        return False
    signs, words = set(), 0
    for position, cell in enumerate(cells):
        if not _unit(cell):
            continue
        values = _values(rows[1:_JUDGED_ROWS], position)
        if cell in values or len(_unit(cell)) > _LONGEST_UNIT:
            return False
        if _are_numbers(values) and (values or _unit(cell) != cell or not cell[0].isalpha()):
            signs.add(cell)
        else:
            words += _unit(cell) == cell  # not in brackets, so it may be a product's name
    return len(signs) >= (3 if words else 1)


def _unit(cell: str) -> str:
    """A cell of a row of units without its brackets, or "" if it says that there is none."""
    text = re.sub(r"^in +", "", cell.strip().strip("[](){}<>").strip())
    return "" if _NO_UNIT.fullmatch(text) else text


def _values(rows: list[Row], position: int) -> list[str]:
    cells = (row[position].strip() for row in rows if position < len(row))
    return [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]


def _are_numbers(values: list[str]) -> bool:
    return 2 * sum(1 for value in values if _NUMBER.match(value)) >= len(values)


def _is_series(cells: list[str]) -> bool:
    """Whether numbers rise in even steps, as years, sizes and column numbers do in a header."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = {after - before for before, after in pairwise(numbers)}
    telling = len(numbers) > 3 or 1900 < numbers[0] < 2100 or (numbers[0], steps) == (0, {1})
    return telling and len(steps) == 1 and 0 < min(steps) <= 10


def _used_span(rows: list[Row]) -> range:
    """From the first position that any row fills to the last."""

    def is_used(position: int) -> bool:
        return any(position < len(row) and row[position].strip() for row in rows)

    positions = range(max(map(len, rows)))
    first = next(filter(is_used, positions), 0)
    return range(first, next(filter(is_used, reversed(positions)), first) + 1)


def _are_positional(names: Sequence[str]) -> bool:
    return bool(names) and all(re.fullmatch(r"column_\d+", name) for name in names)


def _names_without_header(
    name: str, width: int, header: bool | None, expected: Sequence[str]
) -> list[str]:
    if not expected or _are_positional(expected):
        return positional_names(width)
    if header is False and width == len(expected):
        return list(expected)
    raise InputError(
        f"{name} has no header that names the model's columns, such as {expected[0]!r}. Add one, "
        f"or pass --no-header if it holds all {len(expected)} columns in the model's order."
    )
