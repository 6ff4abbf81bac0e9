"""Several files as one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from carclust.errors import InputError
from carclust.observer import Observer
from carclust.tables import limits
from carclust.tables.cells import as_text, declared_unit, with_unit
from carclust.tables.headers import header_key
from carclust.tables.number_format import formats_of, with_formats
from carclust.tables.spelling import mixed_texts
from carclust.tables.table import Batch, FileTable

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")


class OpenPart(NamedTuple):
    """A file, and the cells that its folders give all of its rows."""

    table: FileTable
    partition: Mapping[str, str | None]


class PartsTable:
    """Columns match by name, and each takes a type that holds the cells of every part."""

    def __init__(
        self, name: str, parts: Sequence[OpenPart], observer: Observer, may_be_empty: bool
    ) -> None:
        self.name = name
        self._parts, self._may_be_empty = parts, may_be_empty
        stored: dict[str, list[pa.Field]] = {}
        for part in parts:
            for field in part.table.schema:
                stored.setdefault(header_key(field.name), []).append(field)
        self._fields = {key: _common_field(name, fields) for key, fields in stored.items()}
        self.from_folders = []
        for column in dict.fromkeys(column for part in parts for column in part.partition):
            if header_key(column) not in self._fields:
                self._fields[header_key(column)] = _partition_field(column, parts)
                self.from_folders.append(column)
        self.columns = [field.name for field in self._fields.values()]
        limits.check_width(name, len(self.columns))
        self._check_columns(observer)

    def batches(self) -> Iterator[Batch]:
        """Every row in order, in batches of bounded size."""
        schema, rows = pa.schema(self._fields.values()), 0
        for table, partition in self._parts:
            positions = {header_key(name): i for i, name in enumerate(table.columns)}
            given = {header_key(name): cell for name, cell in partition.items()}
            for batch in table.batches():
                columns = [
                    batch.cells.column(positions[key])
                    if key in positions
                    else pa.repeat(pa.scalar(given.get(key), pa.string()), len(batch.cells))
                    for key in self._fields
                ]
                cells = [_cast(*pair, table.name) for pair in zip(columns, schema, strict=True)]
                rows += len(batch.cells)
                yield replace(batch, cells=pa.record_batch(cells, schema=schema))
        if not rows and not self._may_be_empty:
            raise InputError(f"{self.name} has no rows. Give a table with columns and rows.")

    def _check_columns(self, observer: Observer) -> None:
        """A column may have been added on the way, but parts that share few are other tables."""
        lacking: dict[str, list[str]] = {}
        for table, partition in self._parts:
            held = set(map(header_key, [*table.columns, *partition]))
            absent = [field.name for key, field in self._fields.items() if key not in held]
            if 3 * len(absent) > len(self.columns):
                raise InputError(
                    f"The files of {self.name} are not one table: {table.name} lacks "
                    f"{len(absent)} of their {len(self.columns)} columns, such as {absent[0]!r}. "
                    "Name one file, or a pattern that matches the parts of one table."
                )
            for column in absent:
                lacking.setdefault(column, []).append(table.name)
        for column, files in lacking.items():
            observer.warn(
                f"{column} is blank in {len(files):,} of the {len(self._parts):,} files of "
                f"{self.name}, such as {files[0]}, which have no such column."
            )


def _common_field(table: str, fields: list[pa.Field]) -> pa.Field:
    name = fields[0].name
    if len(units := set(map(declared_unit, fields)) - {""}) > 1:
        raise InputError(
            f"The files of {table} give {name} different units: {', '.join(sorted(units))}. "
            "Convert them to one."
        )
    schemas = [pa.schema([(name, kind)]) for kind in dict.fromkeys(f.type for f in fields)]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        kind = pa.string()
    kind = pa.string() if kind == pa.null() else kind
    field = with_unit(pa.field(name, kind), "".join(units))
    return with_formats(field, (shown for each in fields for shown in formats_of(each)))


def _partition_field(name: str, parts: Sequence[OpenPart]) -> pa.Field:
    cells = {part.partition.get(name) for part in parts}
    whole = all(cell is None or _WHOLE.fullmatch(cell) for cell in cells)
    return pa.field(name, pa.int64() if whole else pa.string())


def _cast(column: pa.Array, field: pa.Field, part: str) -> pa.Array:
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    if field.type == pa.string():
        fractional = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
        if not fractional:
            return as_text(column)
        numbers = [float(text) if text else None for text in as_text(column).to_pylist()]
        return pa.array(mixed_texts(list(numbers)), pa.string())
    try:
        return column.cast(field.type)
    except pa.ArrowException as error:
        raise InputError(
            f"In {part}, {field.name} is {column.type}, which does not fit the {field.type} of "
            "the other files. Write them all with one type."
        ) from error
