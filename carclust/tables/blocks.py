"""Cutting delimited text into blocks of whole rows, without being misled by quotes."""

import re
from collections.abc import Iterator

from carclust.errors import InputError
from carclust.tables.limits import MAX_ROW_BYTES
from carclust.tables.text import Text

_LOOKAHEAD_BYTES = 1 << 18  # also the least size of a last block, so that a footer is all in it


def row_blocks(text: Text, delimiter: str, start: int, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield the text from byte `start` in blocks of about `size` bytes, each with its offset."""
    cutter = _Cutter(delimiter)
    pieces = text.pieces()
    pending, offset, wanted = b"", 0, size + _LOOKAHEAD_BYTES
    while True:
        pending, ended = _filled(pending, pieces, start + wanted)
        pending, offset, start = pending[start:], offset + start, 0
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


class _Cutter:
    """Follows quoting as the parsers do: a quote is special only where it starts a cell."""

    def __init__(self, delimiter: str) -> None:
        edge = re.escape(delimiter).encode() + rb"\r\n"
        quote = b"|".join(
            [
                rb'(?<=[^%b])"' % edge,  # inside a cell, as in 15.6"
                rb'"[^"]*+(?:""[^"]*+)*+"(?= *+[%b])' % edge,  # around a cell
                rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"(?=[^"])',  # around the start of a one-line cell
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
        return InputError(
            f'{place}: a cell opens with a quote (") that is not closed, so it would swallow the '
            "rows after it. Close the quote or remove it."
        )
    return InputError(
        f"{place}: the row is longer than the limit of {MAX_ROW_BYTES:,} bytes. "
        "Check that the file is a table with one row on each line."
    )
