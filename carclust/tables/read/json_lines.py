"""JSON Lines, or a JSON array of objects, as a typed table."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa

from carclust.errors import InputError
from carclust.tables import limits
from carclust.tables.headers import distinct_names
from carclust.tables.read.decoding import Text
from carclust.tables.read.typed import check_shape, typed_batches
from carclust.tables.spelling import mark_of_text, mixed_texts
from carclust.tables.table import Batch

Record = dict[str, Any]

_REMARK = r"(?://|#|```)[^\n]*\n"
_START = re.compile(rf'(?:\s++|{_REMARK})*+(?:(?:\[\s*)?\{{\s*"|\[\s*[\["]|\[\s*\]\s*$)'.encode())
_BETWEEN = re.compile(rf"(?:[\s,\ufeff\x1e]++|{_REMARK})*+")
_TYPES = {
    frozenset(): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}
_EXACT = 2**53
_DECODER = json.JSONDecoder()


def is_json(text: Text) -> bool:
    """Whether the text starts as JSON records do."""
    return bool(_START.match(next(text.pieces())))


class JsonTable:
    """Each key is a column, however late it first appears, and `a.b` is the key b inside a."""

    def __init__(
        self, text: Text, decimal: str | None, expected: Sequence[str], may_be_empty: bool
    ) -> None:
        self.name = text.name
        self._text = text
        kinds: dict[str, set[type]] = {}
        self._marks: dict[str, str | None] = {}
        rows, records = 0, []
        for records in self._records():
            rows += len(records)
            for key in dict.fromkeys(chain.from_iterable(records)):
                values = [record.get(key) for record in records]
                kinds.setdefault(key, set()).update(_kinds(values))
                if len(kinds[key]) > 1 and not self._marks.get(key):
                    self._marks[key] = decimal or mark_of_text(values)
            limits.check_width(self.name, len(kinds))
        if rows == 1 and any(map(_holds_records, records[0].values())):
            raise InputError(
                f"{self.name} is one JSON object with a table inside it. Give the list of rows "
                "alone, or one row on each line."
            )
        kinds = kinds if rows else {name: set() for name in expected}
        nested = {key[:dot] for key in kinds for dot, mark in enumerate(key) if mark == "."}
        self._keys = [key for key in kinds if kinds[key] or key not in nested]
        check_shape(self.name, rows, len(self._keys), may_be_empty)
        self.columns = distinct_names([key.encode(errors="replace").decode() for key in self._keys])
        types = [_TYPES.get(frozenset(kinds[key]), pa.string()) for key in self._keys]
        self.schema = pa.schema(zip(self.columns, types, strict=True))

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        size = limits.batch_rows(len(self.columns), 0)
        parts = (r[i : i + size] for r in self._records() for i in range(0, len(r), size))
        return typed_batches(self.name, self.columns, map(self._cells, parts))

    def _cells(self, records: list[Record]) -> list[pa.Array]:
        columns = []
        for key, kind in zip(self._keys, self.schema.types, strict=True):
            values = [record.get(key) for record in records]
            try:
                columns.append(pa.array(values, kind))
            except (pa.ArrowException, UnicodeError):
                columns.append(pa.array(mixed_texts(values, self._marks.get(key) or "."), kind))
        return columns

    def _records(self) -> Iterator[list[Record]]:
        """The objects of each piece of the text. One that a piece cuts waits for the next."""
        pending, offset, brackets = "", 0, 0
        for piece, ended in self._pieces():
            pending += piece
            records, end = _whole_lines(pending)
            while (end := _past_separators(pending, end)) < len(pending):
                if pending[end] in "[]":
                    brackets, end = brackets + (1 if pending[end] == "[" else -1), end + 1
                    continue
                try:
                    record, after = _DECODER.raw_decode(pending, end)
                except (ValueError, RecursionError):
                    if not ended and len(pending) - end <= limits.MAX_ROW_BYTES:
                        break
                    record = None
                if not isinstance(record, dict):
                    raise self._malformed(offset + len(pending[:end].encode()))
                records.append(record)
                end = after
            offset, pending = offset + len(pending[:end].encode()), pending[end:]
            if records := [_flat(record) for record in records]:
                yield records
        if brackets:
            raise self._malformed(offset)

    def _pieces(self) -> Iterator[tuple[str, bool]]:
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for piece in self._text.pieces():
                yield decoder.decode(piece), False
            yield decoder.decode(b"\n", final=True), True
        except UnicodeError:
            raise self._text.undecodable() from None

    def _malformed(self, offset: int) -> InputError:
        return InputError(
            f"{self.name}, line {self._text.line_at(offset)}: this is not a whole JSON object of "
            f"under {limits.MAX_ROW_BYTES:,} bytes. Check that the file is not cut short, and "
            "that each row is one object."
        )


def _whole_lines(text: str) -> tuple[list[Record], int]:
    """The objects of all the whole lines in one call, if each holds one, and where they end."""
    end = text.rfind("\n") + 1
    with suppress(ValueError, RecursionError):
        records = json.loads("[" + text[:end].strip().replace("\n", ",") + "]")
        if set(map(type, records)) == {dict}:
            return records, end
    return [], 0


def _past_separators(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position


def _flat(record: Record) -> Record:
    if dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value).items()}
        else:
            flat[key] = value
    return flat


def _kinds(values: list[Any]) -> set[type]:
    """The types among the values. A whole number too long for a float is a code, and so text."""
    kinds = set(map(type, values)) - {type(None)}
    if int in kinds and any(type(value) is int and abs(value) > _EXACT for value in values):
        kinds.add(str)
    return kinds


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict | list)
