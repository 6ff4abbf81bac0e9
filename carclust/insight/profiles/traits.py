"""Everything that could be said about a segment, measured on one scale.

A marker is a number from 0 to 1 for each row: its place in a number column, or whether it has a
level, a word or a blank. A segment stands out where its mean marker is far from the other rows'.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.features.plan import Column
from carclust.insight.stats import DECILES, divide, group_means, positions, quantiles

Kind = Literal["amount", "flag", "level", "word", "blank", "region"]

_REGIONS = (
    *("top left", "top", "top right"),
    *("left", "centre", "right"),
    *("bottom left", "bottom", "bottom right"),
)
_WORD = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W\d_\u3400-\u9fff]{3,})")
_TEXT_READ = 600  # characters of each cell
_CORRELATED_ROWS = 5000
_MOST_WORDS = 300
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "the and for with that this from has have had was were are will would been its his her "
        "their they she you your our but not who which said says than after over into also more",
    )
)


@dataclass(frozen=True)
class Marker:
    """One measurable property of a row."""

    column: Column
    kind: Kind
    value: str = ""  # the level, word or region


@dataclass(frozen=True)
class Block:
    """Markers, and every row's value for each: NaN where the cell is missing."""

    markers: list[Marker]
    cells: Floats  # [rows, markers]


def number_block(columns: list[Column], values: Floats) -> Block:
    """Each number's place in its column; a column of 0 and 1 is a flag and stays as it is."""
    flags = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    cells = np.where(flags, values, positions(values, quantiles(values, DECILES)))
    markers = [Marker(c, "flag" if f else "amount") for c, f in zip(columns, flags, strict=True)]
    return Block(markers, cells.astype(np.float32))


def region_block(pixels: Floats, shape: tuple[int, int]) -> Block:
    """The brightness of each ninth of an image, since one pixel says nothing to a reader."""
    down, across = (np.arange(side) * 3 // side for side in shape)
    region_of_pixel = (down[:, None] * 3 + across).ravel()
    sums = np.nan_to_num(pixels) @ (region_of_pixel[:, None] == np.arange(len(_REGIONS)))
    markers = [
        Marker(Column(name=region, role="number", reason="part of an image"), "region", region)
        for region in _REGIONS
    ]
    return Block(markers, positions(sums, quantiles(sums, DECILES)))


def level_block(column: Column, levels: pd.Categorical, groups: Bools) -> Block:
    """The levels that are among the two commonest of some segment."""
    codes = levels.codes
    counts = level_counts(levels, groups)
    leading = np.unique(np.argsort(-counts, axis=1, kind="stable")[:, :2])
    cells = np.where(codes[:, None] < 0, np.float32(np.nan), codes[:, None] == leading)
    names = levels.categories.tolist()
    return Block([Marker(column, "level", str(names[code])) for code in leading], cells)


def level_counts(levels: pd.Categorical, groups: Bools) -> Floats:
    """[segments, levels]: how many rows have each."""
    width = len(levels.categories)
    cell = groups.argmax(axis=0) * width + levels.codes
    counts = np.bincount(cell[levels.codes >= 0], minlength=len(groups) * width)
    return counts.reshape(len(groups), width).astype(float)


def word_block(column: Column, texts: "pd.Series[str]") -> Block:
    """The common words of a text column. Chinese, which has no spaces, gives character pairs."""
    codes, openings = pd.factorize(texts.fillna("").str.slice(0, _TEXT_READ).str.lower())
    words = [{pair or word for pair, word in _WORD.findall(text)} - _FILLER for text in openings]
    counts = Counter(word for found in words for word in found)
    common = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
    place = {word: index for index, word in enumerate(common)}
    cells = np.zeros((len(openings), len(common)), np.float32)
    for row, found in enumerate(words):
        cells[row, [place[word] for word in found & place.keys()]] = 1
    cells[openings == ""] = np.nan
    return Block([Marker(column, "word", word) for word in common], cells[codes])


def blank_block(columns: list[Column], blank: Bools) -> Block:
    """The columns that have blanks."""
    some = np.flatnonzero(blank.any(axis=0))
    return Block([Marker(columns[i], "blank") for i in some], blank[:, some].astype(np.float32))


class Contrasts:
    """How each segment differs from the other rows on each marker."""

    def __init__(self, blocks: list[Block], groups: Bools) -> None:
        self.markers = [marker for block in blocks for marker in block.markers]
        self.cells = np.hstack([block.cells for block in blocks])
        self.groups = groups
        self.sizes = groups.sum(axis=1)
        self.kinds = np.array([marker.kind for marker in self.markers], dtype=str)
        self.graded = np.isin(self.kinds, ("amount", "region"))
        self.means, counts = group_means(self.cells, groups)  # [segments, markers]
        self.coverage = divide(counts, self.sizes[:, None])
        sums = np.nan_to_num(self.means) * counts
        self.overall = divide(sums.sum(axis=0), counts.sum(axis=0), np.nan)
        others = divide(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts, np.nan)
        self.effects = self.scaled(self.means - others)

    def scaled(self, gaps: Floats) -> Floats:
        """Gaps between means, from -1 to 1. Places that do not overlap are only 0.5 apart."""
        return np.nan_to_num(gaps * np.where(self.graded, 2, 1)).clip(-1, 1)

    def likeness(self, chosen: int, candidates: list[int]) -> Floats:
        """The squared correlation of one marker with each of some others."""
        which = [chosen, *candidates]
        cells = self.cells[:: 1 + len(self.cells) // _CORRELATED_ROWS, which]
        centred = np.nan_to_num(cells - self.overall[which])
        filled, squares = ~np.isnan(cells), centred**2
        spreads = (squares[:, 0] @ filled[:, 1:]) * (filled[:, 0] @ squares[:, 1:])
        return divide((centred[:, 0] @ centred[:, 1:]) ** 2, spreads)
