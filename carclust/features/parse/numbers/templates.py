"""Splitting cells into their numerals and the text around them, a whole array at a time."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Ints
from carclust.features.parse.cells import distinct, spread_over
from carclust.features.parse.numbers.affixes import RANGE_WORDS, Affix, CellTemplate, terms_of
from carclust.features.parse.numbers.numerals import NUMERAL, has_digits

LONGEST_NUMBER = 120  # characters, with any unit and note

_PARTS = (
    rf"(?s)^(?P<before>(?:\D*?\pL\.)?\D*?)(?:(?P<low>{NUMERAL})"
    rf"(?:(?P<between>[^\d@(]{{0,12}}?(?:{RANGE_WORDS})[^\d@]{{0,5}}?)(?P<high>{NUMERAL}))?"
    r"(?P<after>.*))?$"
)
_ONE_NUMERAL = re.compile(
    rf"((?:[^0-9]*?[^\W\d_]\.)?[^0-9]*?)(?a:{NUMERAL})([^0-9]*(?:[a-zA-Z]/100[^0-9]*)?)"
)


@dataclass(frozen=True)
class Split:
    """Cells as a few shapes and many numerals, so that Python reads each shape only once."""

    shapes: list[CellTemplate]
    codes: Ints  # each cell's shape
    low: pa.Array  # each cell's first numeral, or null
    high: pa.Array  # the second numeral of a range, or null

    def where(self, test: Callable[[tuple[Affix, ...]], object]) -> Bools:
        """The cells whose terms pass the test."""
        return np.array([bool(test(terms_of(shape))) for shape in self.shapes], bool)[self.codes]


def split(cells: pa.Array) -> Split:
    """Split strings, none of them null."""
    overlong = pc.greater(pc.utf8_length(cells), LONGEST_NUMBER)
    if overlong.true_count:
        cells = pc.if_else(overlong, _cut(cells), cells)
    if not has_digits(cells):  # words alone, so skip a costly pattern
        codes, words = distinct(cells)
        none = pa.nulls(len(cells), pa.string())
        return Split(
            [CellTemplate(word, "", "", 0) for word in words.to_pylist()], codes, none, none
        )
    before, low, between, high, after = pc.extract_regex(cells, _PARTS).flatten()
    has_low, has_high = pc.not_equal(low, ""), pc.not_equal(high, "")
    numerals = pc.add(has_low.cast(pa.int8()), has_high.cast(pa.int8()))
    _, first, codes = np.unique(
        pc.binary_join_element_wise(before, between, after, numerals.cast(pa.string()), "0")
        .dictionary_encode()
        .indices.to_numpy(),
        return_index=True,
        return_inverse=True,
    )
    parts = [part.take(first).to_pylist() for part in (before, between, after, numerals)]
    shapes = list(map(CellTemplate, *parts))
    return Split(shapes, codes, pc.if_else(has_low, low, None), pc.if_else(has_high, high, None))


def _cut(cells: pa.Array) -> pa.Array:
    """Overlong cells without their padding, and made unreadable if they are still too long."""
    trimmed = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.greater(pc.utf8_length(trimmed), LONGEST_NUMBER), "too long", trimmed)


def usual_shape(cells: pa.Array) -> CellTemplate | None:
    """A shape of one numeral that a good share of the cells have, judged from a few."""
    glance = [cell for cell in spread_over(cells, 16).to_pylist() if len(cell) < 40]
    shapes = Counter(match.groups() for match in map(_ONE_NUMERAL.fullmatch, glance) if match)
    for (before, after), count in shapes.most_common(1):
        if count >= 4:
            return CellTemplate(before, "", after, 1)
    return None


def numerals_in(cells: pa.Array, shape: CellTemplate) -> pa.Array:
    """Cut the text of one shape off the cells: quick, and null for cells of another shape."""
    before, after = shape.before.encode(), shape.after.encode()
    if not before and not after:
        return cells
    fits = pc.and_(pc.starts_with(cells, before), pc.ends_with(cells, after))
    if shape.before[-1:].isalpha():  # Rs.5 is not Rs and .5
        fits = pc.and_not(fits, pc.starts_with(cells, before + b"."))
    if fits.false_count:
        cells = pc.if_else(fits, cells, None)
    raw = pc.binary_slice(cells.view(pa.binary()), len(before), -len(after) or 2**31)
    return raw.view(pa.string())
