"""Columns of cells as Arrow arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.tables.spelling import mixed_texts, number_text

TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT = b"unit"


def with_unit(field: pa.Field, unit: str) -> pa.Field:
    """The field of a column whose file names its unit apart from the cells."""
    return field.with_metadata({_UNIT: unit}) if unit else field


def declared_unit(field: pa.Field) -> str:
    """What a row of units under the header gives this column, without brackets, or ""."""
    return str((field.metadata or {}).get(_UNIT, b"").decode())


def flat(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One plain array, from chunks or a dictionary."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def content(cells: pa.Array) -> bytes:
    """All the bytes of a string array, to ask cheaply whether any cell holds a character."""
    _, offsets, data = cells.buffers()
    if data is None or not len(cells):
        return b""
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return bytes(memoryview(data)[bounds[0] : bounds[-1]])


def as_text(column: pa.Array) -> pa.Array:
    """The cells of any column as strings. Nulls and NaN become empty."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    elif pa.types.is_timestamp(column.type):
        column = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+($|Z|[-+])", r"\1")
    elif pa.types.is_duration(column.type):
        column = _in_seconds(column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        text = _spelled_out(column)
    return text.fill_null("") if text.null_count else text


def _spelled_out(column: pa.Array) -> pa.Array:
    return pa.array(mixed_texts(column.to_pylist(), "."), pa.string())


def _in_seconds(durations: pa.Array) -> pa.Array:
    """`5400 s`, where a cast would give a count with no unit."""
    ticks = TICKS_A_SECOND[durations.type.unit]
    counts = durations.cast(pa.int64()).dictionary_encode()
    texts = [f"{number_text(count / ticks)} s" for count in counts.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(counts.indices)
