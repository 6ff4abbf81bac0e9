"""Finding each number with a unit in cells such as `450 Watt & 38 Amps` and `50MP + 12MP`."""

import re
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints
from carclust.features.parse.cells import distinct, tidy
from carclust.features.parse.numbers.affixes import RANGE_WORDS, affix_of
from carclust.features.parse.numbers.units import NO_UNIT, Unit, known_unit

_LONGEST = 300  # characters

_NUMERAL = r"\d+(?:[.,]\d+| \d{3}(?!\d))*"
_DIGITS = r"\d+(?:[.,]\d+)*"
_HEAD = re.compile(
    rf"(?<![A-Za-z\d.])(?P<pack>\d{{1,3}} ?[x×*] ?)?(?:(?<![^ (])-(?=\d+ ?°))?{_NUMERAL}"
    rf"(?: ?(?:{RANGE_WORDS}) ?{_NUMERAL})?"
)
_LETTERS = r"[^\s\d,;&+|()\[\]@=/~:，、-]+"
_WORD = rf"{_LETTERS}(?:[/-]{_LETTERS})?"
# Longest first: L/100km, m2, fl oz, and then any one word.
_UNITS = [
    re.compile(rf" ?{form}") for form in (rf"{_WORD}(?:/100 ?km|[23](?!\d))", f"{_WORD} {_WORD}")
]
_ONE_WORD = re.compile(rf" ?{_WORD}")
_TIMES = re.compile(r" ?\( ?[x×] ?\d{1,3} ?\)| ?[x×] ?\d{1,3}(?![\w.,])")
_QUALIFIER = re.compile(r"(?: (?!(?:and|or|with|plus)\b)[^\W\d_]{2,}\b){1,2}")
_NOTE = re.compile(r"[(\[](?! ?[x×] ?\d)([^()\[\]]*)[)\]]")
_LIST_GAP = re.compile(r" ?[+/,&;] ?")
_RANGE_GAP = re.compile(rf" ?(?:{RANGE_WORDS}) ?")


class Amount(NamedTuple):
    """One number or range, with its unit."""

    numerals: str
    spelling: str  # the unit as typed
    unit: Unit
    qualifier: str = ""  # the SSD of 128GB SSD
    times: str = ""  # a multiplier that follows

    @property
    def text(self) -> str:
        """The amount as a cell of its own."""
        return f"{self.numerals} {self.spelling}{self.times}".strip()


class Amounts(NamedTuple):
    """Every amount of an array of cells, in order."""

    owners: Ints  # the cell that each is in
    numerals: pa.Array
    codes: Ints  # its place in `forms`
    forms: list[Amount]  # with no numerals


def amounts_among(cells: pa.Array) -> Amounts:
    """`amounts_in` for many cells. Those that differ only in their numerals are scanned as one."""
    template_codes, templates = distinct(pc.replace_substring_regex(cells, _DIGITS, "0"))
    by_template = [_forms_of(template) for template in templates.to_pylist()]
    lengths = np.array([len(found) for found in by_template], int)
    regular = lengths[template_codes] > 0
    spaced = pc.replace_substring_regex(cells.filter(regular), rf"\D*({_DIGITS})\D*", r"\1 ")
    lists = pc.split_pattern(pc.ascii_rtrim(spaced, " "), " ")
    parents = np.asarray(pc.list_parent_indices(lists))
    owners = np.flatnonzero(regular)[parents]
    place = np.arange(len(parents)) - np.asarray(lists.offsets)[parents]
    codes = (np.cumsum(lengths) - lengths)[template_codes[owners]] + place
    forms = [form for found in by_template for form in found]

    others = zip(np.flatnonzero(~regular), cells.filter(~regular).to_pylist(), strict=True)
    singly = [(owner, amount) for owner, cell in others for amount in amounts_in(cell)]
    owners = np.concatenate([owners, np.array([owner for owner, _ in singly], int)])
    codes = np.concatenate([codes, len(forms) + np.arange(len(singly))])
    numerals = pa.array([amount.numerals for _, amount in singly], pa.string())
    order = np.argsort(owners, kind="stable")
    return Amounts(
        owners[order],
        pa.concat_arrays([lists.flatten(), numerals]).take(order),
        codes[order],
        forms + [amount._replace(numerals="") for _, amount in singly],
    )


def _forms_of(template: str) -> list[Amount]:
    """The amounts of a cell with 0 for each numeral, if each numeral is one; and otherwise none."""
    stand_ins = count(101)
    found = amounts_in(re.sub("0", lambda _: str(next(stand_ins)), template))
    if [amount.numerals for amount in found] != list(map(str, range(101, next(stand_ins)))):
        return []
    return [amount._replace(numerals="") for amount in found]


@lru_cache(maxsize=16384)
def amounts_in(cell: str) -> tuple[Amount, ...]:
    """The cell's amounts in order. One in brackets counts only if no other is of its kind."""
    text = tidy(cell) if len(cell) <= _LONGEST else ""
    if _HEAD.fullmatch(text):
        return (Amount(text, "", NO_UNIT),)
    amounts = _scanned(_NOTE.sub(";", text))
    kinds = {amount.unit.kind for amount in amounts}
    noted = [amount for note in _NOTE.findall(text) for amount in _scanned(note)]
    return (*amounts, *(a for a in noted if a.unit.known and a.unit.kind not in kinds))


def _scanned(text: str) -> list[Amount]:
    amounts: list[Amount] = []
    bare: list[str] = []  # the 50 of 50+12MP, which takes the next unit
    end = 0
    while head := _HEAD.search(text, end):
        gap = text[end : head.start()]
        bare = bare if _LIST_GAP.fullmatch(gap) else []
        spelling, unit, end = _unit_at(text, head.end())
        if unit is None:
            bare.append(head[0])
            continue
        times = _TIMES.match(text, end)
        end = times.end() if times else end
        qualifier = _QUALIFIER.match(text, end)
        amount = Amount(
            head[0],
            spelling,
            unit,
            qualifier[0].strip() if qualifier else "",
            times[0] if times else "",
        )
        if amounts and not bare and _continues(amounts[-1], gap, amount):
            amount = amount._replace(numerals=f"{amounts.pop().text}{gap}{amount.numerals}")
        amounts += [*(amount._replace(numerals=numerals) for numerals in bare), amount]
        bare = []
    return amounts


def _unit_at(text: str, start: int) -> tuple[str, Unit | None, int]:
    """The unit that starts here, as typed and as understood, and where it ends."""
    for form in _UNITS:
        if (match := form.match(text, start)) and known_unit(match[0].lower()):
            break
    else:
        match = _ONE_WORD.match(text, start)
    term = affix_of("", match[0]) if match else None
    if not match or not term or term.unit == NO_UNIT or term.unit.currencies:
        return "", None, start
    return match[0].strip(), term.unit, match.end()


def _continues(first: Amount, gap: str, second: Amount) -> bool:
    """Whether the two are one: `5 ft 11 in`, or `900 cc - 1200 cc`."""
    if first.unit.kind != second.unit.kind:
        return False
    return bool(_RANGE_GAP.fullmatch(gap)) or (
        not gap.strip() and first.unit.size > second.unit.size
    )
