"""Sizes such as `120 x 60 x 75 cm`, `W120 × D60` and `4096x2304`, as one piece of text an axis."""

import re
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from carclust.features.parse.cells import fold
from carclust.features.parse.numbers.affixes import affix_of

MOST_AXES = 4
_LONGEST = 200  # characters

_NAME = r"length|width|height|depth|breadth|thickness|diameter|dia|[lwhdbtpø长宽高深厚]"
_NUMERAL = r"(?:\d+(?:[.,]\d+)*(?: \d\d?/(?:2|4|8|16)\b(?!/))?|\.\d+)"
_UNIT = r"(?:''|′′|[\"”'′]|(?!by\b)[^\W\d_xх]{1,11}?\.?|px|pixels?)"
_AXIS = re.compile(
    rf"(?:\(?(?P<before>{_NAME})\)?[.:]? ?)?(?P<numeral>{_NUMERAL}) ?(?P<unit>{_UNIT})??"
    rf"(?: ?\(?(?P<after>{_NAME})\)?)?(?: ?(?P<last>{_UNIT}))??"
)
_PLAIN_AXIS = re.compile(
    rf"(?P<before>)(?P<numeral>{_NUMERAL}) ?(?P<unit>{_UNIT})?(?P<after>)(?P<last>)"
)
_TIMES = r"[x×✕✖⨯х*∗]"
_SEPARATORS = [
    re.compile(pattern)
    for pattern in (
        rf" ?(?:(?<!p)(?<!pi){_TIMES}| by ) ?",
        r" ?/ ?",
        rf"[,;]? (?=(?:{_NAME})[.:]? ?\d)",
        r" ?[;|·•] ?|, ",
        r"(?<=\d) (?=[\d. ]+[a-z]+$)(?=\d)",
        r"(?<=\d) ?- ?(?=\d+(?:[.,]\d+)? ?-)|(?<=\d) ?- ?(?=[\d.,]+ ?[a-z]+$)",
    )
]
_TYRE = re.compile(r"(?:p|lt)? ?(\d{3}) ?/ ?(\d\d)[ /-]*z?r[ -]?(\d\d(?:\.5)?)(?!\d)")  # 205/55 R16
_FEET_AND_INCHES = re.compile(
    r"(?<![\d.,])(\d+) ?(?:['′]|ft) ?(\d+(?:\.\d+)?) ?(?:[\"”]|''|′′|in\b)"
)
_TAIL = re.compile(r" ?(?:@.*|\([^()]{3,}\))$")
_AMONG_WORDS = re.compile(
    rf"(?<![a-z\d.,]){_NUMERAL}(?: ?(?:[cm]?m|in|\")? ?{_TIMES} ?{_NUMERAL})+"
    r"(?: ?(?:[cm]?m|in|inch|inches|ft|px)\b|\"|(?![a-z\d-]))"
)


_BARE = r"\d+(?:[.,]\d+)?"
_USUAL = (
    rf"^(?P<a>{_BARE}) ?[xX×*] ?(?P<b>{_BARE})(?: ?[xX×*] ?(?P<c>{_BARE}))?"
    r" ?(?P<unit>mm|cm|m|in|inches|ft|\")?$"
)


def usual_sizes(cells: pa.Array) -> list[pa.Array]:
    """The axes of the cells that are like `120 x 60 x 75 cm`, all at once; null for the others."""
    *axes, unit = pc.extract_regex(cells, _USUAL).flatten()
    return [
        pc.if_else(pc.equal(axis, ""), axis, pc.binary_join_element_wise(axis, unit, ""))
        for axis in axes
    ]


class Size(NamedTuple):
    """A cell's axes, each with its unit."""

    axes: tuple[str, ...] = ()
    letters: str = ""  # one an axis, if the cell names them all
    whole: bool = True  # False if the cell says other things too
    listed: bool = False  # True if no x separates the axes, so that they may be a list instead

    def ordered(self, letters: str) -> tuple[str, ...]:
        """The axes, in the order of `letters` if the cell has the same ones."""
        if not letters or not self.letters or not set(self.letters) <= set(letters):
            return self.axes
        by_letter = dict(zip(self.letters, self.axes, strict=True))
        return tuple(by_letter.get(letter, "") for letter in letters)


@lru_cache(maxsize=16384)
def size_in(cell: str) -> Size:
    """The one size that the cell is or holds, or else a size with no axes."""
    text = fold(cell) if len(cell) <= _LONGEST else ""
    text = _FEET_AND_INCHES.sub(lambda m: f'{12 * int(m[1]) + float(m[2]):g}"', text)
    if size := _whole(_TAIL.sub("", text)):
        return size
    if tyre := _TYRE.match(text):
        return Size(tyre.groups())
    found = _AMONG_WORDS.findall(text)
    size = _whole(found[0]) if len(found) == 1 else None
    return size._replace(whole=False) if size else Size()


def _whole(text: str) -> Size | None:
    for separator in _SEPARATORS:
        pieces = separator.split(text)
        if not (3 if separator is _SEPARATORS[-1] else 2) <= len(pieces) <= MOST_AXES:
            continue
        matches = [match for piece in pieces if (match := _axis(piece))]
        if len(matches) == len(pieces) and (size := _of_axes(matches)):
            return size._replace(listed=separator is not _SEPARATORS[0] and not size.letters)
    return None


def _axis(piece: str) -> re.Match[str] | None:
    """The b of `8gb` belongs to the unit, and the w of `8cmw` names the axis."""
    plain = _PLAIN_AXIS.fullmatch(piece)
    return plain if plain and _is_measure(plain["unit"] or "") else _AXIS.fullmatch(piece)


def _is_measure(unit: str) -> bool:
    term = affix_of("", unit)
    return term is not None and term.unit.kind in ("", "length", "data") and term.multiplier == 1


def _of_axes(matches: list[re.Match[str]]) -> Size | None:
    """The last unit serves the axes that have none."""
    units = [match["unit"] or match["last"] or "" for match in matches]
    units = ["" if unit in ("p", "px", "pixel", "pixels") else unit for unit in units]
    if not all(map(_is_measure, units)):
        return None
    letters = "".join((match["before"] or match["after"] or "")[:1] for match in matches)
    shared = next(filter(None, reversed(units)), "")
    if letters and len(letters) < len(matches) - 1 and not shared:  # the l of 2 x 5 l is litres
        return None
    axes = (f"{m['numeral']} {unit or shared}" for m, unit in zip(matches, units, strict=True))
    return Size(tuple(map(str.strip, axes)), letters if len(set(letters)) == len(matches) else "")
