"""What a recipe can say."""

from itertools import pairwise
from typing import Annotated, Any

from msgspec import Meta, field

from carclust.features.plan import Mark, Role, SplitKind
from carclust.settings import Options, Positive, Reading, Scaling

Number = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Rule(Options, frozen=True, kw_only=True):
    """One `[columns.NAME]` table. What it leaves unset is inferred from the cells."""

    source: str | None = None  # makes this a new column, derived from an input column
    role: Role | None = None
    display: str | None = None
    feature: bool | None = None
    weight: Positive | None = None
    view: str | None = None
    first_word: bool | None = None
    missing: tuple[str | int | float, ...] = ()
    placeholders: tuple[Number, ...] | None = None  # () keeps every value
    split: SplitKind | bool | None = None
    arithmetic: bool | None = None
    unit: str | None = None
    decimal: Mark | None = None
    day_first: bool | None = None
    bins: tuple[Number, ...] = ()
    order: tuple[str, ...] = ()
    pool: bool | None = None
    aliases: dict[str, str | int | float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.split and self.source:
            raise ValueError("split applies to a column of the table, and not with source")
        if any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("bins must be in rising order")
        if self.bins and self.order and len(self.order) != len(self.bins) + 1:
            raise ValueError(f"{len(self.bins)} bin edges need {len(self.bins) + 1} names in order")
        if len({level.strip().casefold() for level in self.order}) < len(self.order):
            raise ValueError("order names a level twice")


class Recipe(Options, frozen=True, kw_only=True):
    """The user's choices about reading, columns, scaling and training."""

    carprice: bool | None = None  # False keeps the shipped CarPrice recipe from applying
    name_column: str | None = None  # "" for none, as in the next three
    volume: str | None = None
    within: str | None = None
    known: str | None = None
    language_model: str | None = None
    image_shape: Annotated[str, Meta(pattern=r"^[1-9]\d{0,4}[xX][1-9]\d{0,4}$")] | None = None
    reading: Reading = field(default_factory=Reading)
    scaling: Scaling = field(default_factory=Scaling)
    training: dict[str, Any] = field(default_factory=dict)  # only the keys that were set
    columns: dict[str, Rule] = field(default_factory=dict)
