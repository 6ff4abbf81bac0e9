"""Cutting delimited text into blocks of whole rows, without being misled by quotes."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from carclust.errors import InputError
from carclust.tables.limits import MAX_ROW_BYTES
from carclust.tables.read.decoding import Text

_LOOKAHEAD_BYTES = 1 << 18  # also the least size of a last block, so that a footer is all in it
_FEWEST_TELLING_COLUMNS = 5  # with fewer, a list on two lines can pass for rows
_UNCLOSED = (
    'a cell opens with a quote (") that is not closed, so it would swallow what follows. '
    "Close the quote or remove it."
)


def row_blocks(text: Text, delimiter: str, start: int, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield the text from byte `start` in blocks of about `size` bytes, each with its offset."""
    cutter = _Cutter(delimiter)
    pieces = _from_byte(start, text.pieces())
    pending, offset, wanted = b"", start, size + _LOOKAHEAD_BYTES
    while True:
        pending, ended = _filled(pending, pieces, wanted)
        if not pending:
            return
        if ended and not pending.endswith((b"\n", b"\r")):
            pending += b"\n"
        reached, whole = cutter.end_of_row(pending, len(pending) - 1 if ended else size)
        if whole:
            yield offset, pending[:reached]
            pending, offset, wanted = pending[reached:], offset + reached, size + _LOOKAHEAD_BYTES
        elif ended or len(pending) - reached > MAX_ROW_BYTES:
            raise _endless_row(text, offset + reached, pending[reached : reached + 1] == b'"')
        else:
            wanted = reached + MAX_ROW_BYTES + 1


def refuse_swallowed_rows(
    table: str, cells: pa.RecordBatch, delimiter: str, rows_before: int
) -> None:
    """Refuse a cell made of whole rows, which lay between two stray quotes of one column."""
    if cells.num_columns < _FEWEST_TELLING_COLUMNS:
        return
    for name, column in zip(cells.schema.names, cells.columns, strict=True):
        if b"\n" not in column.buffers()[2].to_pybytes():
            continue
        breaks, delimiters = (pc.count_substring(column, mark) for mark in ("\n", delimiter))
        whole_rows = pc.equal(delimiters, pc.multiply(breaks, cells.num_columns - 1))
        prose = pc.match_substring(column, f"{delimiter} ")
        swallowed = pc.and_not(pc.and_(whole_rows, pc.greater(breaks, 0)), prose)
        if swallowed.true_count:
            row = rows_before + pc.index(swallowed, True).as_py() + 1
            raise InputError(f"{table}, row {row}, column {name!r}: {_UNCLOSED}")


class _Cutter:
    """Follows quoting as the parsers do: a quote is special only where it starts a cell."""

    def __init__(self, delimiter: str) -> None:
        edge = re.escape(delimiter).encode() + rb"\r\n"
        quote = b"|".join(
            [
                rb'(?<=[^%b])"' % edge,  # inside a cell, as in 15.6"
                rb'"[^"]*+(?:""[^"]*+)*+"(?= *+[%b])' % edge,  # around a cell
                rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+(?<![%b])"(?=[^"])' % edge,  # as in "Big" car
            ]
        )
        self._closed = re.compile(rb'[^"]*+(?:(?:%b)[^"]*+)*+' % quote)
        self._rest_of_row = re.compile(rb'(?:[^"\r\n]++|%b)*+(?P<end>\r\n?|\n)?' % quote)

    def end_of_row(self, data: bytes, near: int) -> tuple[int, bool]:
        """The end of the row around byte `near` and True, or where the text sticks and False."""
        first_quote = data.find(b'"', 0, near)
        closed = self._closed.match(data, first_quote, near) if first_quote >= 0 else None
        position = closed.end() if closed else near
        rest = self._rest_of_row.match(data, position)
        assert rest  # it can match nothing
        if rest["end"] or rest.end() < len(data):
            return rest.end(), bool(rest["end"])
        return position, False


def _from_byte(start: int, pieces: Iterator[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece[start:]
        start = max(start - len(piece), 0)


def _filled(pending: bytes, pieces: Iterator[bytes], size: int) -> tuple[bytes, bool]:
    """Extend `pending` to `size` bytes, and say whether the text ended first."""
    parts, length = [pending], len(pending)
    while length < size and (piece := next(pieces, None)) is not None:
        parts.append(piece)
        length += len(piece)
    return b"".join(parts), length < size


def _endless_row(text: Text, offset: int, at_quote: bool) -> InputError:
    place = f"{text.name}, line {text.line_at(offset)}"
    if at_quote:
        return InputError(f"{place}: {_UNCLOSED}")
    return InputError(
        f"{place}: the row is longer than the limit of {MAX_ROW_BYTES:,} bytes. "
        "Check that the file is a table with one row on each line."
    )
