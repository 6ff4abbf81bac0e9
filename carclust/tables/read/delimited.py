"""A CSV or TSV file as a table of strings."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from carclust.arrays import Ints
from carclust.errors import InputError
from carclust.observer import Observer
from carclust.settings import Reading
from carclust.tables import limits
from carclust.tables.cells import with_unit
from carclust.tables.read import skipped_rows
from carclust.tables.read.blocks import refuse_swallowed_rows, row_blocks
from carclust.tables.read.decoding import PIECE_BYTES, Text
from carclust.tables.read.dialect import find_dialect
from carclust.tables.read.header_row import Row, TableRegion, filled, find_region
from carclust.tables.table import Batch, Lines

_HEAD_ROWS = 1000
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")


class LongRowError(InputError):
    """A row has cells outside the table's columns."""


class DelimitedTable:
    """Regular blocks of rows go through Arrow's parser, and ragged ones through Python's."""

    def __init__(
        self,
        text: Text,
        reading: Reading,
        observer: Observer,
        expected: Sequence[str],
        may_be_empty: bool,
    ) -> None:
        self.name = text.name
        self._text = text
        self._observer = observer
        self._warned: set[str] = set()
        self.delimiter, self._spaced, start = find_dialect(text, reading.delimiter)
        self._blank = f"{self.delimiter} \t\r\n".encode()
        rows, starts, whole = self._head(start)
        self._outline = find_region(self.name, rows, reading.header, expected, whole)
        self.columns, self.span = self._outline.names, self._outline.span
        fields = [pa.field(name, pa.string()) for name in self.columns]
        self.schema = pa.schema(map(with_unit, fields, self._outline.units))
        limits.check_width(self.name, self._outline.cells_in_a_row)
        first_row = self.first_row = self._outline.first_row
        if whole and first_row == len(rows) and not may_be_empty:
            raise InputError(
                f"{self.name} has a header but no rows. Give a table with rows under its header."
            )
        self._start = starts[first_row]
        _describe(self.name, self._outline, rows, observer, announce=not expected)

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        size = limits.batch_bytes(len(self.columns))
        blocks = self._blocks(self._start, size)
        rows = 0
        for block, following in pairwise(chain(blocks, [None])):
            assert block
            batch = self._parse_regular(block[1], not following) or self._parse_ragged(*block)
            batch = self._without_clutter(batch, is_last=following is None)
            if b'"' in block[1]:
                refuse_swallowed_rows(self.name, batch.cells, self.delimiter, rows)
            elif not len(batch.short_rows):
                batch = Batch(batch.cells, lines=Lines(block[1], batch.cells))
            limits.check_cell_sizes(self.name, batch.cells, rows)
            rows += batch.cells.num_rows
            if batch.cells.num_rows:
                yield batch

    def line_numbers(self) -> Ints:
        """The line on which each row starts."""
        header, numbers = [name.strip() for name in self._outline.header or ()], []
        for offset, block in self._blocks(self._start, PIECE_BYTES):
            line, start = self._text.line_at(offset), 0
            for row, end in self._rows(offset, block):
                cells = [cell.strip() for cell in row[self.span.start : self.span.stop]]
                numbers += [line] * (any(cells) and cells != header)
                line, start = line + len(block[start : end - offset].splitlines()), end - offset
        return np.array(numbers, int)

    def utf8(self) -> bytes:
        """The whole text, without a byte-order mark."""
        return b"".join(self._text.pieces())

    def _blocks(self, start: int, size: int) -> Iterator[tuple[int, bytes]]:
        """The blocks that hold more than blank lines."""
        for offset, block in row_blocks(self._text, self.delimiter, start, size):
            if any(part.translate(None, self._blank) for part in (block[:256], block)):
                yield offset, block

    def _head(self, start: int) -> tuple[list[Row], list[int], bool]:
        """The first non-blank rows, where each starts and the last ends, and if they are all."""
        rows: list[Row] = []
        starts = [start]
        for offset, block in self._blocks(start, PIECE_BYTES // 2):
            for row, end in self._rows(offset, block):
                if filled(row):
                    limits.check_width(self.name, len(row))
                    rows.append(row)
                    starts.append(end)
                if len(rows) == _HEAD_ROWS or (len(rows) > 20 and end > PIECE_BYTES):
                    return rows, starts, False
        if not rows:
            raise self._text.empty()
        return rows, starts, True

    def _rows(self, offset: int, block: bytes) -> Iterator[tuple[Row, int]]:
        """Each row of a block, with the offset of its end. A run of blank rows counts as one."""
        blank_lines = re.compile(rb"[%b]*[\r\n]" % re.escape(self._blank))
        position = 0

        def lines() -> Iterator[str]:
            nonlocal position
            while line := _LINE.match(block, position):
                try:
                    decoded = line[0].decode()
                except UnicodeDecodeError:
                    raise self._text.undecodable(offset + position) from None
                position = line.end()
                yield decoded

        csv.field_size_limit(max(csv.field_size_limit(), len(block)))
        for row in csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=self._spaced):
            if not (row and row[0].strip()) and not filled(row):
                position = run.end() if (run := blank_lines.match(block, position)) else position
            yield row, offset + position

    def _parse_regular(self, block: bytes, is_last: bool) -> Batch | None:
        """Parse a block whose rows all have the usual cells, or return None."""
        if self._spaced:
            return None
        span = self._outline.span
        # An empty line sets a footer apart, but costs as much memory as a full row.
        if is_last and len(span) * (block.count(b"\n") + block.count(b"\r")) > 2 * len(block):
            return None
        names = [str(position) for position in range(self._outline.cells_in_a_row)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(block) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=not is_last,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=not block.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return None
        cells = table.combine_chunks().to_batches()[0]
        padding = cells.select([index for index in range(len(names)) if index not in span])
        if padding.num_columns and len(skipped_rows.blank_rows(padding)) < cells.num_rows:
            return None
        return Batch(pa.record_batch(cells.select(span).columns, schema=self.schema))

    def _parse_ragged(self, offset: int, block: bytes) -> Batch:
        span = self._outline.span
        cells: list[str] = []
        short_rows = []
        for index, (row, end) in enumerate(self._rows(offset, block)):
            if len(row) != len(span) or span.start:
                self._refuse_long_row(row, offset)
            if len(row) < span.stop:
                short_rows.append(index)
                row += [""] * (span.stop - len(row))
            cells += row[span.start : span.stop]
            offset = end
        flat = pa.array(cells, pa.string())
        columns = [flat.take(np.arange(first, len(flat), len(span))) for first in range(len(span))]
        return Batch(pa.record_batch(columns, schema=self.schema), np.array(short_rows, np.int64))

    def _refuse_long_row(self, row: Row, offset: int) -> None:
        """Spare blank cells pass, unless they could be the last column's, pushed aside."""
        outline, span = self._outline, self._outline.span
        pushed = outline.last_column_has_gaps and len(row) > outline.cells_in_a_row
        if filled(row[: span.start] + row[span.stop :]) or (pushed and filled(row)):
            raise LongRowError(
                f"{self.name}, line {self._text.line_at(offset)}: the row has {len(row)} cells, "
                f"but the table has {len(span)} columns. Put quotes around a cell that holds "
                f"{self.delimiter!r}, name every column in the header, or set --delimiter."
            )

    def _without_clutter(self, batch: Batch, is_last: bool) -> Batch:
        cells = batch.cells
        keep = np.ones(cells.num_rows, bool)
        keep[skipped_rows.blank_rows(cells)] = False
        if len(repeats := skipped_rows.header_rows(cells, self._outline.header)):
            keep[repeats] = False
            keep[skipped_rows.header_rows(cells, self._outline.units_row)] = False
            self._warn_once(f"{self.name} repeats its header among the rows; skipped the repeats.")
        if is_last and len(footer := skipped_rows.footer_rows(cells)):
            keep[footer] = False
            first = list(cells.slice(footer[0], 1).to_pylist()[0].values())
            self._warn_once(f"Skipped {_lines(len(footer), first)} below the table in {self.name}.")
        if keep.all():
            return batch
        short = np.isin(np.arange(cells.num_rows), batch.short_rows)
        return Batch(cells.filter(keep), np.flatnonzero(short[keep]))

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._observer.warn(message)


def _describe(
    name: str, outline: TableRegion, rows: list[Row], observer: Observer, announce: bool
) -> None:
    if outline.titles:
        tell = observer.note if outline.header else observer.warn  # it might be a sparse row
        tell(f"Skipped {_lines(outline.titles, rows[0])} above the table in {name}.")
    if outline.units_row:
        observer.warn(f"Took {_lines(1, outline.units_row)} under the header of {name} for units.")
    if len(outline.names) == 1 and announce:
        observer.note(f"{name} has one column. If it should have more, set --delimiter.")
    if outline.header is None and announce:
        observer.note(
            f"{name} has no header, so its columns are column_1 to column_{len(outline.names)} "
            "(--header overrides)."
        )


def _lines(count: int, first: Row) -> str:
    excerpt = " ".join(" ".join(first).split())[:60]
    return f"1 line ({excerpt!r})" if count == 1 else f"{count} lines (from {excerpt!r})"
