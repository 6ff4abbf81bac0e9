"""What tables with typed columns share, and a DataFrame as one."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from carclust.errors import InputError
from carclust.tables import limits
from carclust.tables.headers import distinct_names
from carclust.tables.spelling import mixed_texts
from carclust.tables.table import Batch


class FrameTable:
    """A DataFrame. Its index is not a column, and every row counts, even an empty one."""

    name = "the DataFrame"

    def __init__(self, frame: pd.DataFrame, may_be_empty: bool) -> None:
        check_shape("The DataFrame", *frame.shape, may_be_empty)
        self.columns = distinct_names([_label_text(label) for label in frame.columns])
        self._cells = pa.table([_to_arrow(column) for _, column in frame.items()], self.columns)

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        size = limits.batch_rows(len(self.columns), self._cells.nbytes // (len(self._cells) + 1))
        parts = (self._cells.slice(start, size) for start in range(0, len(self._cells), size))
        whole_parts = (batch for part in parts for batch in part.combine_chunks().to_batches())
        return typed_batches(self.name, self.columns, (batch.columns for batch in whole_parts))


def typed_batches(
    table: str, names: list[str], stored: Iterable[list[pa.Array]]
) -> Iterator[Batch]:
    """Checked batches, from the columns of each."""
    rows = 0
    for columns in stored:
        for column in columns:
            column.validate(full=True)
        cells = pa.record_batch([plain(column) for column in columns], names)
        limits.check_cell_sizes(table, cells, rows)
        rows += cells.num_rows
        yield Batch(cells)


def plain(column: pa.Array) -> pa.Array:
    """Give text one type, however it was stored."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if column.type == pa.float16() else column


def check_shape(table: str, rows: int, columns: int, may_be_empty: bool) -> None:
    """Refuse a table that is too wide, or has nothing in it."""
    limits.check_width(table, columns)
    if not columns or not (rows or may_be_empty):
        lacking = "columns" if rows or may_be_empty else "rows"
        raise InputError(f"{table} has no {lacking}. Give a table with columns and rows.")


def _to_arrow(column: pd.Series) -> pa.Array:
    """Keep a column's type, or write its cells as text where it has no single plain one."""
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    return pa.array(mixed_texts(list(column)), pa.string(), mask=column.isna().to_numpy())


def _label_text(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part is not None)
