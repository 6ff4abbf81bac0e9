"""Tables whose columns have types: Parquet files and DataFrames."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from carclust.errors import InputError
from carclust.tables import limits
from carclust.tables.headers import distinct_names
from carclust.tables.read.workbook import cell_text
from carclust.tables.table import Batch

PARQUET_MAGIC = b"PAR1"


class ParquetTable:
    """A Parquet file, read a few rows at a time."""

    def __init__(self, path: Path, name: str, may_be_empty: bool) -> None:
        import pyarrow.parquet as pq

        self.name = name
        self._path = path
        with self._reading(), pq.ParquetFile(path) as file:
            stored, rows = file.schema_arrow.names, file.metadata.num_rows
        self._kept = [i for i, name in enumerate(stored) if not name.startswith("__index_level_")]
        _check_shape(self.name, rows, len(self._kept), may_be_empty)
        self.columns = distinct_names([stored[position] for position in self._kept])

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        import pyarrow.parquet as pq

        with (
            self._reading(),
            pq.ParquetFile(self._path, pre_buffer=False, buffer_size=1 << 14) as file,
        ):
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = sum(group.total_byte_size for group in groups) // (
                file.metadata.num_rows + 1
            )
            size = limits.batch_rows(len(self.columns), row_bytes)
            stored = file.iter_batches(size, use_threads=False)
            yield from _batches(self.name, self.columns, (b.select(self._kept) for b in stored))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{self.name} is a Parquet file that is cut short or damaged "
                f"({str(error).strip()}). Copy or write it again."
            ) from error


class FrameTable:
    """A DataFrame. Its index is not a column, and every row counts, even an empty one."""

    name = "the DataFrame"

    def __init__(self, frame: pd.DataFrame, may_be_empty: bool) -> None:
        _check_shape("The DataFrame", *frame.shape, may_be_empty)
        self.columns = distinct_names([_label_text(label) for label in frame.columns])
        self._cells = pa.table([_to_arrow(column) for _, column in frame.items()], self.columns)

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        size = limits.batch_rows(len(self.columns), self._cells.nbytes // (len(self._cells) + 1))
        parts = (self._cells.slice(start, size) for start in range(0, len(self._cells), size))
        whole_parts = (batch for part in parts for batch in part.combine_chunks().to_batches())
        return _batches(self.name, self.columns, whole_parts)


def _batches(table: str, names: list[str], stored: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    rows = 0
    for batch in stored:
        batch.validate(full=True)
        cells = pa.record_batch([_plain(column) for column in batch.columns], names)
        limits.check_cell_sizes(table, cells, rows)
        rows += cells.num_rows
        yield Batch(cells)


def _plain(column: pa.Array) -> pa.Array:
    """Give text one type, however it was stored."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if column.type == pa.float16() else column


def _to_arrow(column: pd.Series) -> pa.Array:
    """Keep a column's type, or write its cells as text where it has no single plain one."""
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    texts = [cell_text(cell).encode(errors="replace") for cell in column]
    return pa.array(texts, pa.string(), mask=column.isna().to_numpy())


def _label_text(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None)


def _check_shape(table: str, rows: int, columns: int, may_be_empty: bool) -> None:
    limits.check_width(table, columns)
    if not columns or not (rows or may_be_empty):
        lacking = "rows" if columns else "columns"
        raise InputError(f"{table} has no {lacking}. Give a table with columns and rows.")
