"""Surveying the sheets of an ods file."""

from zipfile import ZipFile

from carclust.tables.number_format import NumberFormat
from carclust.tables.read.sheets.format_codes import from_shown
from carclust.tables.read.sheets.survey import MAX_SHEET_CELLS, Survey, scan_xml, too_many_cells

_CELLS = ("table:table-cell", "table:covered-table-cell")
_NUMBERS = ("float", "percentage", "currency")


def survey_ods(archive: ZipFile, name: str) -> dict[str, Survey]:
    """A survey of every sheet, since calamine loads them all on opening the file."""
    scanner = _Scanner(name)
    with archive.open("content.xml") as file:
        scan_xml(file, scanner.start, scanner.end, scanner.text)
    return scanner.surveys


class _Scanner:
    """A row or a cell may stand for many alike."""

    def __init__(self, name: str) -> None:
        self.surveys: dict[str, Survey] = {}
        self._name, self._survey = name, Survey()
        self._row = self._rows = self._column = 0
        self._cell: dict[str, str] = {}
        self._shown = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELLS:
            self._cell, self._shown = attributes, ""
        elif tag == "text:p":
            self._shown = ""  # that of a comment comes first
        elif tag == "text:s":
            self._shown += " "
        elif tag == "table:table-row":
            self._row, self._column = self._row + self._rows, 0
            self._rows = int(attributes.get("table:number-rows-repeated", 1))
        elif tag == "table:table":
            self._survey = self.surveys[attributes.get("table:name", "")] = Survey()
            self._row = self._rows = 0

    def text(self, text: str) -> None:
        if len(self._shown) < 100:
            self._shown += text

    def end(self, tag: str) -> None:
        if tag not in _CELLS:
            return
        cell, first = self._cell, self._column
        self._column += int(cell.get("table:number-columns-repeated", 1))
        if not (kind := cell.get("office:value-type")):
            return
        if self._survey.filled + self._rows * (self._column - first) > MAX_SHEET_CELLS:
            raise too_many_cells(self._name)
        shown = from_shown(self._shown.strip(), kind == "percentage") if kind in _NUMBERS else None
        if not shown and (currency := cell.get("office:currency")):
            shown = NumberFormat(after=f" {currency}")
        for row in range(self._row, self._row + self._rows):
            for column in range(first, self._column):
                self._survey.add(row, column, shown)
        down, across = (int(cell.get(f"table:number-{s}-spanned", 1)) for s in ("rows", "columns"))
        if down > 1:
            last = (self._row + down - 1, first + across - 1)
            self._survey.merges.append(((self._row, first), last))
