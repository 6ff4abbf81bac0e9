"""Building a short text for each of many rows, a whole column at a time."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints

EXCERPT = 40  # characters of a cell


def scattered(topics: Ints, phrases: Callable[[int, Ints], pa.Array]) -> list[pa.Array]:
    """A column of text for each column of `topics`, null where that is -1.

    `phrases` is called once for each topic, with the rows that have it.
    """
    order = np.argsort(topics.ravel().astype(np.int16), kind="stable")
    counts = np.bincount(topics.ravel() + 1, minlength=1)
    rows = np.split(order // topics.shape[1], counts.cumsum()[:-1])
    parts = [phrases(int(topic), rows[topic + 1]) for topic in np.flatnonzero(counts[1:])]
    texts = pa.concat_arrays([pa.nulls(counts[0], pa.string()), *parts])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return [texts.take(column) for column in places.reshape(topics.shape).T]


def joined(columns: list[pa.Array], separator: str) -> pa.Array:
    """Each row's texts, less the null and the empty ones."""
    text = columns[0].fill_null("")
    for column in (column.fill_null("") for column in columns[1:]):
        both = pc.and_(pc.not_equal(text, ""), pc.not_equal(column, ""))
        text = pc.binary_join_element_wise(text, column, pc.if_else(both, separator, ""))
    return text


def excerpts(cells: pa.Array) -> pa.Array:
    """The start of each cell, on one line."""
    start = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(cells), 0, EXCERPT + 1)
    cut = pc.utf8_replace_slice(start, EXCERPT - 1, EXCERPT + 1, "…")
    shown = pc.if_else(pc.greater(pc.utf8_length(start), EXCERPT), cut, start)
    if pc.utf8_is_printable(shown).false_count:
        return pc.replace_substring_regex(shown, r"[\s\p{Cc}]+", " ")
    return shown
