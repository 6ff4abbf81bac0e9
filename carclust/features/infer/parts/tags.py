"""Deciding whether a column holds lists of tags, and which tags get a feature."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.features.infer.identifiers import naming_strength, words_of
from carclust.features.parse.cells import may_be_missing, missing_among, pluralise
from carclust.features.parse.parts.reader import CompoundCells
from carclust.features.parse.parts.tags import items_in
from carclust.features.plan import Column
from carclust.tables.cells import content

MOST_TAGS = 24
_LEAST_SHARE = 0.01  # of the rows, for a tag to get a feature
_LISTS = 0.2  # of the cells hold two items or more; with fewer, the cells are levels
_REUSED = 0.7  # of the items are in other lists too, which the pieces of a sentence are not
_MOST_WORDS = 5  # in an average item
_LONGEST = 1000  # bytes in an average list
_MARKS, _COMMAS = ";|\n•·；", ",，、"
_SEPARATORS = (_COMMAS + _MARKS, _MARKS, _COMMAS + _MARKS + "/+&", "/", "+")
_PROSE_HEADER = re.compile(r"desc|summary|review|comment|address|headline|描述|简介|地址")


class _Lists(NamedTuple):
    """A column's cells under one choice of separators."""

    separators: str
    tags: pd.DataFrame  # by key: `name`, `rows`, `cells` and `first`; the commonest comes first
    several: int  # rows with two items or more


def as_tags(cells: CompoundCells, column: Column, forced: bool) -> tuple[str, list[Column]] | None:
    """A reason, and a 0/1 column for each common tag, if the cells are lists."""
    if not forced and _is_wording(cells, column.name):
        return None
    raw = content(cells.spellings)
    present = {"".join(c for c in chars if c.encode() in raw): chars for chars in _SEPARATORS[::-1]}
    rows = int(cells.counts[~missing_among(cells.spellings, among_numbers=False)].sum())
    tried = [_lists(cells, chars) for chars in _SEPARATORS if chars in present.values()]
    fitting = [lists for lists in tried if _are_tags(lists, rows)]
    fitting = fitting or sorted(tried, key=lambda lists: -lists.several)[:forced]
    if not fitting:
        return None
    best = min(fitting, key=lambda lists: len(lists.tags))
    common = best.tags[best.tags["rows"].between(max(2, _LEAST_SHARE * rows), rows - 1)]
    parts = [
        replace(
            column,
            name=f"{column.name}: {tag}",
            source=column.name,
            role="number",
            reason=f"1 in the {count:,} rows that list it",
            part="tag",
            tag=tag,
            separators=best.separators,
            unit="",
            span=(0.0, 1.0),
            missing=len(cells.codes) - rows,
        )
        for tag, count in zip(common["name"][:MOST_TAGS], common["rows"], strict=False)
    ]
    reason = f"lists of {pluralise(len(best.tags), 'tag')}"
    if len(parts) < len(best.tags):
        reason += f", of which {len(parts)} get a feature"
    return (reason, parts) if parts else None


def _is_wording(cells: CompoundCells, header: str) -> bool:
    """Titles and sentences hold commas too."""
    spellings = cells.spellings
    if naming_strength(header) or _PROSE_HEADER.search(words_of(header)) or len(spellings) < 4:
        return True
    if len(content(spellings)) > _LONGEST * len(spellings):
        return True
    listed = pc.match_substring_regex(spellings, f"[{_SEPARATORS[2]}]")
    if np.dot(np.asarray(listed), cells.counts) < _LISTS * cells.counts[cells.filled].sum():
        return True
    sentences = pc.match_substring_regex(spellings, r"\pL{3}[.!?](?:\s+\p{Lu}|\s*$)|。")
    return bool(sentences.true_count > 0.3 * len(spellings))


def _lists(cells: CompoundCells, separators: str) -> _Lists:
    items = items_in(cells.spellings, separators)
    said = np.array([not may_be_missing(item) for item in items.spellings], bool)
    mentions = pd.DataFrame(
        {
            "cell": items.owners,
            "key": np.array(items.keys, object)[items.codes],
            "name": np.array(items.spellings, object)[items.codes],
            "rows": cells.counts[items.owners],
        }
    )[said[items.codes]].drop_duplicates(["cell", "key"])
    several = cells.counts[np.unique(mentions["cell"][mentions["cell"].duplicated()])].sum()
    in_all = mentions.groupby("key")["cell"].transform("size") == mentions["cell"].nunique()
    mentions["first"] = ~mentions["cell"].where(~in_all).duplicated()
    by_name = mentions.groupby(["key", "name"], as_index=False).agg(
        rows=("rows", "sum"), cells=("rows", "size"), first=("first", "sum")
    )
    tags = (
        by_name.sort_values("rows", ascending=False, kind="stable")
        .groupby("key")
        .agg({"name": "first", "rows": "sum", "cells": "sum", "first": "sum"})
        .sort_values("rows", ascending=False, kind="stable")
    )
    return _Lists(separators, tags, int(several))


def _are_tags(lists: _Lists, rows: int) -> bool:
    """Tags are short, recur in different lists, and have no fixed place as in `Austin, TX`."""
    tags = lists.tags
    if not lists.several or lists.several < _LISTS * rows:
        return False
    mentions = tags["rows"] / tags["rows"].sum()
    words = (mentions * (tags["name"].str.count(" ") + 1)).sum()
    moving = mentions[(tags["first"] > 0) & (tags["first"] < tags["cells"])].sum()
    return bool(
        mentions[tags["cells"] > 1].sum() >= _REUSED
        and words <= _MOST_WORDS
        and (moving >= 0.25 or len(tags) <= MOST_TAGS)
    )
