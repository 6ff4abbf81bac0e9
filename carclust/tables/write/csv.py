"""Batches of cells as CSV text. Whole buffers are tested first, so plain columns cost little."""

from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from carclust.tables.cells import as_text
from carclust.tables.table import Lines

_CALL = r"[\pL\d_]\(|^[-+\s]*\("
_REFERENCE = r"[!|]|(^|[^\pL\d.,])\$?[A-Za-z]{1,3}\$?\d+\b"
_SUM = r"[\d)%]\s*[-+*/^&=<>]\s*[-+\d(.$\"]|[^-+eE]\+\s*\S|^[-+\s]*[=@]"
_FORMULA_STARTS = b"=@+-\t\r"
_STARTS_FORMULA = np.isin(np.arange(256), list(_FORMULA_STARTS))
_SHARE_STEPS = 10_000


class _Fields(NamedTuple):
    cells: pa.Array
    has_quotes: bool


def csv_lines(columns: list[pa.Array], delimiter: str, read: Lines | None = None) -> pa.Buffer:
    """One line for each row, with quotes only where a cell needs them.

    If the first columns are those of `read`, its lines are copied wherever that gives the same.
    """
    if not len(columns[0]):
        return pa.py_buffer(b"")
    parts = []
    if read and (copied := _as_read(read, columns, delimiter)) is not None:
        parts, columns = [copied], columns[read.cells.num_columns :]
    fields = [_fields(column, delimiter) for column in columns]
    if len(fields) == 1 and not parts:  # an empty line would not be read as a row
        cells = fields[0].cells
        fields[0] = _Fields(pc.if_else(pc.equal(cells, ""), '""', cells), has_quotes=True)
    for has_quotes, run in groupby(fields, key=lambda column: column.has_quotes):
        texts = [column.cells for column in run]
        if has_quotes:
            parts += [part for text in texts for part in (text, delimiter)]
        else:
            parts.append(_joined(texts, delimiter))
    lines = pc.binary_join_element_wise(*parts, "")
    return _ending_in("\n", lines)


def _as_read(read: Lines, columns: list[pa.Array], delimiter: str) -> pa.Array | None:
    """The input's lines, each ending in a delimiter, if they hold just these cells as written."""
    cells, text = read.cells.columns, read.text
    if not 2 <= len(cells) <= len(columns) or not all(map(pa.Array.equals, cells, columns)):
        return None
    offsets = _line_offsets(cells)
    first_break = len(_contents(cells[0][:1]))
    if offsets[-1] != len(text) or text[first_break] != ord(delimiter):
        return None  # the parser dropped something, such as padding or the CR of CRLF
    if any(_guarded(column, _contents(column).to_pybytes()) is not column for column in cells):
        return None
    copy = pa.allocate_buffer(len(text))
    np.frombuffer(copy, np.uint8)[:] = np.frombuffer(text, np.uint8)
    lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), copy)
    _ending_in(delimiter, lines)
    return lines


def _line_offsets(columns: list[pa.Array]) -> np.ndarray:
    """Where each row would start, with one byte after every cell."""
    offsets = np.arange(len(columns[0]) + 1, dtype=np.int32) * len(columns)
    for column in columns:
        offsets += _offsets(column)
    offsets -= offsets[0]
    return offsets


def _joined(columns: list[pa.Array], delimiter: str) -> pa.Array:
    """Each row's cells, a delimiter after each. Arrow's writer is the fastest way to join them."""
    sink = pa.BufferOutputStream()
    options = WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    write_csv(pa.record_batch(columns, [""] * len(columns)), sink, options)
    offsets = pa.py_buffer(_line_offsets(columns))
    lines = pa.StringArray.from_buffers(len(columns[0]), offsets, sink.getvalue())
    _ending_in(delimiter, lines)
    return lines


def _ending_in(mark: str, lines: pa.Array) -> pa.Buffer:
    """Overwrite the last byte of each line, and return all the bytes."""
    np.frombuffer(lines.buffers()[2], np.uint8)[_offsets(lines)[1:] - 1] = ord(mark)
    return _contents(lines)


def _fields(column: pa.Array, delimiter: str) -> _Fields:
    if pa.types.is_dictionary(column.type):
        levels, has_quotes = _fields(column.dictionary, delimiter)
        return _Fields(as_text(levels.take(column.indices)), has_quotes)
    if (shares := _as_shares(column)) is not None:
        return _Fields(shares, has_quotes=False)
    cells = as_text(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _Fields(cells, has_quotes=False)
    contents = _contents(cells).to_pybytes()
    cells = _guarded(cells, contents)
    if special := [mark for mark in f'{delimiter}"\r\n' if ord(mark) in contents]:
        cells = _quoted(cells, special)
    return _Fields(cells, has_quotes=bool(special))


def _as_shares(column: pa.Array) -> pa.Array | None:
    """Many numbers such as 0.8983 are quicker to look up than to spell one by one."""
    if column.type != pa.float64() or len(column) < _SHARE_STEPS:
        return None
    values = column.fill_null(0).to_numpy()
    steps = np.rint(values.clip(0, 1) * _SHARE_STEPS)
    if (steps / _SHARE_STEPS != values).any() or np.signbit(values).any():
        return None
    blank = column.is_null().to_numpy(zero_copy_only=False)
    return _share_texts().take(np.where(blank, _SHARE_STEPS + 1, steps.astype(np.int32)))


@cache
def _share_texts() -> pa.Array:
    return as_text(pa.array([*(np.arange(_SHARE_STEPS + 1) / _SHARE_STEPS).tolist(), None]))


def _guarded(cells: pa.Array, contents: bytes) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run."""
    if not any(byte in contents for byte in _FORMULA_STARTS):
        return cells
    offsets = _offsets(cells)
    first_bytes = np.frombuffer(cells.buffers()[2], np.uint8).take(offsets[:-1], mode="clip")
    suspect = _STARTS_FORMULA.take(first_bytes)
    if not suspect.any():
        return cells
    suspects = cells.filter(suspect).dictionary_encode()
    texts = pc.utf8_ltrim(suspects.dictionary, "\t\r")
    signed = pc.match_substring_regex(texts, "^[-+=@]")
    runs = pc.and_(signed, pc.match_substring_regex(texts, f"{_CALL}|{_REFERENCE}|{_SUM}"))
    if not runs.true_count:
        return cells
    suspect[suspect] = runs.take(suspects.indices).to_numpy(zero_copy_only=False)
    return pc.if_else(suspect, pc.binary_join_element_wise("'", cells, ""), cells)


def _quoted(cells: pa.Array, special: list[str]) -> pa.Array:
    offsets, contents = _offsets(cells), np.frombuffer(_contents(cells), np.uint8)
    found = np.flatnonzero(np.logical_or.reduce([contents == ord(mark) for mark in special]))
    needs_quotes = np.zeros(len(cells), bool)
    needs_quotes[np.searchsorted(offsets, found + offsets[0], side="right") - 1] = True
    inner = cells.filter(needs_quotes)
    if '"' in special:
        inner = pc.replace_substring(inner, '"', '""')
    quoted = pc.binary_join_element_wise('"', inner, '"', "")
    return pc.replace_with_mask(cells, pa.array(needs_quotes), quoted)


def _offsets(cells: pa.Array) -> np.ndarray:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _contents(cells: pa.Array) -> pa.Buffer:
    """The bytes of all the cells, end to end."""
    if not len(cells) or cells.buffers()[2] is None:
        return pa.py_buffer(b"")
    offsets = _offsets(cells)
    return cells.buffers()[2][offsets[0] : offsets[-1]]
