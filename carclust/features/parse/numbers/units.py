"""Units, currencies and multipliers: how they are spelt, and which convert to which."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

# For each kind, the size of each unit and its spellings, in lower case and without spaces.
_SIZES: dict[str, dict[float, str]] = {
    "mass": {
        1e-6: "mg milligram", 1e-3: "g gr gm gram gramme 克 г", 0.5: "斤",
        1: "kg kilo kilogram kilogramme 千克 公斤 кг", 1e3: "tonne ton metricton 吨 т",
        1e-9: "μg mcg microgram", 907.18474: "shortton uston", 1016.0469088: "longton",
        0.028349523125: "oz ounce", 0.45359237: "lb pound 磅",
    },
    "length": {
        1e-6: "μm um micron", 1e-3: "mm millimeter millimetre 毫米 мм",
        1e-2: "cm centimeter centimetre 厘米 см", 1: "m meter metre mtr 米 м",
        1e3: "km kilometer kilometre 公里 千米 км",
        0.0254: "in inch inches \" '' ” ′′ 英寸 zoll pouce", 0.3048: "ft foot feet ' ′",
        0.9144: "yd yard", 1609.344: "mi mile", 1e-9: "nanometer nanometre 纳米",
    },
    "area": {
        1e-4: "cm2 sqcm", 1: "m2 sqm qm sqmeter sqmetre squaremeter squaremetre 平方米 平米 м2",
        0.09290304: "ft2 sqft sf sqfeet squarefeet squarefoot", 1e4: "ha hectare", 1e6: "km2 sqkm",
        0.83612736: "yd2 sqyd sqyard sqyrd squareyard", 4046.8564224: "acre ac",
    },
    "volume": {
        1e-3: "ml cc cm3 ccm milliliter millilitre 毫升 мл", 1e-2: "cl", 0.1: "dl",
        1: "l lt ltr liter litre 升 л", 100: "hl", 1e3: "m3", 0.0295735295625: "floz",
        0.946352946: "qt quart", 3.785411784: "gal gallon", 28.316846592: "cuft ft3 cubicfeet",
        0.016387064: "cuin in3",
    },
    "data": {
        1e-6: "kb", 1e-3: "mb mo megabyte", 1: "gb go gigabyte гб", 1e3: "tb to terabyte тб",
        2**20 / 1e9: "mib", 2**30 / 1e9: "gib", 2**40 / 1e9: "tib",
    },
    "data rate": {
        1e-3: "kbps kbit/s", 1: "mbps mbit/s", 1e3: "gbps gbit/s", 1e6: "tbps tbit/s",
        8e-3: "kbyte/s kb/s kb/sec", 8: "mbyte/s mb/s mb/sec", 8e3: "gbyte/s gb/s gb/sec",
        8e6: "tbyte/s tb/s tb/sec",
    },
    "power": {
        1: "w watt 瓦 вт", 1e3: "kw kilowatt 千瓦 квт", 745.69987: "hp bhp horsepower",
        735.49875: "ps cv ch pk 马力 匹 лс", 1e-3: "milliwatt", 1e6: "mw megawatt 兆瓦",
        1e9: "gw gigawatt",
    },
    "energy": {
        1e-3: "milliwatthour", 1: "wh whr", 1e3: "kwh 千瓦时", 1e6: "mwh megawatthour", 1e9: "gwh",
        1 / 3600: "joule", 1 / 3.6: "kj", 1e3 / 3.6: "mj", 4.184 / 3.6: "kcal",
    },
    "resistance": {1: "ω ohm", 1e3: "kω kohm", 1e6: "mω megohm"},
    "charge": {1e-3: "mah 毫安时", 1: "ah"},
    "voltage": {1e-3: "mv", 1: "v volt", 1e3: "kv"},
    "current": {1e-3: "ma", 1: "amp ampere"},
    "frequency": {1: "hz", 1e3: "khz", 1e6: "mhz", 1e9: "ghz"},
    "rotation": {1: "rpm r/min tr/min u/min"},
    "time": {
        1e-3: "ms", 1: "s sec second 秒", 60: "min minute 分钟", 3600: "h hr hour std 小时",
        86400: "day 天", 604800: "wk week 周", 2629800: "mth month 个月",
        31557600: "yr year 年 y",
    },
    "speed": {1: "km/h kmh kph kmph km/hr 公里/小时", 1.609344: "mph", 3.6: "m/s", 1.852: "knot"},
    "torque": {1: "nm n-m n·m 牛米", 9.80665: "kgm kg-m kgfm", 1.3558179: "lb-ft lbft ft-lb ftlb"},
    "pressure": {1e-5: "pa", 1e-2: "kpa", 1: "bar", 10: "mpa", 0.0689475729: "psi"},
    "economy": {1: "kmpl km/l"},
    "miles a gallon": {1: "mpg"},  # the gallon differs between countries
    "consumption": {1: "l/100km l/100 升/百公里"},
    "emission": {1: "g/km gco2/km"},
    "pixels": {1: "mp megapixel mpx"},
    "loudness": {1: "db dba"},
    "share": {1: "% percent pct %vol %abv %alc", 0.1: "‰"},
    "temperature": {1: "°c celsius", 5 / 9: "°f fahrenheit"},
}  # fmt: skip

_CODES = (
    "usd eur gbp jpy cny inr pkr aed aud cad chf sek nok dkk pln czk huf rub krw brl mxn zar try "
    "sgd hkd nzd twd thb idr myr php vnd sar qar egp ngn kes bdt lkr npr ils uah ron ars clp cop"
)
# A sign may stand for several currencies; the first is the one that it usually means.
_SIGNS = {
    "$ dollar": "usd cad aud nzd sgd hkd twd mxn ars clp cop", "us$ $us 美元": "usd",
    "c$ ca$ can$": "cad", "a$ au$": "aud", "nz$": "nzd", "s$": "sgd", "hk$": "hkd", "nt$": "twd",
    "r$": "brl", "€ euro 欧元": "eur", "£": "gbp", "¥": "cny jpy", "元 rmb yuan cn¥": "cny",
    "円 yen jp¥": "jpy", "₹": "inr", "rs rupee": "inr pkr lkr npr", "₩ 원": "krw",
    "₽ руб": "rub", "zł": "pln", "kč": "czk", "kr": "sek nok dkk", "₺ tl": "try", "฿": "thb",
    "₫": "vnd", "₱": "php", "₪": "ils", "₴": "uah", "₦": "ngn", "rp": "idr", "rm": "myr",
    "fr sfr": "chf",
}  # fmt: skip

MULTIPLIERS = {
    spelling: size
    for size, spellings in {
        1e3: "k thousand tsd 千", 1e4: "万 萬", 1e5: "lakh lakhs lac lacs",
        1e6: "million millions mn mio mln 百万", 1e7: "crore crores cr 千万", 1e8: "亿 億",
        1e9: "billion billions bn mrd",
    }.items()
    for spelling in spellings.split()
}  # fmt: skip
# Multipliers beside money, and otherwise more likely metres, litres or a name.
SHORT_MULTIPLIERS = {"m": 1e6, "b": 1e9, "l": 1e5}


@dataclass(frozen=True)
class Unit:
    """Units of one kind convert: a value in the kind's base is `(value - zero) * size`."""

    kind: str
    size: float = 1.0
    zero: float = 0.0
    known: bool = True
    currencies: tuple[str, ...] = ()


