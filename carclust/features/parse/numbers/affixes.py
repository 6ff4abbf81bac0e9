"""What the text around a cell's numerals means: sign, currency, multiplier, unit and notes."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from carclust.features.parse.cells import fold
from carclust.features.parse.numbers.units import (
    MULTIPLIERS,
    NO_UNIT,
    SHORT_MULTIPLIERS,
    Unit,
    known_unit,
    unit_of,
    with_unit_case,
)

RANGE_WORDS = r"-|~|～|〜|\bto\b|\bbis\b|à|至|到|\.\."
ADDITIVE_KINDS = ("mass", "volume", "data", "power", "energy", "charge")  # 2 x 60 cm is a size

_ROUGH_BEFORE = re.compile(
    r"(?:[<>]=?|[~≈≤≥]|approx(?:\.|imately)?|about|around|circa|ca\.|up to|from|over|under"
    r"|less than|more than|starting at|约|大约) ?"
)
_ROUGH_AFTER = re.compile(r"^\+|(?:\+|起|以上|以下|左右|onwards|or more|or less|approx\.?)$")
_NOTE = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]")
_CONDITION = re.compile(r" ?(?:@| at ).*")  # the engine speed in 190 Nm @ 2000 rpm
_MULTIPLIER = re.compile(
    rf"({'|'.join(sorted(MULTIPLIERS | SHORT_MULTIPLIERS, key=len, reverse=True))})"
    r"(?:(?<![a-z])|(?![a-zà-ÿ/\d]))\.? ?(.*)"
)
_FRACTION = re.compile(r"(?:[ -](\d\d?))?[/⁄](2|3|4|8|16|32|64)(?!\d) ?(.*)")
_TIMES_NOTE = re.compile(
    r"[(\[] ?(?:[x×*] ?(\d{1,3})|(\d{1,3}) ?[x×]|(?:pack|set) of (\d{1,3})) ?[)\]]"
)
_TIMES_AFTER = re.compile(r"(.*?\S) ?[x×*] ?(\d{1,3})")  # 8GB x 2
_TIMES_BEFORE = re.compile(r" ?[x×*] ?(\d{1,5}(?:\.\d+|,\d\d?)?) ?(\D.*)")  # 2 x 8GB
_TIMES_ALONE = re.compile(r" [x×](\d{1,2})")  # 24 x4, where 24x4 and 24 x 4 are sizes
_SUM = re.compile(r"((?: ?\+ ?\d{1,3})+)(?![\d.,]) ?(\D*)")
_TWO_UNITS = re.compile(r"(\D+?) ?(\d{1,3}(?:\.\d+)?) ?(\D*)")


class CellTemplate(NamedTuple):
    """A cell without its numerals: `$`, `-`, `k` for `$10-20k`. With none, all is `before`."""

    before: str
    between: str
    after: str
    numerals: int


class Affix(NamedTuple):
    """How to read one numeral: `(numeral * part + plus) * sign * multiplier`, in `unit`."""

    unit: Unit = NO_UNIT
    spelling: str = ""  # of the unit, in lower case unless the case matters
    multiplier: float = 1.0
    sign: int = 1
    part: float = 1.0
    plus: float = 0.0
    rough: bool = False  # a bound or an estimate: <5, 5+, about 5
    times: float = 1.0  # a note that multiplies the value: 24 (x4)
    computed: bool = False  # `part` or `plus` holds a second numeral: 2 x 8GB, 2+2


@lru_cache(maxsize=4096)
def terms_of(shape: CellTemplate) -> tuple[Affix, ...]:
    """A term for a number, two for a range, and none for a shape that is neither."""
    if shape.numerals < 2:
        term = affix_of(shape.before, shape.after) if shape.numerals else None
        return (term,) if term else ()
    after_low, before_high = [*re.split(RANGE_WORDS, shape.between, maxsplit=1), ""][:2]
    low, high = affix_of(shape.before, after_low), affix_of(before_high, shape.after)
    if not low or not high:
        return ()
    if low.unit == NO_UNIT:
        low = low._replace(unit=high.unit, spelling=high.spelling)
    elif high.unit == NO_UNIT or (low.unit.currencies and high.spelling in SHORT_MULTIPLIERS):
        high = affix_of(shape.before, shape.after) or high
    if not after_low.strip():
        low = low._replace(multiplier=high.multiplier)
    return low, high


@lru_cache(maxsize=4096)
def affix_of(before: str, after: str) -> Affix | None:
    """The meaning of the text on each side of a numeral, or None if any of it is not understood."""
    spaced = after[:1].isspace() or "VULGAR" in unicodedata.name(after[:1] or " ", "")
    before = fold(before + "0")[:-1].strip()
    after = with_unit_case(fold("0" + " " * spaced + after)[1:], after)
    term = _plain_affix(before, after) or _computed_affix(before, after)
    if term and (note := _TIMES_NOTE.search(after)):
        return term._replace(times=float(note[note.lastindex or 0]))
    return term


def _computed_affix(before: str, after: str) -> Affix | None:
    """A pack of equal amounts, or a sum of things counted."""
    if (added := _SUM.fullmatch(after)) and (term := _plain_affix(before, added[2])):
        plus = sum(map(float, added[1].split("+")[1:]))
        counted = term == Affix() or not term.unit.known  # 8+128GB is two sizes
        return term._replace(plus=plus, computed=True) if counted else None
    if (times := _TIMES_ALONE.fullmatch(after)) and not before:
        return Affix(part=float(times[1]), computed=True)
    if pack := _TIMES_BEFORE.fullmatch(after):
        size, unit = pack[1].replace(",", "."), pack[2]
    elif pack := _TIMES_AFTER.fullmatch(after):
        size, unit = pack[2], pack[1]
    else:
        return None
    term = _plain_affix(before, unit)
    if not term or term.plus or term.unit.kind.partition(" ")[0] not in ADDITIVE_KINDS:
        return None
    return term._replace(part=term.part * float(size), computed=True)


def _plain_affix(before: str, after: str) -> Affix | None:
    if before == '="' and after.endswith('"'):
        before, after = "", after[:-1]
    before, rough = _without(_ROUGH_BEFORE, before.removeprefix("'"))
    before, after, sign = _without_sign(before, after)
    unnoted, noted = _without_notes(after)
    if unnoted is None:
        return None
    after = unnoted
    term = Affix(sign=sign)
    if fraction := _FRACTION.fullmatch(after):
        share = int(fraction[1] or 1) / int(fraction[2])
        term = term._replace(plus=share) if fraction[1] else term._replace(part=share)
        after = fraction[3]
        if not fraction[1] and not known_unit(after):  # 4/64 may be a date, or two sizes
            return None
    after, rough_after = _without(_ROUGH_AFTER, after.strip())
    after = after.lstrip(".-").strip()
    return _with_unit(term._replace(rough=rough or rough_after), before, after or noted)


def _without(pattern: re.Pattern[str], text: str) -> tuple[str, bool]:
    rest = pattern.sub("", text, count=1).strip()
    return rest, rest != text.strip()


def _without_sign(before: str, after: str) -> tuple[str, str, int]:
    """Take out a minus before a currency, a trailing minus or an accountant's brackets."""
    if "(" in before and ")" in after:
        return before.replace("(", "", 1).strip(), after.replace(")", "", 1), -1
    if before.startswith("-") or before.endswith("-"):
        return before.strip("- "), after, -1
    if after == "-":
        return before, "", -1
    return before.removeprefix("+").strip(), re.sub(r"[,./]--?", "", after, count=1), 1


