"""Writing a table, in the format that its file name asks for."""

import codecs
import gzip
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from carclust.files import replacing
from carclust.streams import STANDARD_STREAM, standard_output
from carclust.tables.formats import PARQUET_EXTENSIONS, TABLE_FORMATS, refuse_other_format
from carclust.tables.table import Lines
from carclust.tables.write.csv import csv_lines

_DELIMITERS = {".tsv": "\t", ".tab": "\t"}


class Output(Protocol):
    """A table being written."""

    def write(self, batch: pa.RecordBatch) -> None:
        """Add rows. The first batch, even an empty one, gives the header."""


@contextmanager
def open_output(path: Path | None, bom: bool = False) -> Iterator[Output]:
    """Write to `path`, which appears only if the block succeeds, or as CSV to standard output."""
    if path is None or str(path) == STANDARD_STREAM:
        with standard_output() as stream:
            yield _DelimitedOutput(stream, ",", bom)
        return
    refuse_other_format(path, TABLE_FORMATS)
    with replacing(path) as draft, _open_draft(draft, path, bom) as output:
        yield output


def write_rows(output: Output, rows: pa.RecordBatch, read: Lines | None) -> None:
    """Add rows that may begin with the cells of `read`, whose text a CSV file can reuse."""
    if isinstance(output, _DelimitedOutput):
        output.write(rows, read)
    else:
        output.write(rows)


def _open_draft(draft: Path, path: Path, bom: bool) -> AbstractContextManager[Output]:
    name = path.name.lower()
    if name.endswith(PARQUET_EXTENSIONS):
        return _parquet_output(draft)
    if name.endswith(".xlsx"):
        from carclust.tables.write.xlsx import xlsx_output

        return xlsx_output(draft, path)
    return _delimited_output(draft, name, bom)


class _DelimitedOutput:
    def __init__(self, stream: Any, delimiter: str, bom: bool) -> None:
        self._stream = stream
        self._delimiter = delimiter
        self._before_header: bytes | None = codecs.BOM_UTF8 if bom else b""

    def write(self, batch: pa.RecordBatch, read: Lines | None = None) -> None:
        if self._before_header is not None:
            names = pa.array(batch.schema.names, pa.string())
            header = csv_lines([names[i : i + 1] for i in range(len(names))], self._delimiter)
            self._stream.write(self._before_header + header.to_pybytes())
            self._before_header = None
        unwritten = memoryview(csv_lines(batch.columns, self._delimiter, read))
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[self._stream.write(unwritten) :]


@contextmanager
def _delimited_output(draft: Path, name: str, bom: bool) -> Iterator[Output]:
    delimiter = _DELIMITERS.get(Path(name.removesuffix(".gz")).suffix, ",")
    with draft.open("wb") as file:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as zipped:
                yield _DelimitedOutput(zipped, delimiter, bom)
        else:
            yield _DelimitedOutput(file, delimiter, bom)


class _ParquetOutput:
    def __init__(self, draft: Path, closing: ExitStack) -> None:
        self._draft = draft
        self._closing = closing
        self._writer: Any = None

    def write(self, batch: pa.RecordBatch) -> None:
        import pyarrow.parquet as pq

        columns = [
            column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for column in batch.columns
        ]
        batch = pa.record_batch(columns, batch.schema.names)
        if self._writer is None:
            self._writer = self._closing.enter_context(pq.ParquetWriter(self._draft, batch.schema))
        self._writer.write_batch(batch.cast(self._writer.schema))


@contextmanager
def _parquet_output(draft: Path) -> Iterator[Output]:
    with ExitStack() as closing:
        yield _ParquetOutput(draft, closing)
