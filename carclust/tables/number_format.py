"""A sheet's numbers as it shows them, such as 51% for 0.51, and the way back."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
import pyarrow as pa

from carclust.tables.spelling import number_text

_FORMATS = b"formats"


class NumberFormat(NamedTuple):
    """How a number is shown, but for rounding and grouping."""

    before: str = ""
    after: str = ""
    percent: bool = False  # shown a hundred times as large
    digits: int = 0  # padded to this many with zeros

    def text(self, value: float, mark: str) -> str:
        """The number as the sheet shows it, at full precision."""
        size = float(f"{100 * abs(value):.15g}") if self.percent else abs(value)
        numeral = number_text(size, mark)
        numeral = numeral.zfill(self.digits) if numeral.isdecimal() else numeral
        return f"{'-' * (value < 0)}{self.before}{numeral}{self.after}"

    def value(self, text: str) -> float | None:
        """The number that this format shows as `text`, if there is one."""
        numeral = text.removeprefix("-").removeprefix(self.before).removesuffix(self.after)
        with suppress(ValueError):
            size = float(numeral.replace(",", "."))
            size = float(f"{size / 100:.15g}") if self.percent else size
            value = -size if text.startswith("-") else size
            if math.isfinite(value) and text in (self.text(value, "."), self.text(value, ",")):
                return value
        return None

    def code(self, value: float) -> str:
        """The format in a spreadsheet's notation."""
        is_whole = round(100 * value if self.percent else value, 9) % 1 == 0
        numeral = "0" * max(self.digits, 1) + ("" if is_whole else ".00####")
        before, after = (
            "".join(sign if sign == "%" and self.percent else f"\\{sign}" for sign in words)
            for words in (self.before, self.after)
        )
        return f"{before}{numeral}{after}"


def with_formats(field: pa.Field, formats: Iterable[NumberFormat]) -> pa.Field:
    """The field of a text column whose cells include numbers shown in these formats."""
    if not (distinct := sorted(set(formats))):
        return field
    return field.with_metadata({**(field.metadata or {}), _FORMATS: msgspec.json.encode(distinct)})


def formats_of(field: pa.Field) -> list[NumberFormat]:
    """What `with_formats` noted."""
    noted = (field.metadata or {}).get(_FORMATS)
    return msgspec.json.decode(noted, type=list[NumberFormat]) if noted else []


def stored_number(text: str, formats: list[NumberFormat]) -> tuple[float, NumberFormat] | None:
    """The number behind a cell's text, with its format."""
    for shown in formats:
        if (value := shown.value(text)) is not None:
            return value, shown
    return None
