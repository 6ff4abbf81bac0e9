"""A claim about a segment, and the test that every claim must pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from carclust.arrays import Bools
from carclust.features.plan import Column

MOST = 2 / 3  # of the members, blank cells counting against
APART = 0.2  # the least by which the members' share must pass that of the other rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    """Something true of most members of a segment, and of fewer of the other rows."""

    column: Column
    holds: Bools  # for every row
    share: float  # of the members
    others: float  # of the other rows
    phrase: str  # standing alone: "7 seats"
    modifier: str = ""  # before a noun, if it can stand there: "7-seat"
    is_noun: bool = False  # the phrase says what the products are: "bed frames"
    clarity: float = 1.0  # less for what a reader may not understand, such as a code
    low: float | None = None
    high: float | None = None
    values: tuple[str, ...] = ()  # levels or words, of which a row has any one

    @property
    def strength(self) -> float:
        return self.share - self.others


class Members:
    """The rows of one segment, among all the rows that are being described."""

    def __init__(self, inside: Bools, sampled: bool) -> None:
        self.inside = inside
        self.count = int(inside.sum())
        self.rest = len(inside) - self.count
        # A claim made from a sample must hold in the whole segment too.
        margin = 3 * np.sqrt(MOST * (1 - MOST) / max(self.count, 1)) if sampled else 0
        self.floor = min(MOST + margin, 0.9) - 1e-9

    def comparable(self, filled: int | np.integer) -> float:
        """How many other rows to compare with, if so many have a value.

        Their blanks are left out, or any value of a patchy column would seem rare among them.
        """
        return max(int(filled), self.rest / 4, 1)

    def claim(self, column: Column, holds: Bools, filled: Bools, **wording: Any) -> Claim | None:
        """The claim, if it is true of the members and sets them apart."""
        own = int(np.count_nonzero(holds & self.inside))
        share = own / max(self.count, 1)
        others = (np.count_nonzero(holds) - own) / self.comparable(
            np.count_nonzero(filled & ~self.inside)
        )
        if share < self.floor or share - others < APART:
            return None
        return Claim(column=column, holds=holds, share=share, others=float(others), **wording)
