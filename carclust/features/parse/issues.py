"""Telling the user what could not be read: for each row, and once for the whole file."""

from collections import Counter
from collections.abc import Container

import numpy as np
import pyarrow as pa

from carclust.arrays import Bools, Ints
from carclust.features.parse.cells import pluralise, quoted
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column

MOST_NAMED = 5  # columns, for one kind of issue in one row
MOST_WARNINGS = 20


class ParseWarnings:
    """Counts and a first example, for each column and kind of trouble."""

    def __init__(self, required: Container[str]) -> None:
        self.required = required  # a column that only feeds another would say it twice
        self._counts: Counter[tuple[str, str]] = Counter()
        self._texts: dict[tuple[str, str], str] = {}

    def unreadable(self, column: Column, cells: pa.Array, rows: Bools) -> None:
        """Count cells that are not numbers, or not in the column's unit."""
        what = "dates" if column.date else f"numbers in {column.unit}" if column.unit else "numbers"
        what = {"size": "sizes", "amount": "amounts in its units"}.get(column.part or "", what)
        example = quoted(cells[int(rows.argmax())].as_py())
        text = f"taken as missing, for not being {what}, such as {example}"
        self._add(column, "unreadable", int(rows.sum()), text)

    def unseen(self, column: Column, example: str, count: int) -> None:
        """Count cells whose level the plan does not know."""
        text = f"with a level that the model has not seen, such as {quoted(example)}"
        self._add(column, "unseen", count, text)

    def extra_unit(self, column: Column, unit: str, count: int) -> None:
        """Count cells with a unit, in a column that was fitted on bare numbers."""
        text = f"in {quoted(unit)}, taken to be the unit of the column's bare numbers too"
        self._add(column, "unit", count, text)

    def other_mark(self, column: Column, example: str, count: int) -> None:
        """Count stray cells that only the other decimal mark can read."""
        text = f"read with the other decimal mark than the column's, such as {quoted(example)}"
        self._add(column, "mark", count, text)

    def _add(self, column: Column, kind: str, count: int, text: str) -> None:
        if column.name in self.required:
            key = (column.origin if column.bins or column.part else column.name, kind)
            self._counts[key] += count
            self._texts.setdefault(key, text)

    def warnings(self) -> list[str]:
        """One line for each, the largest counts first."""
        lines = [
            f"{name}: {pluralise(count, 'cell')} {self._texts[name, kind]}."
            for (name, kind), count in self._counts.most_common()
        ]
        if len(lines) > MOST_WARNINGS:
            lines[MOST_WARNINGS:] = [
                f"There are {len(lines) - MOST_WARNINGS:,} more such warnings."
            ]
        return lines


def row_issues(columns: dict[str, Column], parsed: Parsed, short_rows: Ints) -> pa.Array:
    """Text such as `imputed: price; unseen: brand`, built once for each distinct mix of issues."""
    rows = len(parsed.values)
    flags = _flags(columns, parsed)
    if len(short_rows):
        flags["short row", ""] = np.isin(np.arange(rows), short_rows)
    if not flags:
        return pa.repeat("", rows)
    table = np.array(list(flags.values()))  # [issues, rows]
    flagged = np.flatnonzero(table.any(axis=0))
    packed = np.ascontiguousarray(np.packbits(table[:, flagged], axis=0).T)
    mixes = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(packed.shape[1]), len(packed), [None, pa.py_buffer(packed)]
    ).dictionary_encode()
    issues = list(flags)
    texts = [
        _described([issues[i] for i in np.flatnonzero(np.unpackbits(np.frombuffer(mix, np.uint8)))])
        for mix in mixes.dictionary.to_pylist()
    ]
    codes = np.zeros(rows, np.int32)
    codes[flagged] = mixes.indices.to_numpy() + 1
    return pa.array(["", *texts], pa.string()).take(codes)


def _flags(columns: dict[str, Column], parsed: Parsed) -> dict[tuple[str, str], Bools]:
    """The rows with each kind of issue, by the column that the user would correct."""
    blank = {
        name: rows & ~parsed.unreadable[name] if name in parsed.unreadable else rows
        for name, rows in parsed.missing.items()
    }
    kinds = {"unreadable": parsed.unreadable, "imputed": blank, "unseen": parsed.unseen}
    return {
        (kind, name if kind == "unseen" else columns[name].origin): rows
        for kind, by_column in kinds.items()
        for name, rows in by_column.items()
        if name in columns
    }


def _described(issues: list[tuple[str, str]]) -> str:
    by_kind: dict[str, list[str]] = {}
    for kind, name in issues:
        by_kind.setdefault(kind, []).append(name)
    parts = []
    for kind, names in by_kind.items():
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        parts.append(f"{kind}: {', '.join(names[:MOST_NAMED])}{more}" if any(names) else kind)
    return "; ".join(parts)
