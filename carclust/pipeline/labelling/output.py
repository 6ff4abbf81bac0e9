"""The columns of a file of labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats
from carclust.errors import InputError, suggest
from carclust.pipeline.labelling.batches import Labelled, RowSource
from carclust.pipeline.model import Model
from carclust.settings import Writing
from carclust.tables.headers import header_key
from carclust.tables.table import Table

_FAR = "far from every segment"
_UNPLACED = "too little data to place"


class OutputRows:
    """Lays out labelled batches: the input's cells as typed, then the model's answers."""

    def __init__(self, model: Model, source: RowSource, writing: Writing) -> None:
        self._model, self._source, self._writing = model, source, writing
        self._kept = kept_columns(source.table, writing.keep)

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
            **{name: _rounded(values, unplaced, 6) for name, values in numbers.items()},
        }
        cells = rows.batch.cells.select(self._kept)
        names = [*_moved_aside(cells.schema.names, list(added)), *added]
        return pa.record_batch([*cells.columns, *added.values()], names)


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


def _moved_aside(inputs: list[str], added: list[str]) -> list[str]:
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
