"""Values and columns as a reader would write them."""

import math
import re
from datetime import date, timedelta

from carclust.features.parse.numbers.units import known_unit
from carclust.features.plan import Column, Plan

_PRICE = re.compile(
    r"price|\b(ms?rp|rrp|cost|pris|prijs|cena|цена|fiyat|harga|giá)\b|prix|preis|precio|prezzo|preço"
    r"|(?<![评評性])[价價]|価格|가격",
    re.IGNORECASE,
)
_NOT_A_PRICE = re.compile(  # money that a buyer does not pay for the product, or no money at all
    r"\b(revenue|sales|turnover|profit|margin|tax|fee|saving|discount|shipping|rank|index|change"
    r"|ratio|tier|band|level|class|per)s?\b|%",
    re.IGNORECASE,
)
_SIDE_PRICE = re.compile(r"\b(old|was|original|previous|min|max|cost)\b|原价", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[_\s]+|(?<=[^\W\d])\.(?=[^\W\d])|(?<=[a-z]{2})(?=[A-Z])")
_GLUED = re.compile(  # carlength, fueltype
    r"\b(?!band|wave|proto|light|over|geno|pheno)([a-z]{3,})"
    r"(length|width|height|depth|weight|size|type|number|price|ratio|name|location|system|count)\b"
)
_UNIT_IN_HEADER = re.compile(
    r"\s*[(\[（]([^()\[\]（）]*)[)\]）]$|\s*/\s*([^/\s]+)$|\s+(?:in )?(\S+)$"
)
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
    if column.role != "number" or column.date:
        return False
    header, unit = _WORD_BREAK.sub(" ", column.name), known_unit(column.unit.lower())
    money = unit.kind == "money" if unit else False
    named = bool(_PRICE.search(header)) and (money or not unit)
    return (money or named) and not _NOT_A_PRICE.search(f"{header} {column.unit}")


def price_column(plan: Plan) -> Column | None:
    """The price that a buyer would quote: the fullest, then today's, then in a world currency."""
    prices = [c for c in plan.columns if is_price(c) and c.name != plan.volume]
    fullest = min((column.missing for column in prices), default=0)

    def demerit(column: Column) -> tuple[bool, ...]:
        return (
            column.missing > 2 * fullest + 20,
            bool(_SIDE_PRICE.search(_WORD_BREAK.sub(" ", column.name))),
            not column.feature,
            column.unit.upper() not in ("$", "USD", "€", "EUR"),
        )

    return min(prices, key=demerit, default=None)


def display_name(column: Column) -> str:
    """The recipe's name for a column, or its header in plain words: `Max_Power` is `max power`."""
    if column.display:
        return shorten(column.display, 60)
    header = shorten(_WORD_BREAK.sub(" ", column.name), 60)
    if column.unit and (match := _UNIT_IN_HEADER.search(header)) and match.start():
        unit = known_unit(match[match.lastindex or 0].lower())
        if unit and unit == known_unit(column.unit.lower()):
            header = header[: match.start()]
    shouted = header.isupper() and len(header) > 5
    words = [word.lower() if shouted or word.istitle() else word for word in header.split()]
    return _GLUED.sub(r"\1 \2", " ".join(words)) or column.name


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
