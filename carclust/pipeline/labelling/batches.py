"""Passing a table's rows through a model, batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from carclust.arrays import Bools, Floats, Ints
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Plan
from carclust.insight.drift.screen import Screen
from carclust.insight.drift.wild import WildCounts
from carclust.methods.base import Assignment
from carclust.observer import Observer
from carclust.pipeline.labelling.threads import prefetch
from carclust.pipeline.model import Model
from carclust.settings import Compute, Reading
from carclust.tables.table import Batch, Table


@dataclass(frozen=True)
class Encoded:
    """A batch of rows as features."""

    batch: Batch
    parsed: Parsed  # with its wild cells unreadable
    x: Floats
    placed: Bools
    known: Floats  # the share of each row that its cells give, from 0 to 1
    as_read: Parsed
    wild: dict[str, Bools]  # only columns with cells that are out by a large factor


@dataclass(frozen=True)
class Labelled:
    """A batch of rows with the model's answers. Those for unplaced rows mean nothing."""

    rows: Encoded
    assignment: Assignment
    labels: Ints  # positions in the model's `ids`; -1 for an unplaced row


class RowSource:
    """A table's rows as features, by a plan whose columns it is checked to have."""

    def __init__(
        self,
        plan: Plan,
        encoder: Encoder,
        table: Table,
        reading: Reading,
        screen: Screen | None = None,
    ) -> None:
        self.table = table
        self.reader = RowReader(plan, table.columns, table.name, reading)
        self.screen = screen
        self._plan, self._encoder, self._wild = plan, encoder, WildCounts(plan)

    @classmethod
    def of(cls, model: Model, table: Table, reading: Reading) -> "RowSource":
        """The rows as the model sees them."""
        return cls(model.plan, model.encoder, table, reading, model.reference.screen(model.plan))

    def parse(self, cells: pa.RecordBatch | pa.Table) -> Parsed:
        """Some of the table's rows, as `encoded` parses them."""
        parsed = self.reader.parse(cells)
        return self.screen.apply(parsed) if self.screen else parsed

    def warnings(self) -> list[str]:
        """What the batches so far held that the user should check."""
        return [*self._wild.warnings(), *self.reader.warnings()]

    def encoded(self, threads: int | None) -> Iterator[Encoded]:
        """Every batch, read ahead of the caller. A table with no rows gives one empty batch."""
        return prefetch(map(self._encode, prefetch(self._batches(), threads)), threads)

    def blocks(self) -> Iterator[Floats]:
        """The features of every placed row, for methods that pass over them all."""
        return (rows.x[rows.placed] for rows in self.encoded(None) if rows.placed.any())

    def _batches(self) -> Iterator[Batch]:
        batches = self.table.batches()
        nothing = {name: pa.array([], pa.string()) for name in self.table.columns}
        yield next(batches, None) or Batch(pa.record_batch(nothing))
        yield from batches

    def _encode(self, batch: Batch) -> Encoded:
        parsed = as_read = self.reader.parse(batch.cells)
        wild = self.screen.wild(parsed.values) if self.screen else {}
        if self.screen and wild:
            self._wild.add(parsed.values, wild)
            parsed = self.screen.blanked(parsed, wild)
        placed = placeable(self._plan, parsed.values)
        x, known, unseen = self._encoder.read(parsed.values)
        if unseen:
            parsed, as_read = (replace(p, unseen=p.unseen | unseen) for p in (parsed, as_read))
        return Encoded(batch, parsed, x, placed, known, as_read, wild)


def labelled(
    model: Model, source: RowSource, compute: Compute, observer: Observer
) -> Iterator[Labelled]:
    """Label every row of the source, in order."""
    assign = model.assigner(compute)
    done = 0
    for rows in source.encoded(compute.threads):
        assignment = assign(rows.x).tempered(rows.known)
        done += len(rows.x)
        observer.progress("Labelling", done, None)
        yield Labelled(rows, assignment, np.where(rows.placed, assignment.labels, -1))
    observer.progress("Labelling", done, done)
