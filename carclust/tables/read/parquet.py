"""A Parquet file as a table, with what pandas noted about its columns."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.errors import InputError
from carclust.tables import limits
from carclust.tables.headers import distinct_names
from carclust.tables.read.typed import check_shape, plain, typed_batches
from carclust.tables.table import Batch


class ParquetTable:
    """A Parquet file, read a few rows at a time."""

    def __init__(self, path: Path, name: str, may_be_empty: bool) -> None:
        self.name = name
        self._path = path
        with self._open() as file:
            stored, rows = file.schema_arrow, file.metadata.num_rows
            self._kept = [
                i for i, n in enumerate(stored.names) if not n.startswith("__index_level_")
            ]
            self._index = _named_range(stored, rows)
            names = [*self._index, *(stored.field(position).name for position in self._kept)]
            check_shape(self.name, rows, len(names), may_be_empty)
            self.columns = distinct_names(names)
            nothing = pa.RecordBatch.from_pylist([], stored)
            types = [c.type if c.type == pa.null() else plain(c).type for c in self._cells(nothing)]
        self.schema = pa.schema(zip(self.columns, types, strict=True))

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        with self._open() as file:
            yield from typed_batches(self.name, self.columns, self._stored(file))

    def _stored(self, file: Any) -> Iterator[list[pa.Array]]:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = sum(group.total_byte_size for group in groups) // (file.metadata.num_rows + 1)
        done = 0
        size = limits.batch_rows(len(self.columns), row_bytes)
        for batch in file.iter_batches(size, use_threads=False):
            yield self._cells(batch, done)
            done += batch.num_rows

    def _cells(self, batch: pa.RecordBatch, rows_before: int = 0) -> list[pa.Array]:
        spans = (index[rows_before : rows_before + len(batch)] for index in self._index.values())
        return [
            *(pa.array(np.arange(s.start, s.stop, s.step, dtype=np.int64)) for s in spans),
            *(_unwrapped(batch.column(i), batch.schema.field(i)) for i in self._kept),
        ]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        try:
            # In nanoseconds, the INT96 dates of Spark and Hive wrap around after the year 2262.
            with pq.ParquetFile(
                self._path, pre_buffer=False, buffer_size=1 << 14, coerce_int96_timestamp_unit="us"
            ) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{self.name} is a Parquet file that is cut short or damaged "
                f"({str(error).strip()}). Copy or write it again."
            ) from error


def _named_range(stored: pa.Schema, rows: int) -> dict[str, range]:
    """A named index of evenly spaced numbers, which pandas describes instead of storing."""
    with suppress(KeyError, TypeError, ValueError):
        (index,) = stored.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
        if index["name"] is not None and index["name"] not in stored.names and len(numbers) == rows:
            return {str(index["name"]): numbers}
    return {}


def _unwrapped(column: pa.Array, field: pa.Field) -> pa.Array:
    """What an extension type stands for, such as 2015-01 for the pandas period stored as 540."""
    if isinstance(column.type, pa.BaseExtensionType):
        kind, about = column.type.extension_name, _parameters(column.type)
        column = column.storage
    else:  # a type that nothing has registered is only noted on its field
        noted = field.metadata or {}
        kind = noted.get(b"ARROW:extension:name", b"").decode()
        about = noted.get(b"ARROW:extension:metadata", b"")
    if kind == "pandas.period":
        levels = column.dictionary_encode()
        ordinals, frequency = levels.dictionary.to_numpy(), json.loads(about)["freq"]
        periods = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency)
        return pa.array(map(str, periods), pa.string()).take(levels.indices)
    if kind == "pandas.interval":
        closed = json.loads(about)["closed"]
        ends = column.to_pylist()
        return pa.array([e and str(pd.Interval(**e, closed=closed)) for e in ends], pa.string())
    if kind == "arrow.uuid":
        ids = pa.ExtensionArray.from_storage(pa.uuid(), column).to_pylist()
        return pa.array([value and str(value) for value in ids], pa.string())
    return column.cast(pa.bool_()) if kind == "arrow.bool8" else column


def _parameters(kind: pa.BaseExtensionType) -> bytes:
    return bytes(kind.__arrow_ext_serialize__()) if isinstance(kind, pa.ExtensionType) else b""
