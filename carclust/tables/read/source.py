"""Opening a table, whatever holds it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import pandas as pd

from carclust.access import Access, no_wider_than
from carclust.errors import InputError, UsageError
from carclust.files import writing
from carclust.observer import Observer
from carclust.scratch import scratch_file
from carclust.settings import Reading
from carclust.streams import STANDARD_STREAM
from carclust.tables.formats import PARQUET_MAGIC
from carclust.tables.headers import header_key
from carclust.tables.listing import Part, has_parts, parts_of
from carclust.tables.read.decoding import Text
from carclust.tables.read.delimited import DelimitedTable
from carclust.tables.read.json_lines import JsonTable, is_json
from carclust.tables.read.packing import ZIP_MAGIC, content_of, is_packed, reading_file
from carclust.tables.read.parquet import ParquetTable
from carclust.tables.read.parts import OpenPart, PartsTable
from carclust.tables.read.typed import FrameTable
from carclust.tables.table import FileTable, Table

Source = str | Path | pd.DataFrame

_WORKBOOK_MAGIC = (ZIP_MAGIC, b"\xd0\xcf\x11\xe0")
_MOST_LAYERS = 3  # of packing, as in cars.xlsx.gz inside a zip


@contextmanager
def open_table(
    source: Source, reading: Reading, observer: Observer, expected: Sequence[str] = ()
) -> Iterator[Table]:
    """Open a file, a folder or pattern of parts, standard input ("-") or a DataFrame.

    A file's bytes tell its format. `expected` holds a fitted model's input columns. They settle
    where the header is, and let the table have no rows.
    """
    if isinstance(source, pd.DataFrame):
        yield FrameTable(source, may_be_empty=bool(expected))
        return
    name = "standard input" if str(source) == STANDARD_STREAM else str(source)
    with reading_file(name):
        several = str(source) != STANDARD_STREAM and has_parts(source)
        parts = parts_of(source) if str(source) != STANDARD_STREAM else []
    if several:
        with open_parts(name, parts, reading, observer, expected) as whole:
            yield whole
        return
    with no_wider_than(access_of(source)), ExitStack() as scratch:
        table = _Opener(reading, observer, expected, bool(expected), scratch).file(source, name)
        # A file named alone takes from its folders only what the model would otherwise miss.
        wanted = set(map(header_key, expected))
        given = {
            k: v for part in parts for k, v in part.partition.items() if header_key(k) in wanted
        }
        yield PartsTable(name, [OpenPart(table, given)], observer, True) if given else table


@contextmanager
def open_parts(
    name: str, parts: Sequence[Part], reading: Reading, observer: Observer, expected: Sequence[str]
) -> Iterator[PartsTable]:
    """Open files as one table, with the columns that their partition folders name."""
    with no_wider_than(Access.of(part.path for part in parts)), ExitStack() as scratch:
        opener, opened = _Opener(reading, observer, expected, True, scratch), []
        for part in parts:
            opened.append(OpenPart(opener.file(part.path, str(part.path)), part.partition))
            opener = replace(opener, expected=expected or opened[0].table.columns)
        yield PartsTable(name, opened, observer, may_be_empty=bool(expected))


def access_of(source: Source | None) -> Access:
    """Who may read a table's files, and so the files that are made from it."""
    if source is None or isinstance(source, pd.DataFrame):
        return Access()
    if str(source) == STANDARD_STREAM:
        return Access.of([0])
    return Access.of(part.path for part in parts_of(source))


@dataclass(frozen=True)
class _Opener:
    reading: Reading
    observer: Observer
    expected: Sequence[str]
    may_be_empty: bool
    scratch: ExitStack

    def file(self, source: str | Path, name: str) -> FileTable:
        """Text is unpacked as it streams. Other formats seek, and so are unpacked first."""
        with reading_file(name):
            content = content_of(self._rereadable(Path(source)), name)
        for _ in range(_MOST_LAYERS):
            start = content.start()
            is_binary = start.startswith((PARQUET_MAGIC, *_WORKBOOK_MAGIC)) or is_packed(start)
            if not (content.packing and is_binary):
                break
            with content.open() as file:
                content = content_of(self._copy(file), name)
        else:
            raise InputError(f"{name} is packed over and over. Unpack it first.")
        if start.startswith(PARQUET_MAGIC):
            return ParquetTable(content.path, name, self.may_be_empty)
        if start.startswith(_WORKBOOK_MAGIC):
            from carclust.tables.read.sheets.table import SheetTable

            return SheetTable(
                content, self.reading, self.observer, self.expected, self.may_be_empty
            )
        text = Text(content, self.reading.encoding, self.observer)
        if is_json(text):
            return JsonTable(text, self.reading.decimal, self.expected, self.may_be_empty)
        return DelimitedTable(text, self.reading, self.observer, self.expected, self.may_be_empty)

    def _rereadable(self, path: Path) -> Path:
        """The path itself, or a copy of a stream that can be read only once."""
        if str(path) == STANDARD_STREAM:
            if sys.stdin is None or sys.stdin.isatty():
                raise UsageError(
                    "Nothing is piped to standard input. Pipe a table in, or name a file."
                )
            return self._copy(sys.stdin.buffer)
        if path.is_file():
            return path
        with path.open("rb") as stream:
            return self._copy(stream)

    def _copy(self, stream: IO[bytes]) -> Path:
        copy = self.scratch.enter_context(scratch_file())
        while True:
            piece = stream.read(1 << 22)  # a failure to read is not one to write
            with writing(copy), copy.open("ab") as file:
                file.write(piece)
            if not piece:
                return copy
