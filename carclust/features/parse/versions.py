"""Versions such as `DX 11.2`, `Android 13` and `v1.10.2`, which have an order and no size."""

import re
from typing import NamedTuple

from carclust.features.parse.cells import fold

_VERSION = re.compile(r"(\D{0,24}?)[ ._-]?(\d{1,5}(?:\.\d{1,5}){0,3})([a-z]?)")


class Version(NamedTuple):
    """Versions of one family sort from old to new."""

    family: str
    numbers: tuple[int, ...]  # with no zeros at the end, so that 12.0 is 12
    letter: str


def version_of(cell: str) -> Version | None:
    """The version that all of the cell names."""
    if not (match := _VERSION.fullmatch(fold(cell))):
        return None
    numbers = list(map(int, match[2].split(".")))
    while len(numbers) > 1 and not numbers[-1]:
        numbers.pop()
    family = re.sub(r"(?:\bv|\bver|\bversion)?\W*$|\W", "", match[1])
    return Version(family, tuple(numbers), match[3])