NO_UNIT = Unit("")
_UNITS = {
    spelling: Unit(kind, size, 32.0 if kind == "temperature" and size != 1 else 0.0)
    for kind, sizes in _SIZES.items()
    for size, spellings in sizes.items()
    for spelling in spellings.split()
} | {
    spelling: Unit("money", currencies=tuple(codes.split()))
    for spellings, codes in ({code: code for code in _CODES.split()} | _SIGNS).items()
    for spelling in spellings.split()
}
# Spellings whose letter case matters. In any other case they have the meaning listed above.
_BY_CASE = {
    "mW": Unit("power", 1e-3), "MW": _UNITS["mw"], "mWh": Unit("energy", 1e-3),
    "MWh": _UNITS["mwh"], "mHz": Unit("frequency", 1e-3), "MHz": _UNITS["mhz"],
    "mV": _UNITS["mv"], "MV": Unit("voltage", 1e6), "mJ": Unit("energy", 1e-3 / 3600),
    "MJ": _UNITS["mj"], "mPa": Unit("pressure", 1e-8), "MPa": _UNITS["mpa"],
    "mΩ": Unit("resistance", 1e-3), "MΩ": _UNITS["mω"], "Nm": _UNITS["nm"],
} | {
    f"{prefix}{letter}{per}": _UNITS[f"{prefix.lower()}{word}/s"]
    for prefix in "kKMGT"
    for letter, word in (("b", "bit"), ("B", "byte"))
    for per in ("/sec", "/s", "ps")
}  # fmt: skip
_CASED = re.compile(rf"(?<![^\W\d])(?:{'|'.join(_BY_CASE)})(?![^\W\d])")
_UNITS = _BY_CASE | _UNITS
# What else a spelling may mean, in a column whose other cells are of that kind.
OTHER_MEANINGS = {
    "nm": ("nanometre",), "mo": ("month",), "mos": ("month",), "m": ("min", "month"),
    "d": ("day",), "w": ("week",), "t": ("tonne", "short ton", "TB"),
    "mt": ("tonne",), "ton": ("short ton",), "tons": ("short ton",), "oz": ("fl oz",),
    "g": ("GB",), "a": ("amp",), "c": ("°C",), "f": ("°F",), "j": ("joule",), "mw": ("mW",),
    "mwh": ("mWh",), "kb/s": ("kbit/s",), "mb/s": ("Mb/s",), "gb/s": ("Gb/s",),
}  # fmt: skip
# A column fitted on nothing but one of these leaves it to later cells to say what it means.
UNSETTLED = frozenset(("nm", "mo", "mos", "d", "t", "mt", "a", "c", "f", "j"))
_WORDS = re.compile(r"(?:/ ?)?[^\W\d_]+(?:[ /.·-]{1,2}[^\W\d_]+){0,3}\.?|[°★*]")
_SCALE = re.compile(r"(?:/ ?|out of |sur |von )(5|10|20|100)(?: stars?)?|: ?1|/ ?100 ?(?:km|g|ml)")


