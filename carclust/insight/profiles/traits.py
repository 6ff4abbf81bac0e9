"""Numbers, levels and words measured on one scale.

A marker is a number from 0 to 1 for each row: its place in a number column, or whether it has a
level or a word. A segment stands out where its mean marker is far from the other rows'.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats
from carclust.features.encode.tokens import STOP_WORDS, tokenise
from carclust.features.parse.numbers.units import known_unit
from carclust.features.plan import Column
from carclust.insight.stats import DECILES, divide, group_means, positions, quantiles

Kind = Literal["amount", "flag", "level", "word"]

_TEXT_READ = 600  # characters of each cell
_CORRELATED_ROWS = 5000
_MOST_WORDS = 300


@dataclass(frozen=True)
class Marker:
    """One measurable property of a row."""

    column: Column
    kind: Kind
    value: str = ""  # the level or word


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


def level_block(column: Column, levels: pd.Categorical, counts: Floats) -> Block:
    """The levels that are among the two commonest of some segment."""
    codes = levels.codes
    leading = np.unique(np.argsort(-counts, axis=1, kind="stable")[:, :2])
    cells = np.where(codes[:, None] < 0, np.float32(np.nan), codes[:, None] == leading)
    names = levels.categories.tolist()
    return Block([Marker(column, "level", str(names[code])) for code in leading], cells)


def level_counts(levels: pd.Categorical, groups: Bools, weights: Floats | None = None) -> Floats:
    """[segments, levels]: how many rows have each, or how much weight."""
    width, filled = len(levels.categories), levels.codes >= 0
    cell = groups.argmax(axis=0) * width + levels.codes
    weights = None if weights is None else weights[filled]
    counts = np.bincount(cell[filled], weights, minlength=len(groups) * width)
    return counts.reshape(len(groups), width).astype(float)


def word_block(column: Column, texts: "pd.Series[str]") -> Block:
    """The common words of a text column."""
    openings = texts.fillna("").str.slice(0, _TEXT_READ)
    tokens = tokenise(openings)
    terms = pc.dictionary_encode(tokens.terms)
    words, codes = terms.dictionary, terms.indices.to_numpy()
    skipped = pc.or_(
        pc.is_in(words, pa.array(STOP_WORDS, words.type)),
        pc.match_substring_regex(words, r"^.$|\d"),
    ).to_numpy(zero_copy_only=False)
    counts = np.bincount(codes, minlength=len(words)) * ~skipped
    by_spelling = pc.sort_indices(words).to_numpy().astype(np.intp)
    ranked = by_spelling[np.argsort(-counts[by_spelling], kind="stable")]
    common = ranked[: min(_MOST_WORDS, np.count_nonzero(counts))]
    common = common[np.array([not known_unit(w) for w in words.take(common).to_pylist()], bool)]
    place = np.full(len(words), len(common))
    place[common] = np.arange(len(common))
    cells = np.zeros((len(texts), len(common) + 1), np.float32)
    cells[tokens.rows, place[codes]] = 1
    cells[(openings == "").to_numpy(bool)] = np.nan
    return Block([Marker(column, "word", w) for w in words.take(common).to_pylist()], cells[:, :-1])


class Contrasts:
    """How each segment differs from the other rows on each marker."""

    def __init__(self, blocks: list[Block], groups: Bools) -> None:
        self.markers = [marker for block in blocks for marker in block.markers]
        self.cells = np.hstack([block.cells for block in blocks])
        self.kinds = np.array([marker.kind for marker in self.markers], dtype=str)
        self.means, counts = group_means(self.cells, groups)  # [segments, markers]
        sums = np.nan_to_num(self.means) * counts
        self.overall = divide(sums.sum(axis=0), counts.sum(axis=0), np.nan)
        others = divide(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts, np.nan)
        scale = np.where(self.kinds == "amount", 2, 1)  # places that do not overlap are 0.5 apart
        self.effects = np.nan_to_num((self.means - others) * scale).clip(-1, 1)

    def likeness(self, chosen: int, candidates: list[int]) -> Floats:
        """The squared correlation of one marker with each of some others."""
        which = [chosen, *candidates]
        cells = self.cells[:: 1 + len(self.cells) // _CORRELATED_ROWS, which]
        centred = np.nan_to_num(cells - self.overall[which])
        filled, squares = ~np.isnan(cells), centred**2
        spreads = (squares[:, 0] @ filled[:, 1:]) * (filled[:, 0] @ squares[:, 1:])
        return divide((centred[:, 0] @ centred[:, 1:]) ** 2, spreads)
