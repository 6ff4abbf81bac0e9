"""What a method may know about the columns of the feature matrix."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from carclust.arrays import Floats

Kind = Literal["number", "level", "component", "pixel"]


@dataclass(frozen=True)
class Layout:
    """One entry a feature, in the matrix's order."""

    sources: tuple[str, ...]  # the plan column that the feature comes from
    kinds: tuple[Kind, ...]  # "level" is one-hot; "component" comes from an SVD of text or counts
    weights: tuple[float, ...]  # the user's weight, already applied to the matrix
    views: tuple[str, ...]  # the recipe's view, or else "numbers", "categories" or "text"
    image_shape: tuple[int, int] | None = None
    category_weight: float = 1.0  # what a level's feature holds when it is set, before its weight
    balance: tuple[float, ...] = ()  # carclust's own weight, already applied too; () is all 1
    text_leads: bool = False  # the components of titles outweigh the other columns
    blank_shares: tuple[float, ...] = ()  # of the fitted rows, since filled in; () is all 0
    # Rows as they would be encoded if some had lost cells at random; None if blanks are not filled.
    with_blanks: Callable[[Floats, np.random.Generator], Floats] | None = field(
        default=None, compare=False
    )

    @property
    def scales(self) -> Floats:
        """Each feature's weight times its balance."""
        scales: Floats = np.multiply(self.weights, self.balance or 1.0)
        return scales

    @classmethod
    def of_numbers(cls, width: int) -> "Layout":
        """The layout of a plain matrix of numbers."""
        sources = tuple(f"column_{i + 1}" for i in range(width))
        kind: tuple[Kind] = ("number",)
        return cls(sources, kind * width, (1.0,) * width, ("numbers",) * width)
