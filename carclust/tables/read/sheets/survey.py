"""What calamine does not tell of a sheet: its formats, and its size before it is loaded."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO
from xml.parsers import expat

from carclust.errors import InputError
from carclust.tables.number_format import NumberFormat

MAX_SHEET_CELLS = 30_000_000
FREE_CELLS = 10_000_000  # a sheet this small is loaded, however little of it is filled
_LEAST_FILLED = 0.05

Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last row and column


class Survey:
    """A sheet's filled cells. Rows and columns count from 0."""

    def __init__(self) -> None:
        self.filled = 0
        self.merges: list[Merge] = []
        self._formats: dict[tuple[int, NumberFormat], array[int]] = defaultdict(lambda: array("i"))
        self._top = self._left = 1 << 62
        self._lowest = self._rightmost = (-1, -1)

    def add(self, row: int, column: int, shown: NumberFormat | None = None) -> None:
        """Note a filled cell."""
        self.filled += 1
        if shown:
            self._formats[column, shown].append(row)
        if row > self._lowest[0]:
            self._top, self._lowest = min(self._top, row), (row, column)
        if column > self._rightmost[1]:
            self._rightmost = (row, column)
        if column < self._left:
            self._left = column

    def formats(self) -> Iterator[tuple[int, NumberFormat, "array[int]"]]:
        """Each column's formats, with the rows that have them."""
        return ((column, shown, rows) for (column, shown), rows in self._formats.items())

    def check_size(self, place: str) -> None:
        """Calamine makes room for every cell between the outermost, and dies if it cannot."""
        area = (self._lowest[0] - self._top + 1) * (self._rightmost[1] - self._left + 1)
        if self.filled and area > FREE_CELLS and self.filled < _LEAST_FILLED * area:
            far = " and ".join(dict.fromkeys(map(address, (self._lowest, self._rightmost))))
            raise InputError(
                f"{place} has {self.filled:,} filled cells, but reaches as far as {far}. "
                "Delete the stray cells outside the table, or save it as CSV."
            )
        if self.filled and area > MAX_SHEET_CELLS:
            raise too_many_cells(place)


def too_many_cells(place: str | Path) -> InputError:
    """The error for a sheet past the limit."""
    return InputError(
        f"{place} has more than {MAX_SHEET_CELLS:,} cells, the limit for a workbook. "
        "Save it as CSV or Parquet."
    )


def scan_xml(
    file: IO[bytes],
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> None:
    """Stream a document through these handlers. Tags keep their prefixes."""
    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    while piece := file.read(1 << 18):
        parser.Parse(piece)


def address(cell: tuple[int, int]) -> str:
    """A row and column as a spreadsheet names them, such as B7."""
    row, column, letters = cell[0], cell[1] + 1, ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row + 1}"
