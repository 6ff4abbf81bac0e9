"""The conditions of `--where`: `brand=acme`, `name=Tesla*`, `price>30000`."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.errors import InputError, UsageError
from carclust.features.parse.cells import level_key
from carclust.features.parse.rows import Parsed
from carclust.pipeline.fields import Cells, Field, Fields

_SIGN = re.compile(r"==|!=|>=|<=|[=<>]")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Condition:
    field: Field
    sign: str
    value: str
    met: Callable[[Cells, Parsed], Bools]


def require_sign(text: str) -> None:
    """Refuse a text that can be no condition, whatever the table."""
    if not any(text[: sign.start()].strip() for sign in _SIGN.finditer(text)):
        raise UsageError(
            f"--where is {text!r}; write it as COL=VALUE, or in quotes as 'COL>NUMBER'."
        )


def parse_condition(text: str, fields: Fields) -> Condition:
    """Split at the first sign that follows a column's name, since a header may hold signs too."""
    first, *later = (sign for sign in _SIGN.finditer(text) if text[: sign.start()].strip())
    for sign in (first, *later):
        with suppress(InputError):
            field = fields.named(text[: sign.start()].strip())
            break
    else:
        field = fields.named(text[: first.start()].strip())  # raises, with the nearest name
    kind, value = sign[0].replace("==", "="), text[sign.end() :]
    if kind in _COMPARISONS:
        measure, bound = _scale(field, value, fields)
        return Condition(
            field, kind, value, lambda *rows: _COMPARISONS[kind](measure(*rows), bound)
        )
    return Condition(field, kind, value, lambda c, p: field.equals(c, p, value) != (kind == "!="))


def _scale(
    field: Field, value: str, fields: Fields
) -> tuple[Callable[[Cells, Parsed], Floats], float]:
    """What to compare in each row, and the bound: ranks for ordered levels, or else numbers."""
    levels = field.column.levels if field.column and field.column.ordered else ()
    keys = [level_key(level) for level in levels]
    if level_key(value) in keys:

        def ranks(cells: Cells, parsed: Parsed) -> Floats:
            codes = parsed.values[field.name].cat.codes.to_numpy()
            return np.where((codes >= 0) & (codes < len(keys)), codes, np.nan)

        return ranks, keys.index(level_key(value))
    numbers = fields.numbers(field)
    if numbers is None:
        hint = f"one of {', '.join(levels)}" if levels else "it with = or !="
        raise InputError(f"{field.name} holds no numbers to compare with {value!r}. Use {hint}.")
    bound = numbers.read(value)
    if np.isnan(bound):
        column = numbers.column
        wanted = "a date such as 2024-03-01" if column.date else "a number"
        unit = f" in {column.unit}" if column.unit else ""
        raise InputError(f"--where compares {field.name} with {value!r}. Give {wanted}{unit}.")
    return numbers.of, bound
