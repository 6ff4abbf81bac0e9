"""Levels: which spellings are one, which get a feature, and which look misspelt."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec.structs import replace

from carclust.features.parse.cells import (
    TRUTH,
    distinct,
    is_missing,
    level_key,
    may_be_missing,
    rewrite,
    tidy,
)
from carclust.features.parse.versions import version_of
from carclust.features.plan import Column

MOST_LEVELS = 30  # with a feature each at the first fit; `update` may add as many again
MOST_KNOWN = 2000  # levels remembered, and the most that `pool = false` gives a feature each
RARE_SHARE = 0.005
_SPELT_OUT = re.compile(r"[^\d\u3000-\U0010ffff]{5,40}")  # codes and ideographs differ by one sign


def count_levels(cells: pa.Array, column: Column, na_is_missing: bool) -> dict[str, int]:
    """Rows for each level under its commonest spelling, largest first."""
    codes, spellings = distinct(cells)
    texts = [tidy(text) for text in rewrite(spellings.to_pylist(), column)]
    by_spelling: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
        by_spelling[text] += count
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text, count in sorted(by_spelling.items(), key=lambda item: (-item[1], item[0])):
        is_sign = text == "-" and "+" in by_spelling
        if is_sign or not (is_missing(text) or (na_is_missing and text == "NA")):
            names.setdefault(key := level_key(text), text)
            counts[key] += count
    return {names[key]: counts[key] for key in sorted(counts, key=lambda key: (-counts[key], key))}


def with_levels(column: Column, counts: dict[str, int], elsewhere: Iterable[str]) -> Column:
    """Append the levels that the column lacks: those counted, then those outside the sample."""
    if column.ordered:
        return column
    known, first_fit = _positions(column), not column.levels
    new = {level: count for level, count in counts.items() if level_key(level) not in known}
    for level in map(tidy, rewrite(list(elsewhere), column)):
        if not may_be_missing(level):
            new.setdefault(level, 0)
    by_key = {level_key(level): level for level in reversed(new)}
    names = [
        level for level in new if by_key[key := level_key(level)] == level and key not in known
    ]
    if not first_fit:
        names = [level for level in names if not may_be_missing(level)]
    room = MOST_KNOWN if not column.pooled else MOST_LEVELS * (1 if first_fit else 2)
    least = max(2, RARE_SHARE * sum(counts.values())) if column.pooled else 1
    own = sum(new[level] >= least for level in names)
    if first_fit and (len(names) - own == 1 or not own):  # a pool of one, or of all, saves nothing
        own = sum(new[level] > 0 for level in names)
    own = max(0, min(own, room - len(column.levels)))
    rare = (*column.rare, *names[own:])[:MOST_KNOWN]
    return replace(column, levels=(*column.levels, *names[:own]), rare=rare)


def misspellings(counts: dict[str, int]) -> dict[str, str]:
    """Each rare level that is nearly a much commoner one: `toyouta` beside `toyota`."""
    words = {level.casefold(): level for level in counts if _SPELT_OUT.fullmatch(level)}
    common, rare = list(words)[:50], max(3, 0.01 * sum(counts.values()))
    found = {}
    for word, level in list(words.items())[:300]:
        rivals = [
            other
            for other in common
            if other[0] == word[0]
            and counts[level] <= min(rare, counts[words[other]] / 2)
            and abs(len(other) - len(word)) <= 1
        ]
        if nearest := get_close_matches(word, rivals, n=1, cutoff=max(0.79, 1 - 2 / len(word))):
            found[level] = words[nearest[0]]
    return found


def _positions(column: Column) -> dict[str, int]:
    """Each known level's place by its key. Yes, true and 1 are one level in a column of such."""
    positions = {level_key(level): i for i, level in enumerate(column.levels + column.rare)}
    truths = {TRUTH.get(key): position for key, position in positions.items()}
    if set(truths) == {True, False}:
        return {word: truths[truth] for word, truth in TRUTH.items()} | positions
    return positions


class LevelReader:
    """Reads one category column."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._positions = _positions(column)
        self._met: dict[str, int] = {}  # cells of earlier batches that were known or missing
        versions = map(version_of, column.levels if column.split == "versions" else ())
        self._versions = {version: rank for rank, version in enumerate(versions) if version}
        self._known = pd.CategoricalDtype(pd.Index(column.levels + column.rare, dtype="str"))

    def read(self, cells: pa.Array) -> pd.Categorical:
        """The plan's levels, then the unseen ones of these cells."""
        codes, spellings = distinct(cells)
        known, unseen = self._known.categories, dict[str, tuple[int, str]]()
        positions = []
        typed = spellings.to_pylist()
        if all(cell in self._met for cell in typed):
            return self.from_codes(
                np.take(np.array([self._met[c] for c in typed], np.int32), codes)
            )
        for text in rewrite(typed, self._column):
            position = self._positions.get(key := level_key(text), -1)
            if self._versions and (version := version_of(text)):
                key, position = str(version), self._versions.get(version, -1)
            if position < 0 and not may_be_missing(text):
                position, _ = unseen.setdefault(key, (len(known) + len(unseen), tidy(text)))
            positions.append(position)
        if len(self._met) < 10 * MOST_KNOWN:
            self._met |= {c: p for c, p in zip(typed, positions, strict=True) if p < len(known)}
        kind = self._known
        if unseen:
            kind = pd.CategoricalDtype(known.append(pd.Index([n for _, n in unseen.values()])))
        return self.from_codes(np.array(positions, np.int32)[codes], kind)

    def ranked(self, levels: pd.Categorical) -> pd.Categorical:
        """The levels, with each unseen version as the newest known one that is not newer."""
        known = list(self._versions)
        if not known or len(levels.categories) == len(known):
            return levels
        ranks = list(range(len(known)))
        for version in map(version_of, levels.categories[len(known) :]):
            related = version and version.family == known[0].family
            ranks.append(max(0, bisect_right(known, version) - 1) if version and related else -1)
        return self.from_codes(np.array([*ranks, -1], np.int32)[levels.codes])

    def from_codes(
        self, codes: np.ndarray, kind: pd.CategoricalDtype | None = None
    ) -> pd.Categorical:
        """Levels by their positions, with -1 for missing."""
        return pd.Categorical.from_codes(codes, dtype=kind or self._known, validate=False)
