"""The largest table that carclust reads, and the size of its batches."""

import pyarrow as pa
import pyarrow.compute as pc

from carclust.errors import InputError

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1_000_000
MAX_ROW_BYTES = 16_000_000


def batch_bytes(columns: int) -> int:
    """Bytes of text in a batch. Wide tables get more, to spread the cost of visiting a column."""
    return min(max(200_000 * columns, 2_000_000), 24_000_000)


def batch_rows(columns: int, row_bytes: int) -> int:
    """Rows in a batch of a typed table."""
    return max(min(50_000, 5_000_000 // columns, 50_000_000 // (row_bytes + 1)), 1)


def check_width(table: str, columns: int) -> None:
    """Refuse a table with too many columns."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{table} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Remove columns, or check that each row is on a line of its own."
        )


def check_cell_sizes(table: str, cells: pa.RecordBatch, rows_before: int) -> None:
    """Refuse a batch that holds an oversized cell."""
    for name, column in zip(cells.schema.names, cells.columns, strict=True):
        if column.type == pa.string() and column.get_total_buffer_size() > MAX_CELL_BYTES:
            sizes = pc.binary_length(column)
            if (largest := pc.max(sizes).as_py() or 0) > MAX_CELL_BYTES:
                row = rows_before + pc.index(sizes, largest).as_py() + 1
                raise InputError(
                    f"{table}, row {row}, column {name!r}: the cell holds {largest:,} bytes, and "
                    f"the limit is {MAX_CELL_BYTES:,}. Shorten the cell or remove the column."
                )
