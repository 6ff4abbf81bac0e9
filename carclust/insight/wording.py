"""Values and columns as a reader would write them."""

import math
import re
from datetime import date, timedelta

from carclust.features.plan import Column

_PRICE = re.compile(r"price|msrp|\bcost\b|prix|preis|precio|prezzo|preço|价|價|価格", re.IGNORECASE)
_FAMILIAR = re.compile(  # what shoppers compare, as against what engineers do
    r"power|\bb?hp\b|weight|size|mpg|mileage|consumption|fuel.?(type)?$|energy|body|drive|gearbox"
    r"|transmission|seats|range|battery|capacity|\bram\b|memory|storage|screen|inch|brand|make"
    r"|company|type.?name|categor|class|year|rating|sales|功率|续航|电池|排量|油耗|品牌|级别|销量",
    re.IGNORECASE,
)
_YEAR = re.compile(r"year|année|annee|jahr|año|年", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CURRENCY_SIGNS = frozenset("$€£¥₹₩₽")


def is_price(column: Column) -> bool:
    """Whether the column is a price, which is the first thing that a reader of segments asks."""
    return column.role == "number" and (
        column.unit in _CURRENCY_SIGNS or bool(_PRICE.search(column.name))
    )


def prominence(column: Column) -> float:
    """How much a reader wants to hear of the column: 1 for most, and more if it was weighted."""
    usual = 1.7 if is_price(column) else 1.35 if _FAMILIAR.search(column.name) else 1.0
    return float(usual * min(column.weight, 4) ** 0.3)


def is_year(column: Column, value: float) -> bool:
    """Whether a value of this column is a calendar year."""
    return not column.unit and 1800 <= value <= 2200 and bool(_YEAR.search(column.name))


def show(column: Column, value: float | str | None) -> str:
    """A value with its unit, a date as a date, and nothing for a missing value."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return ""
    if column.date and -719_162 <= value <= 2_932_896:  # the years 1 to 9999
        return (date(1970, 1, 1) + timedelta(days=math.floor(value))).isoformat()
    if is_year(column, value):
        return f"{value:.0f}"
    if column.unit in _CURRENCY_SIGNS:
        return column.unit + show_number(value)
    gap = " " if column.unit[:1].isascii() and column.unit[:1].isalpha() else ""
    return show_number(value) + gap + column.unit


def show_number(value: float) -> str:
    """Four significant digits, or every digit of a whole part, in groups of three."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def percent(share: float) -> str:
    """A whole percentage, which is 0% only for none at all."""
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def shorten(text: str, length: int) -> str:
    """The text on one line, free of terminal codes, and cut to `length` characters."""
    line = " ".join(_CONTROL.sub(" ", text[: 4 * length]).split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
