"""Writing batches of cells as an xlsx workbook."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from carclust.errors import InputError
from carclust.scratch import scratch_file
from carclust.tables.cells import TICKS_A_SECOND, as_text
from carclust.tables.number_format import formats_of, stored_number

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_LARGEST_EXACT_INTEGER = 10**15
_MARCH_1900, _YEAR_1970, _YEAR_10000 = 61, 25_569, 2_958_466  # in a sheet's count of days
_DATE_WIDTH = 19


class XlsxOutput:
    """Typed cells keep their types. All else is a string, which a spreadsheet never runs."""

    def __init__(self, workbook: Any, sheet: Any, path: Path) -> None:
        self._sheet = sheet
        self._style = cache(lambda code: workbook.add_format({"num_format": code}))
        self._path = path
        self._next_row = 0

    def write(self, batch: pa.RecordBatch) -> None:
        """Add rows, after the header if they are the first."""
        names = batch.schema.names
        if batch.num_columns > MAX_COLUMNS:
            raise self._too_large(f"{MAX_COLUMNS:,} columns")
        if not self._next_row:
            self._write_row(names, names)
            for position, kind in enumerate(batch.schema.types):
                if pa.types.is_temporal(kind):  # a date that does not fit shows as ####
                    self._sheet.set_column(position, position, _DATE_WIDTH)
        if self._next_row - 1 + batch.num_rows > MAX_ROWS:
            raise self._too_large(f"{MAX_ROWS:,} rows")
        for row in zip(*map(_values, batch.columns, batch.schema), strict=True):
            self._write_row(row, names)

    def _write_row(self, row: Any, names: list[str]) -> None:
        for position, value in enumerate(row):
            if isinstance(value, tuple):
                self._sheet.write_number(self._next_row, position, value[0], self._style(value[1]))
            elif isinstance(value, bool):
                self._sheet.write_boolean(self._next_row, position, value)
            elif not isinstance(value, str):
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
            yield XlsxOutput(workbook, sheet, path)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            sheet.row_data_fh.close()


def _values(column: pa.Array, field: pa.Field) -> list[Any]:
    """Each cell as text, a number, a truth value, or a number with the code of its format."""
    texts, kind = as_text(column).to_pylist(), column.type
    if pa.types.is_floating(kind):
        return [float(text) if text and math.isfinite(float(text)) else text for text in texts]
    if pa.types.is_integer(kind):
        return [int(t) if t and abs(int(t)) < _LARGEST_EXACT_INTEGER else t for t in texts]
    if pa.types.is_decimal(kind):
        code = "0." + "0" * kind.scale if 0 < kind.scale <= 4 else "General"
        return [(float(t), code) if t and _is_exact(t) else t for t in texts]
    if pa.types.is_boolean(kind):
        return [text and text == "true" for text in texts]
    if pa.types.is_temporal(kind) and (serials := _serials(column)):
        days, code, least = serials
        pairs = zip(days, texts, strict=True)
        return [
            (day, code) if day is not None and least <= day < _YEAR_10000 else t for day, t in pairs
        ]
    if formats := formats_of(field):
        found = {text: stored_number(text, formats) for text in set(texts)}
        return [(n[0], n[1].code(n[0])) if (n := found[text]) else text for text in texts]
    return texts


def _is_exact(numeral: str) -> bool:
    return Decimal(f"{float(numeral):.15g}") == Decimal(numeral)


def _serials(column: pa.Array) -> tuple[list[float | None], str, int] | None:
    """A sheet's count of days for each cell, their format, and the least that it shows rightly."""
    kind = column.type
    if pa.types.is_date(kind):
        column, start, code = column.cast(pa.timestamp("s")), _YEAR_1970, "yyyy-mm-dd"
    elif pa.types.is_timestamp(kind) and kind.tz is None:  # a sheet has no time zones
        start, code = _YEAR_1970, "yyyy-mm-dd hh:mm:ss"
    elif pa.types.is_time(kind):
        column, start, code = column.cast(pa.time64("ns")), 0, "hh:mm:ss"
    elif pa.types.is_duration(kind):
        start, code = 0, "[h]:mm:ss"
    else:
        return None
    ticks, a_day = column.cast(pa.int64()).to_pylist(), 86_400 * TICKS_A_SECOND[column.type.unit]
    days = [None if tick is None else start + tick / a_day for tick in ticks]
    return days, code, _MARCH_1900 if start else 0
