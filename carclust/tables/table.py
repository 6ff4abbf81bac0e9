"""What the rest of carclust sees of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from carclust.arrays import Ints


class Lines(NamedTuple):
    """Delimited text with no quotes and no short rows, which an output may be able to copy."""

    text: bytes
    cells: pa.RecordBatch  # as parsed from it


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table.

    Cells of a text file are strings exactly as typed. The columns of other sources keep their
    types. A blank cell is "" or null. A field may carry a `cells.declared_unit`.
    """

    cells: pa.RecordBatch
    short_rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # rows that were padded
    lines: Lines | None = None


class Table(Protocol):
    """An open table, which can be read any number of times."""

    @property
    def name(self) -> str:
        """What messages call the table."""

    @property
    def columns(self) -> list[str]:
        """Distinct, non-blank names; `column_1` and so on where the file has none."""

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""


@runtime_checkable
class LinedTable(Protocol):
    """A table whose rows a user finds by the lines of a text file, or the rows of a sheet."""

    def line_numbers(self) -> Ints:
        """The line on which each row starts. It may be slow, and is meant for messages."""


class FileTable(Table, Protocol):
    """A table in one file, whose types are known before its rows are read."""

    @property
    def schema(self) -> pa.Schema:
        """The batches' fields, but that a column which is all null may have the null type."""
