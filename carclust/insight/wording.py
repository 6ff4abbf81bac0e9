"""Values and columns as a reader would write them."""

import math
import re
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from carclust.arrays import Floats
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
    r"\b(?!band|wave|proto|light|over|geno|pheno|horse|some|any|every|dis|acc)([a-z]{3,})"
    r"(length|width|height|depth|weight|size|type|number|price|ratio|name|location|system|count|body|brand|power|mpg|rpm)\b"
)
_UNIT_IN_HEADER = re.compile(
    r"\s*[(\[（]([^()\[\]（）]*)[)\]）]$|\s*/\s*([^/\s]+)$|\s+(?:in )?(\S+)$"
)
_PART = re.compile(r"(.+) \((total|count)\)")  # of a cell that holds several numbers
_SIZE = re.compile(
    r"size|weight|length|capacity|power\b|volume$|尺寸|重量|容量|功率", re.IGNORECASE
)
_SIZE_KINDS = ("mass", "length", "area", "volume", "data", "power", "energy", "charge")
_BRAND = re.compile(
    r"(?:.* )?(?:brand|make|maker|manufacturer|company|vendor|marque|marke|hersteller|marca)"
    r"(?: names?)?|品牌|厂商",
    re.IGNORECASE,
)
_POPULARITY = re.compile(
    r"reviews|(?:review|rating)s? count|(?:number of|num|no of) ratings|\b(?:votes|sold|sales|owned"
    r"|rated|popularity)\b|销量|口碑数|评论数",
    re.IGNORECASE,
)
_YEAR = re.compile(
    r"year|\byr\b|vintage|launch|release|année|annee|jahr|año|anno|\bano\b|jaar|год|年|연식",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CURRENCY_SIGNS = frozenset("$€£¥₹₩₽")
_SYMBOLS = {"kw": "kW", "kwh": "kWh", "watt": "W", "watts": "W", "cc": "cc", "kg": "kg"}
_CACHED_HEADERS = 20_000
_SIGN_OF = {"usd": "$", "eur": "€", "gbp": "£", "inr": "₹"}


def is_price(column: Column) -> bool:
    """Whether the column is a price, which is the first thing that a reader of segments asks."""
    return column.role == "number" and not column.date and _says_price(column.name, column.unit)


@lru_cache(maxsize=_CACHED_HEADERS)
def _says_price(name: str, spelling: str) -> bool:
    header, unit = _WORD_BREAK.sub(" ", name), known_unit(spelling.lower())
    money = unit.kind == "money" if unit else False
    named = bool(_PRICE.search(header)) and (money or not unit)
    return (money or named) and not _NOT_A_PRICE.search(f"{header} {spelling}")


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
            not column.unit,
        )

    return min(prices, key=demerit, default=None)


def display_name(column: Column) -> str:
    """The recipe's name for a column, or its header in plain words: `Max_Power` is `max power`."""
    if column.display:
        return shorten(column.display, 60)
    if column.tag and column.source:
        source = Column(name=column.source, role="ignored", reason="")
        return f"{display_name(source)}: {shorten(column.tag, 40)}"
    header = _header_and_unit(column.name, column.unit)[0]
    if column.source and (part := _PART.fullmatch(header)):
        header = f"total {part[1]}" if part[2] == "total" else f"{part[1]} count"
    shouted = header.isupper() and len(header) > 5
    words = [
        word.lower() if word.isalpha() and (shouted or word.istitle()) else word
        for word in header.split()
    ]
    text = _GLUED.sub(r"\1 \2", " ".join(words))
    return text.replace("horse power", "horsepower") or column.name


def unit_in(column: Column) -> str:
    """The unit of a column's values, which may be written only in its header."""
    return column.unit or (_header_and_unit(column.name, "")[1] if column.role == "number" else "")


@lru_cache(maxsize=_CACHED_HEADERS)
def _header_and_unit(name: str, unit: str) -> tuple[str, str]:
    """`Weight (kg)` as `Weight` and `kg`. A bare last word is a unit only if the cells have it."""
    header = shorten(_WORD_BREAK.sub(" ", name), 60)
    if (match := _UNIT_IN_HEADER.search(header)) and match.start():
        spelling = match[match.lastindex or 0]
        found = known_unit(spelling.lower())
        if found and (found == known_unit(unit.lower()) if unit else match.lastindex != 3):
            return header[: match.start()], spelling
    return header, ""


