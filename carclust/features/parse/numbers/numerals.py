"""Runs of digits and separators to floats, a whole array at a time."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats
from carclust.features.plan import Mark
from carclust.tables.cells import content

NUMERAL = r"[+-]?(?:\d+(?:[.,]\d+|[ ']\d{3})*|[.,]\d+)(?:[eE][+-]?\d+)?"
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}

_MARKS = pa.array(["", "NA", "N/A", "n/a", "?", "-", "null", "NULL", "None", "#N/A"])
_WESTERN = r"[1-9]\d{0,2}(?:(?:G\d{3})+|(?: \d{3})+|(?:'\d{3})+)"
_INDIAN = r"[1-9]\d?(?:G\d\d)+G\d{3}"
_VALID = {
    mark: (
        rf"^[+-]?(?:(?:\d+|{whole})(?:D\d+)?|D\d+)(?:[eE][+-]?\d+)?$".replace(
            "G", re.escape(OTHER_MARK[mark])
        ).replace("D", re.escape(mark))
    )
    for mark, whole in zip(OTHER_MARK, (f"{_WESTERN}|{_INDIAN}", _WESTERN), strict=True)
}
_LOOKALIKES = {
    **dict.fromkeys("\u00a0\u202f\u2009\u2007\u3000", " "),
    **dict.fromkeys("−‐‑‒–—－", "-"),
    **dict(zip("．，＋’ʼ٫", ".,+''.", strict=True)),
    **{chr(zero + digit): str(digit) for zero in (0xFF10, 0x660, 0x6F0) for digit in range(10)},
}


def with_ascii_numerals(cells: pa.Array) -> pa.Array:
    """Replace full-width digits, typographic minus signs and narrow spaces by plain ones."""
    raw = content(cells)
    if raw.isascii():
        return cells
    for odd, plain in _LOOKALIKES.items():
        if all(byte in raw for byte in odd.encode()) and odd.encode() in raw:
            cells = pc.replace_substring(cells, odd, plain)
    return cells


def has_digits(cells: pa.Array) -> bool:
    """Whether any string holds one of 0 to 9."""
    raw = content(cells)
    return any(digit in raw for digit in b"0123456789")


def cast(numerals: pa.Array) -> Floats | None:
    """The values if every cell is a plain number or null (NaN), and otherwise None."""
    try:
        if len(numerals) > 1024:
            numerals[:64].cast(pa.float64())  # failing on every cell of a long array is slow
        values: Floats = numerals.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def bare_values(cells: pa.Array) -> Floats | None:
    """The same, with NaN for a blank or one of the usual marks for a missing number too."""
    if cells.type != pa.string():
        return cast(cells)
    if (values := cast(_blanks_as_nulls(cells))) is not None:
        return values
    if cast(_unmarked(cells[:16])) is None:
        return None
    return cast(_unmarked(cells))


def _blanks_as_nulls(cells: pa.Array) -> pa.Array:
    """The same strings under another validity bitmap, which copies no text."""
    _, offsets, data = cells.buffers()
    if cells.null_count or not len(cells):
        return cells
    ends = np.frombuffer(offsets, np.int32, cells.offset + len(cells) + 1)
    if (filled := ends[1:] != ends[:-1]).all():
        return cells
    validity = pa.py_buffer(np.packbits(filled, bitorder="little"))
    return pa.StringArray.from_buffers(len(cells), offsets, data, validity, offset=cells.offset)


def _unmarked(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _MARKS), None, cells)


def values_under(numerals: pa.Array, mark: Mark) -> Floats:
    """The value of each numeral with `mark` as its decimal mark; NaN where it has none."""
    raw = content(numerals)
    separators = [char for char in (OTHER_MARK[mark], " ", "'") if char.encode() in raw]
    values = None if separators else cast(_with_point(numerals, mark))
    if values is not None and not np.isinf(values).any():
        return values.copy()
    valid = pc.match_substring_regex(numerals, _VALID[mark])
    if valid.false_count:
        numerals = pc.if_else(valid, numerals, None)
    for separator in separators:
        numerals = pc.replace_substring(numerals, separator, "")
    read = _with_point(numerals, mark).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isinf(read), np.nan, read)


def values_preferring(numerals: pa.Array, mark: Mark) -> tuple[Floats, Bools]:
    """Values under `mark`, and under the other mark where only that fits; and which those are."""
    values = values_under(numerals, mark)
    failed = np.isnan(values)
    if failed.sum() > numerals.null_count:
        values[failed] = values_under(numerals.filter(failed), OTHER_MARK[mark])
    return values, failed & ~np.isnan(values)


def _with_point(numerals: pa.Array, mark: Mark) -> pa.Array:
    return numerals if mark == "." else pc.replace_substring(numerals, ",", ".")
