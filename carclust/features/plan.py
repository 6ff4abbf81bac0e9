"""The column plan: every decision about the input, made at `preprocess` and replayed after."""

from typing import Literal

import msgspec

Role = Literal["number", "category", "text", "label", "ignored"]


class Column(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One column of the input, or one that the recipe derives from another."""

    name: str
    role: Role
    reason: str
    source: str | None = None  # the input column that a derived column comes from
    feature: bool = True  # False for a column that is parsed but only feeds a derived one
    weight: float = 1.0
    view: str | None = None  # the recipe's group for multi-view methods
    missing: int = 0  # sampled cells with no value, the unreadable ones among them
    unreadable: int = 0

    unit: str = ""  # numbers
    date: bool = False  # numbers: the value is days since 1970-01-01

    levels: tuple[str, ...] = ()  # categories: the levels that get a feature each
    rare: tuple[str, ...] = ()  # categories: known levels that share one feature
    ordered: bool = False  # categories: the levels are ranks, and make one feature


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """The input's columns in order, then the derived ones."""

    columns: tuple[Column, ...]
    name_column: str | None = None  # the input column that tells a reader which product a row is
    image_shape: tuple[int, int] | None = None  # the number columns are pixels, row by row

    @property
    def features(self) -> list[Column]:
        """The columns that the model is fitted on."""
        return [c for c in self.columns if c.feature and c.role in ("number", "category", "text")]

    @property
    def label(self) -> str | None:
        """The column of known classes, if the user named one."""
        return next((c.name for c in self.columns if c.role == "label"), None)
