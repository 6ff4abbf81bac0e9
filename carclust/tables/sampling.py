"""A bounded, uniform sample of a table's rows, drawn in one pass."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints
from carclust.observer import Observer
from carclust.tables.table import Table

MAX_SAMPLE_CELLS = 60_000_000
MAX_SAMPLE_BYTES = 500_000_000
MAX_LEVELS = 1000
_JUDGED_ROWS = 200
_NUMBER_OR_BLANK = r"^\s*([-+]?[\d.,]+([eE][-+]?\d+)?)?\s*$"


@dataclass(frozen=True)
class Sample:
    """Rows drawn from a table, and what was counted over all of it."""

    cells: pa.Table  # in file order
    rows: int
    levels: dict[str, list[str]]  # sorted; empty when `cells` is the whole table


def sample_table(
    table: Table, limit: int, seed: int, observer: Observer, unseen: Collection[str] = ()
) -> Sample:
    """Draw up to `limit` rows. Which ones depends only on the seed and the table's shape.

    The exception is a sample past MAX_SAMPLE_BYTES, which is halved until it fits. Columns named
    in `unseen` are left out of `levels`.
    """
    reservoir = Reservoir(min(limit, MAX_SAMPLE_CELLS // len(table.columns)), seed)
    levels = _Levels(unseen)
    rows = 0
    for batch in table.batches():
        reservoir.add(batch.cells)
        levels.add(batch.cells, needed=reservoir.overflowed)
        rows += batch.cells.num_rows
        observer.progress("Reading", rows, None)
    observer.progress("Reading", rows, rows)
    if not rows:
        return Sample(pa.table({name: pa.array([], pa.string()) for name in table.columns}), 0, {})
    return Sample(reservoir.cells(), rows, levels.found())


class Reservoir:
    """A uniform sample of up to `limit` rows of a stream, whatever the sizes of its batches.

    Each row gets a random key, and the rows with the smallest are kept.
    """

    def __init__(self, limit: int, seed: int) -> None:
        self.overflowed = False
        self._limit = limit
        self._random = np.random.default_rng(seed)
        self._largest_key = 1.0
        self._batches: list[pa.RecordBatch] = []
        self._keys = np.empty(0)
        self._bytes = 0

    def add(self, cells: pa.RecordBatch) -> None:
        """Offer the rows of a batch."""
        self.offer(len(cells), lambda rows: cells if len(rows) == len(cells) else cells.take(rows))

    def offer(self, count: int, take: Callable[[Ints], pa.RecordBatch]) -> None:
        """Offer `count` rows that cost something to build. `take` builds the chosen ones."""
        keys = self._random.random(count)
        wanted = np.flatnonzero(keys <= self._largest_key)
        if self._batches and not len(wanted):
            self.overflowed |= count > 0
            return
        self._batches.append(take(wanted))
        self._keys = np.concatenate([self._keys, keys[wanted]])
        self._bytes += self._batches[-1].nbytes
        if len(self._keys) > 1.5 * self._limit or self._bytes > MAX_SAMPLE_BYTES:
            self._shrink()
        self.overflowed |= len(self._keys) > self._limit

    def cells(self) -> pa.Table:
        """The sample, in the order offered. At least one batch must have been offered."""
        self._shrink()
        return pa.Table.from_batches(self._batches).combine_chunks()

    def _shrink(self) -> None:
        self._keep_smallest()
        while self._bytes > MAX_SAMPLE_BYTES and self._limit > 1:
            self._limit //= 2
            self._keep_smallest()

    def _keep_smallest(self) -> None:
        if len(self._keys) <= self._limit:
            return
        self.overflowed = True
        self._largest_key = np.partition(self._keys, self._limit - 1)[self._limit - 1]
        wanted = self._keys <= self._largest_key
        ends = np.cumsum([batch.num_rows for batch in self._batches])
        for index, part in enumerate(np.split(wanted, ends[:-1])):
            self._batches[index] = _filtered(self._batches[index], part)
        self._keys = self._keys[wanted]
        self._bytes = sum(batch.nbytes for batch in self._batches)


class _Levels:
    """Collects the distinct cells of text columns, and gives up on a column that has many."""

    def __init__(self, unseen: Collection[str]) -> None:
        self._unseen = set(unseen)
        self._waiting: list[pa.RecordBatch] = []
        self._distinct: dict[str, pa.Array] | None = None

    def add(self, cells: pa.RecordBatch, needed: bool) -> None:
        """Batches wait, at no cost, until the table proves larger than its sample."""
        self._waiting.append(cells)
        if not needed:
            return
        if self._distinct is None:
            self._distinct = dict.fromkeys(self._text_columns(), pa.array([], pa.string()))
        for name, known in list(self._distinct.items()):
            chunks = [known, *(batch.column(name) for batch in self._waiting)]
            self._distinct[name] = pc.unique(pa.chunked_array(chunks))
            if len(self._distinct[name]) > MAX_LEVELS:
                del self._distinct[name]
        self._waiting.clear()

    def found(self) -> dict[str, list[str]]:
        distinct = self._distinct or {}
        return {name: sorted(cells.drop_null().to_pylist()) for name, cells in distinct.items()}

    def _text_columns(self) -> list[str]:
        top = pa.Table.from_batches(self._waiting).slice(0, _JUDGED_ROWS)
        return [
            name
            for name, column in zip(top.column_names, top.columns, strict=True)
            if name not in self._unseen and column.type == pa.string() and not _is_numeric(column)
        ]


def _is_numeric(column: pa.ChunkedArray) -> bool:
    cells = column.filter(pc.not_equal(column, ""))
    return bool(pc.all(pc.match_substring_regex(cells, _NUMBER_OR_BLANK)).as_py())


def _filtered(cells: pa.RecordBatch, wanted: np.ndarray) -> pa.RecordBatch:
    return cells if wanted.all() else cells.take(np.flatnonzero(wanted))