def _without_notes(after: str) -> tuple[str | None, str]:
    """Take out bracketed notes and conditions. A note may be what names the unit: `5 (kg)`."""
    notes = [note.partition("@")[0].strip() for note in _NOTE.findall(after)]
    noted = next((note for note in notes if known_unit(note) or note in MULTIPLIERS), "")
    after, conditions = _CONDITION.subn("", _NOTE.sub("", after))
    return (None if conditions and not after.strip() and not noted else after), noted


def _with_unit(term: Affix, before: str, after: str) -> Affix | None:
    prefix = known_unit(before) if before else NO_UNIT
    if not prefix or (before and not prefix.currencies and before != "%"):
        return None
    match = None if known_unit(after) and not before else _MULTIPLIER.fullmatch(after)
    if match:
        money = prefix.currencies or (known_unit(match[2]) or NO_UNIT).currencies
        if size := MULTIPLIERS.get(match[1]) or (money and SHORT_MULTIPLIERS[match[1]]):
            term, after = term._replace(multiplier=size), match[2]
    code = known_unit(after)
    if code and code.currencies and code.currencies[0] in prefix.currencies:  # $20 CAD
        before = ""
    spelling = f"{before} {after}".strip()
    if unit := unit_of(spelling):
        return term._replace(unit=unit, spelling=spelling)
    return _in_two_units(term, spelling)


def _in_two_units(term: Affix, text: str) -> Affix | None:
    """`5 ft 11 in` or `1h 30min`, as an amount of the first unit."""
    if not (match := _TWO_UNITS.fullmatch(text)):
        return None
    large, small = known_unit(match[1]), known_unit(match[3])
    if large and large.kind == "time" and match[3] == "m":
        small = known_unit("min")
    if not large or not small or large.kind != small.kind or large.size <= small.size:
        return None
    plus = float(match[2]) * small.size / large.size
    return term._replace(unit=large, spelling=match[1], plus=plus)
