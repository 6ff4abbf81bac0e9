"""A sheet as a table. It passes through CSV, so that its header is found as any file's is."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints
from carclust.errors import InputError
from carclust.files import writing
from carclust.observer import Observer
from carclust.scratch import scratch_file
from carclust.settings import Reading
from carclust.tables.number_format import NumberFormat, with_formats
from carclust.tables.read.decoding import Text
from carclust.tables.read.delimited import DelimitedTable, LongRowError
from carclust.tables.read.packing import Content
from carclust.tables.read.sheets.survey import address
from carclust.tables.read.sheets.workbook import Sheet, load_sheet
from carclust.tables.spelling import cell_text, mark_of_text
from carclust.tables.table import Batch

_CAST_AS_TYPED = re.compile(r"\s*([-+]?(\d[-+\d.,e:t ]*|[.,]\d+|inf(inity)?|nan|0x\w+))\s*", re.I)
_TYPES = (pa.int64(), pa.float64(), pa.date32(), pa.timestamp("s"))


class SheetTable:
    """A column of nothing but plain numbers, or dates, keeps that type. The others are text."""

    def __init__(
        self,
        content: Content,
        reading: Reading,
        observer: Observer,
        expected: Sequence[str],
        may_be_empty: bool,
    ) -> None:
        self.name = content.name
        sheet = load_sheet(content.path, self.name, reading.sheet, observer)
        columns, is_text, formats = _spelled(sheet, reading.decimal) if sheet else ([], [], [])
        as_csv = msgspec.structs.replace(reading, encoding="utf-8", delimiter=",")
        with scratch_file() as path:
            with writing(path), path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(zip(*columns, strict=True))
            corner = (sheet.top, sheet.left) if sheet else (0, 0)
            rows = zip(*columns, strict=True)
            filled = np.flatnonzero([any(map(str.strip, row)) for row in rows])
            del sheet, columns, rows
            text = Text(Content(path, self.name), "utf-8", observer)
            table = DelimitedTable(text, as_csv, observer, expected, may_be_empty)
            try:
                self._batches = [replace(batch, lines=None) for batch in table.batches()]
            except LongRowError as error:
                raise _stray_cell(self.name, path, table.span, corner) from error
        self.columns, self.schema = table.columns, table.schema
        self._lines = corner[0] + 1 + filled[table.first_row :]
        for index, position in enumerate(table.span):
            if not is_text[position]:
                self._restore_type(index)
            if self.schema.field(index).type == pa.string() and formats[position]:
                field = with_formats(self.schema.field(index), formats[position])
                self._set(index, field, [batch.cells.column(index) for batch in self._batches])

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        return iter(self._batches)

    def line_numbers(self) -> Ints:
        """The sheet's number for each row."""
        return self._lines

    def _restore_type(self, index: int) -> None:
        texts = [batch.cells.column(index) for batch in self._batches]
        texts = [
            pc.if_else(pc.equal(t, ""), None, pc.replace_substring(t, ",", ".")) for t in texts
        ]
        if all(text.null_count == len(text) for text in texts):
            return
        for kind in _TYPES:
            with suppress(pa.ArrowInvalid):
                columns = [text[:64].cast(kind) and text.cast(kind) for text in texts]
                self._set(index, self.schema.field(index).with_type(kind), columns)
                return

    def _set(self, index: int, field: pa.Field, columns: list[pa.Array]) -> None:
        self.schema = self.schema.set(index, field)
        self._batches = [
            replace(batch, cells=batch.cells.set_column(index, field, column))
            for batch, column in zip(self._batches, columns, strict=True)
        ]


def _stray_cell(name: str, as_csv: Path, span: range, corner: tuple[int, int]) -> InputError:
    """The error for the last cell that lies beside the table."""
    last = (0, 0)
    with as_csv.open(encoding="utf-8", newline="") as file:
        for row, cells in enumerate(csv.reader(file)):
            if any(cells[: span.start] + cells[span.stop :]):
                last = row, next(i for i, cell in enumerate(cells) if cell and i not in span)
    return InputError(
        f"In {name}, the cell {address((corner[0] + last[0], corner[1] + last[1]))} lies outside "
        "the table's columns. Delete it, or give its column a name in the header."
    )


def _spelled(
    sheet: Sheet, decimal: str | None
) -> tuple[list[list[str]], list[bool], list[list[NumberFormat]]]:
    """Each column as text, whether it has text that would pass for a number, and its formats."""
    columns: list[list[Any]] = [list(cells) for cells in zip(*sheet.rows, strict=True)]
    sheet.rows.clear()
    texts = [{cell for cell in column if type(cell) is str} for column in columns]
    usual = mark_of_text(set().union(*texts)) or "."
    marks = [decimal or mark_of_text(column) or usual for column in texts]
    is_text = [any(map(_CAST_AS_TYPED.fullmatch, column)) for column in texts]
    formats: list[list[NumberFormat]] = [[] for _ in columns]
    for column, shown, rows in sheet.survey.formats():
        if 0 <= (position := column - sheet.left) < len(columns):
            cells = columns[position]
            formats[position].append(shown)
            for row in (row - sheet.top for row in rows):
                if 0 <= row < len(cells) and type(cells[row]) in (int, float):
                    cells[row] = shown.text(cells[row], marks[position])
                    is_text[position] |= bool(shown.digits)
    for (top, left), (bottom, right) in sheet.merges:  # such as a brand, down over its models
        if left == right and 0 <= left - sheet.left < len(columns) and top >= sheet.top:
            cells = columns[left - sheet.left]
            for row in range(top - sheet.top + 1, min(bottom - sheet.top + 1, len(cells))):
                cells[row] = cells[row - 1]
    for position, mark in enumerate(marks):
        columns[position] = [c if type(c) is str else cell_text(c, mark) for c in columns[position]]
    return columns, is_text, formats
