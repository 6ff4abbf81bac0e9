"""Writing batches of cells as an xlsx workbook."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from carclust.errors import InputError
from carclust.scratch import scratch_file
from carclust.tables.cells import as_text

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_LARGEST_EXACT_INTEGER = 10**15


class XlsxOutput:
    """Numbers are written as numbers, and all else as strings, which a spreadsheet never runs."""

    def __init__(self, sheet: Any, path: Path) -> None:
        self._sheet = sheet
        self._path = path
        self._next_row = 0

    def write(self, batch: pa.RecordBatch) -> None:
        """Add rows, after the header if they are the first."""
        names = batch.schema.names
        if batch.num_columns > MAX_COLUMNS:
            raise self._too_large(f"{MAX_COLUMNS:,} columns")
        if not self._next_row:
            self._write_row(names, names)
        if self._next_row - 1 + batch.num_rows > MAX_ROWS:
            raise self._too_large(f"{MAX_ROWS:,} rows")
        for row in zip(*map(_values, batch.columns), strict=True):
            self._write_row(row, names)

    def _write_row(self, row: Any, names: list[str]) -> None:
        for position, value in enumerate(row):
            if not isinstance(value, str):
                self._sheet.write_number(self._next_row, position, value)
            elif len(value) > MAX_CELL_CHARACTERS:
                raise self._too_large(
                    f"{MAX_CELL_CHARACTERS:,} characters in a cell, and row {self._next_row} "
                    f"has more in column {names[position]!r}"
                )
            elif value.startswith("<r>") and value.endswith("</r>"):  # else taken for raw XML
                self._sheet.write_rich_string(self._next_row, position, "<", "r", value[2:])
            elif value:
                self._sheet.write_string(self._next_row, position, value)
        self._next_row += 1

    def _too_large(self, limit: str) -> InputError:
        return InputError(
            f"Cannot write {self._path}: a sheet holds at most {limit}. "
            "Write a .csv or .parquet file instead."
        )


@contextmanager
def xlsx_output(draft: Path, path: Path) -> Iterator[XlsxOutput]:
    """Write a workbook of one sheet to `draft`; messages call it `path`."""
    with scratch_file() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch.parent, "use_zip64": True}
        workbook = xlsxwriter.Workbook(draft, options)
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        try:
            yield XlsxOutput(sheet, path)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            sheet.row_data_fh.close()


def _values(column: pa.Array) -> list[Any]:
    texts = as_text(column).to_pylist()
    if pa.types.is_floating(column.type):
        return [float(text) if text and math.isfinite(float(text)) else text for text in texts]
    if pa.types.is_integer(column.type):
        return [int(t) if t and abs(int(t)) < _LARGEST_EXACT_INTEGER else t for t in texts]
    return texts
