"""Batches of cells as CSV text. Whole buffers are tested first, so plain columns cost little."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from carclust.tables.cells import as_text

_CALL = r"[\pL\d_]\(|^[-+\s]*\("
_REFERENCE = r"[!|]|(^|[^\pL\d.,])\$?[A-Za-z]{1,3}\$?\d+\b"
_SUM = r"[\d)%]\s*[-+*/^&=<>]\s*[-+\d(.$\"]|[^-+eE]\+\s*\S|^[-+\s]*[=@]"
_FORMULA_STARTS = b"=@+-\t\r"
_STARTS_FORMULA = np.isin(np.arange(256), list(_FORMULA_STARTS))


class _Fields(NamedTuple):
    cells: pa.Array
    has_quotes: bool


def csv_lines(columns: list[pa.Array], delimiter: str) -> pa.Buffer:
    """One line for each row, with quotes only where a cell needs them."""
    if not len(columns[0]):
        return pa.py_buffer(b"")
    fields = [_fields(column, delimiter) for column in columns]
    if len(fields) == 1:  # an empty line would not be read as a row
        cells = fields[0].cells
        fields[0] = _Fields(pc.if_else(pc.equal(cells, ""), '""', cells), has_quotes=True)
    parts = []
    for has_quotes, run in groupby(fields, key=lambda column: column.has_quotes):
        texts = [column.cells for column in run]
        if has_quotes:
            parts += [part for text in texts for part in (text, delimiter)]
        else:
            parts.append(_joined(texts, delimiter))
    lines = pc.binary_join_element_wise(*parts, "")
    return _ending_in("\n", lines)


def _joined(columns: list[pa.Array], delimiter: str) -> pa.Array:
    """Each row's cells, a delimiter after each. Arrow's writer is the fastest way to join them."""
    sink = pa.BufferOutputStream()
    options = WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    write_csv(pa.record_batch(columns, [""] * len(columns)), sink, options)
    offsets = np.arange(len(columns[0]) + 1, dtype=np.int32) * len(columns)
    for column in columns:
        offsets += _offsets(column)
    offsets -= offsets[0]
    lines = pa.StringArray.from_buffers(len(columns[0]), pa.py_buffer(offsets), sink.getvalue())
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
    cells = as_text(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _Fields(cells, has_quotes=False)
    contents = _contents(cells).to_pybytes()
    if any(byte in contents for byte in _FORMULA_STARTS):
        cells = _guarded(cells)
    if special := [mark for mark in f'{delimiter}"\r\n' if ord(mark) in contents]:
        cells = _quoted(cells, special)
    return _Fields(cells, has_quotes=bool(special))


def _guarded(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run."""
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
