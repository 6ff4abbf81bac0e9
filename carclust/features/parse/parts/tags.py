"""Lists such as `Hand Management, Income, Loans` and `["wifi", "gps"]`, a whole array at a time."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints
from carclust.features.parse.cells import distinct, is_missing, level_key, tidy
from carclust.tables.cells import content

_WRAPPING = " \t\r\n\"'[]{}"
_MOST_IN_BRACKETS = 8
_LAST_ITEM = re.compile(r"^(?:and|&) ")


class Items(NamedTuple):
    """Every item of every list, in order."""

    owners: Ints  # the cell that each is in
    codes: Ints  # its place in `spellings`
    spellings: list[str]
    keys: list[str]  # of each spelling; "" if it says nothing


def items_in(cells: pa.Array, separators: str) -> Items:
    """Split strings at each of the characters, except inside round brackets."""
    if "/" in separators:
        cells = pc.replace_substring_regex(cells, r"(?i)#?\bn/a\b", "")
    raw = content(cells)
    first, *others = [char for char in separators if char.encode() in raw] or [separators[0]]
    for other in others:
        cells = pc.replace_substring(cells, other, first)
    bracketed = rf"(\([^()]*)\x{{{ord(first):x}}}([^()]*\))"
    for _ in range(_MOST_IN_BRACKETS if b"(" in raw else 0):
        cells, before = pc.replace_substring_regex(cells, bracketed, r"\1 \2"), cells
        if cells.equals(before):
            break
    lists = pc.split_pattern(cells, first)
    codes, typed = distinct(lists.flatten())
    spellings = [_LAST_ITEM.sub("", tidy(item.strip(_WRAPPING))) for item in typed.to_pylist()]
    keys = ["" if is_missing(item) else level_key(item) for item in spellings]
    return Items(np.asarray(pc.list_parent_indices(lists)), codes, spellings, keys)