def labelled(name: str, value: str) -> str:
    """A value after its column's name, kept clear of a digit that ends the name."""
    return f"{name}{':' * name[-1:].isdigit()} {value}"


def is_brand(column: Column) -> bool:
    """Whether the header says that the column holds the maker's name."""
    return column.role != "number" and bool(_BRAND.fullmatch(_WORD_BREAK.sub(" ", column.name)))


def is_popularity(column: Column) -> bool:
    """Whether the column counts sales, reviews or the like: how well a product is known."""
    header = _WORD_BREAK.sub(" ", column.name)
    return column.role == "number" and bool(_POPULARITY.search(header)) and not is_price(column)


def prominence(column: Column) -> float:
    """How much a reader wants to hear of the column: most of its price, then of its size."""
    unit = known_unit(unit_in(column).lower())
    is_size = _SIZE.search(column.name) or (unit and unit.kind in _SIZE_KINDS)
    usual = 1.7 if is_price(column) else 1.25 if is_size else 1.0
    return float(usual * min(column.weight, 4) ** 0.5)


def is_year(column: Column, value: float) -> bool:
    """Whether a value of this column is a calendar year, by the header or by all its values."""
    if column.unit not in ("", "年") or column.date or not 1000 <= value <= 2999:
        return False
    low, high = column.span or (0, 0)
    looks_so = 1940 <= low < high <= 2040 and low % 1 == high % 1 == 0
    named = _YEAR.search(_WORD_BREAK.sub(" ", column.name)) and (not high or 1800 <= high <= 2999)
    return bool(named or looks_so) and not is_price(column) and not is_popularity(column)


def is_dated(column: Column) -> bool:
    """Whether the column holds dates or calendar years."""
    if column.role != "number":
        return False
    return column.date or is_year(column, column.span[1] if column.span else 2000)


def years_of(days: Floats) -> Floats:
    """The calendar year of each date."""
    dates = np.floor(np.nan_to_num(days).clip(-1e6, 3e6)).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, dates.astype("datetime64[Y]").astype(int) + 1970)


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
    return _with_unit(show_number(value), unit_in(column))


def show_range(column: Column, low: float | None, high: float | None) -> str:
    """`$45–75k`, `300+ hp` or `up to 1.4 kg`. The ends are included, and are not rounded."""
    ends = list(dict.fromkeys(end for end in (low, high) if end is not None))
    unit, money = unit_in(column), is_price(column)
    if column.date:
        days = " to ".join(show(column, end) for end in ends)
        return f"until {days}" if low is None else f"from {days}" if high is None else days
    if money:
        currency = known_unit((unit or _WORD_BREAK.split(column.name)[-1].strip("()")).lower())
        code = currency.currencies[0] if currency and currency.currencies else ""
        is_sure = currency and len(currency.currencies) == 1
        unit = _SIGN_OF.get(code, unit or code.upper()) if is_sure or not unit else unit
    short = money and min(ends) >= 1000 and max(ends) >= 5000 and unit[:1] not in ("万", "亿", "k")
    texts = [_abbreviated(end) if short else f"{end + 0.0:,.10g}" for end in ends]
    if short and len(texts) == 2 and texts[0][-1] == texts[1][-1] in "kM":
        texts[0] = texts[0][:-1]
    amount = (" to " if ends[0] < 0 else "–").join(texts) + "+" * (high is None)
    amount = _with_unit(amount, unit) if unit or not money else f"priced {amount}"
    return f"up to {amount}" if low is None else amount


def _abbreviated(amount: float) -> str:
    return f"{amount / 1e6:,.10g}M" if amount >= 1e6 else f"{amount / 1e3:.10g}k"


def _with_unit(amount: str, unit: str) -> str:
    unit = _SYMBOLS.get(unit.lower(), unit)
    if unit in _CURRENCY_SIGNS or unit.endswith("$"):
        return unit + amount
    if unit.lower() in ("rs", "rs."):
        return f"{unit} {amount}"
    return amount + (" " if unit[:1].isascii() and unit[:1].isalpha() else "") + unit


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
