"""Opening a table, whatever holds it."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
from msgspec.structs import replace

from carclust.errors import InputError, UsageError
from carclust.files import writing
from carclust.observer import Observer
from carclust.scratch import scratch_file
from carclust.settings import Reading
from carclust.tables.read.decoding import Text, reading_file
from carclust.tables.read.delimited import DelimitedTable
from carclust.tables.read.typed import PARQUET_MAGIC, FrameTable, ParquetTable
from carclust.tables.read.workbook import WORKBOOK_MAGIC, export_sheet
from carclust.tables.table import Table

Source = str | Path | pd.DataFrame

STANDARD_STREAM = "-"


@contextmanager
def open_table(
    source: Source, reading: Reading, observer: Observer, expected: Sequence[str] = ()
) -> Iterator[Table]:
    """Open a file, standard input ("-") or a DataFrame. A file's bytes tell its format.

    `expected` holds a fitted model's input columns. They settle where the header is, and let the
    table have no rows.
    """
    if isinstance(source, pd.DataFrame):
        yield FrameTable(source, may_be_empty=bool(expected))
        return
    name = "standard input" if str(source) == STANDARD_STREAM else str(source)
    with ExitStack() as scratch:
        with reading_file(name):
            path = _rereadable(Path(source), name, scratch)
            with path.open("rb") as file:
                magic = file.read(4)
        if magic == PARQUET_MAGIC:
            yield ParquetTable(path, name, may_be_empty=bool(expected))
            return
        if magic in WORKBOOK_MAGIC:
            workbook, path = path, scratch.enter_context(scratch_file())
            with writing(path):
                export_sheet(workbook, name, reading, path, observer)
            reading = replace(reading, encoding="utf-8", delimiter=",")
        text = Text(path, name, reading.encoding, observer)
        yield DelimitedTable(text, reading, observer, expected)


def _rereadable(path: Path, name: str, scratch: ExitStack) -> Path:
    """The path itself, or a copy of a stream that can be read only once."""
    if str(path) == STANDARD_STREAM:
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        stream = sys.stdin.buffer
    elif path.is_dir():
        raise InputError(f"{name} is a folder. Name a table inside it.")
    elif path.is_file():
        return path
    else:
        stream = scratch.enter_context(path.open("rb"))
    copy = scratch.enter_context(scratch_file())
    with writing(copy), copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy
