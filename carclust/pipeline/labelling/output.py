"""The columns of a file of labels."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats
from carclust.errors import InputError, suggest
from carclust.features.parse.cleaned import cleaned_cells
from carclust.features.parse.headers import Headers
from carclust.pipeline.labelling.batches import Labelled, RowSource
from carclust.pipeline.model import Model
from carclust.settings import Compute, Writing
from carclust.tables.cells import as_text, flat
from carclust.tables.headers import header_key
from carclust.tables.table import Table

if TYPE_CHECKING:
    from carclust.insight.explanations.cells import Explainer

_FAR = "far from every segment"
_UNPLACED = "too little data to place"


class OutputRows:
    """Lays out labelled batches: the input's cells as typed, then the model's answers."""

    def __init__(self, model: Model, source: RowSource, writing: Writing, compute: Compute) -> None:
        self._model, self._source, self._writing = model, source, writing
        self._kept = kept_columns(source.table, writing.keep)
        self._headers, self._compute = Headers(source.table.columns), compute

    def of(self, result: Labelled, far: Bools) -> pa.RecordBatch:
        """One output row for each row of the batch."""
        rows, assignment = result.rows, result.assignment
        unplaced = ~rows.placed
        ids = self._model.ids
        position = pa.array(result.labels.astype(np.int32), mask=unplaced)
        cluster = pa.array(ids, pa.int32()).take(position)
        issues = self._source.reader.issues(rows.batch, rows.parsed)
        numbers = dict(assignment.extras)
        if self._writing.probabilities:
            numbers |= {
                f"probability_{i}": p for i, p in zip(ids, assignment.membership.T, strict=True)
            }
        if self._writing.embedding:
            numbers |= {f"embedding_{i}": z for i, z in enumerate(assignment.embedding.T)}
        confidence = assignment.membership[np.arange(len(cluster)), result.labels]
        added = {
            "cluster": cluster,
            "segment": pa.DictionaryArray.from_arrays(position, self._model.names),
            "confidence": _rounded(confidence, unplaced, 4),
            "issues": _noting(_noting(issues, far, _FAR), unplaced, _UNPLACED),
            **(self._explained(result) if self._writing.explain else {}),
            **{name: _rounded(values, unplaced, 6) for name, values in numbers.items()},
        }
        return _beside(rows.batch.cells.select(self._kept), added)

    def cleaned(self, result: Labelled, laid_out: pa.RecordBatch) -> pa.RecordBatch:
        """The batch that `of` gave, with parsed values for the cells, and the derived columns."""
        plan, cells = self._model.plan, result.rows.batch.cells
        parsed = cleaned_cells(plan, result.rows.parsed, cells)
        columns = {name: cells.column(name) for name in self._kept}
        for column in plan.columns:
            if column.parsed and (header := self._headers.find_input(column.origin)) in self._kept:
                values = parsed.column(column.name)
                columns[column.name if column.source else str(header)] = (
                    _dates(values) if column.date else values
                )
        added = zip(laid_out.schema.names, laid_out.columns, strict=True)
        return _beside(pa.record_batch(columns), dict(list(added)[len(self._kept) :]))

    @cached_property
    def _explainer(self) -> "Explainer":
        from carclust.insight.explanations.cells import Explainer

        model = self._model
        return Explainer(
            model.plan, model.encoder, model.reach.means, model.assigner(self._compute)
        )

    def _explained(self, result: Labelled) -> dict[str, pa.Array]:
        rows = result.rows

        def typed(name: str) -> pa.Array:
            return as_text(flat(rows.batch.cells.column(self._headers.find_input(name))))

        found = self._explainer.explain(rows.x, result.labels.clip(0), rows.parsed, typed)
        position = pa.array(found.runner_up.astype(np.int32), mask=~rows.placed)
        return {
            "runner_up": pa.DictionaryArray.from_arrays(position, self._model.names),
            "why": pc.if_else(pa.array(rows.placed), found.why, ""),
        }


def kept_columns(table: Table, keep: tuple[str, ...]) -> list[str]:
    """The input columns that `--keep` leaves, in the table's order."""
    columns = table.columns
    by_key = {header_key(name): name for name in columns}
    for name in keep:
        if header_key(name) not in by_key:
            raise InputError(
                f"{table.name} has no column {name!r} to keep.{suggest(name, columns)}"
            )
    wanted = {name if name in columns else by_key[header_key(name)] for name in keep}
    return [name for name in columns if name in wanted or not keep]


def _beside(cells: pa.RecordBatch, added: dict[str, pa.Array]) -> pa.RecordBatch:
    names = [*moved_aside(cells.schema.names, list(added)), *added]
    fields = [*cells.schema, *(pa.field(name, column.type) for name, column in added.items())]
    schema = pa.schema(map(pa.Field.with_name, fields, names))  # with a sheet's number formats
    return pa.record_batch([*cells.columns, *added.values()], schema=schema)


def _dates(days: pa.Array) -> pa.Array:
    return pc.round(pc.multiply(days, 86_400)).cast(pa.int64()).cast(pa.timestamp("s"))


def moved_aside(inputs: list[str], added: list[str]) -> list[str]:
    """Rename the input columns that an added one would clash with, to NAME_input."""
    clashing = {header_key(name) for name in added}
    taken, names = {*inputs, *added}, []
    for name in inputs:
        if header_key(name) in clashing:
            name += "_input"
            while name in taken:
                name += "_input"
            taken.add(name)
        names.append(name)
    return names


def _rounded(values: Floats, unplaced: Bools, places: int) -> pa.Array:
    return pa.array(values.astype(np.float64).round(places), mask=unplaced)


def _noting(issues: pa.Array, rows: Bools, note: str) -> pa.Array:
    """Put `note` in front of these rows' issues."""
    if not rows.any():
        return issues
    issues = issues.cast(pa.string())
    noted = [f"{note}; {text}" if text else note for text in issues.filter(rows).to_pylist()]
    return pc.replace_with_mask(issues, pa.array(rows), pa.array(noted, pa.string()))