def with_unit_case(folded: str, typed: str) -> str:
    """Text in lower case, with the capitals put back that tell `Mb/s` from `MB/s`."""
    for spelling in _CASED.findall(unicodedata.normalize("NFKC", typed)):
        folded = folded.replace(spelling.casefold(), spelling.replace("kb/", "Kb/"), 1)
    return folded


@lru_cache(maxsize=4096)
def meaning_beside(spelling: str, usual: str) -> Unit | None:
    """The unit that a spelling means in a column of the `usual` one, if it converts to that.

    Of several, the one of the same system and nearest in size: a ton is 1000 kg, or 2000 lb.
    """
    wanted = unit_of(usual)
    if not wanted or spelling == usual.casefold():
        return wanted
    others = OTHER_MEANINGS.get(spelling, ())
    if spelling == "oz" and usual.endswith("oz"):  # such a column says which ounces are fluid
        others = ()
    meanings = [unit_of(spelling), *(unit_of(with_unit_case(o.lower(), o)) for o in others)]

    def strangeness(unit: Unit) -> tuple[bool, bool, float]:
        digits = abs(math.log10(unit.size / wanted.size))
        return not _is_whole(digits), not _is_whole(10**digits), digits

    fitting = [unit for unit in meanings if unit and converts(unit, wanted)]
    return min(fitting, key=strangeness, default=None)


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) < 1e-6


def known_unit(text: str) -> Unit | None:
    """The unit that all of `text` spells. It is in lower case, or from `with_unit_case`."""
    key = text.replace(" ", "").replace(".", "").replace("^", "")
    return _UNITS.get(key) or (_UNITS.get(key.removesuffix("s")) if len(key) > 2 else None)


@lru_cache(maxsize=4096)
def unit_of(text: str) -> Unit | None:
    """A known unit, perhaps with a qualifier (`GB SSD`, `€/month`), or a few words (`seats`).

    A qualifier is part of the kind, so a price a month never converts to a price a year.
    """
    if not text:
        return NO_UNIT
    if unit := known_unit(text):
        return unit
    for gap in reversed(list(re.finditer("[ /]", text))):
        rest = text[gap.start() :].strip().replace("per ", "/")
        if (unit := known_unit(text[: gap.start()])) and (words := _words(rest)):
            return Unit(f"{unit.kind} {words}", unit.size, unit.zero, True, unit.currencies)
    return Unit(f"count of {words}", known=False) if (words := _words(text)) else None


def _words(text: str) -> str | None:
    if scale := _SCALE.fullmatch(text):
        return f"/{scale[1]}" if scale[1] else text.replace(" ", "")
    if text.startswith("/") and (per := known_unit(text[1:])):
        return f"/{per.size} {per.kind}"
    if len(text) > 24 or not _WORDS.fullmatch(text):
        return None
    return re.sub(r"(?<=\w\w)s\b|[ .]", "", text)


def converts(source: Unit, target: Unit) -> bool:
    """Whether a value in `source` can be given in `target`. Two currencies never can."""
    return source.kind == target.kind and (
        not source.currencies or target.currencies[0] in source.currencies
    )
