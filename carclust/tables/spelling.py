"""Typed values as text, for columns that mix them with words."""

import datetime
import json
import re
from collections.abc import Iterable

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DECIMALS = {
    ",": re.compile(r"(?<![\d.,])(?:[\d.]*\d,(?:\d\d?|\d{4,})|0,\d+)(?![\d.,])"),
    ".": re.compile(r"(?<![\d.,])(?:[\d,]*\d\.(?:\d\d?|\d{4,})|0\.\d+)(?![\d.,])"),
}
_LONGEST_QUANTITY = 24


def number_text(value: float, mark: str = ".") -> str:
    """A number that reads in one way only: 3 for 3.0, and 1.9550 since 1.955 may be thousands."""
    if isinstance(value, int) or (value.is_integer() and abs(value) < 1e16):
        return str(int(value))
    text = str(value)
    return (text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text).replace(".", mark)


def cell_text(value: object, mark: str = ".") -> str:
    """A typed cell as a person would write it, with `mark` before any decimals."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return number_text(value, mark)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return f"{number_text(value.total_seconds(), mark)} s"
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def mark_of_text(cells: Iterable[object]) -> str | None:
    """The decimal mark that most of the text cells show. Numbers beside them take the same."""
    texts = {cell for cell in cells if isinstance(cell, str) and len(cell) <= _LONGEST_QUANTITY}
    joined = "\n".join(texts)
    lead = len(_DECIMALS["."].findall(joined)) - len(_DECIMALS[","].findall(joined))
    return None if not lead else "." if lead > 0 else ","


def mixed_texts(cells: list[object], mark: str | None = None) -> list[bytes | None]:
    """A column of values of several types as UTF-8, with None kept."""
    mark = mark or mark_of_text(cells) or "."
    return [None if c is None else cell_text(c, mark).encode(errors="replace") for c in cells]
