"""The column plan: every decision about the input, made at `preprocess` and replayed after."""

from typing import Literal

import msgspec

Role = Literal["number", "category", "text", "label", "ignored"]
Mark = Literal[".", ","]
SplitKind = Literal["sizes", "amounts", "tags", "versions"]
Part = Literal["size", "amount", "first", "count", "total", "tag"]


class Column(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One column of the input, or one that the recipe derives from another."""

    name: str
    role: Role
    reason: str
    display: str = ""  # the recipe's plain name for readers
    is_name: bool = False  # left out as names or codes: words that seldom repeat
    source: str | None = None  # the input column that a derived column comes from
    feature: bool = True  # False for a column that is parsed, but kept from the model
    weight: float = 1.0
    view: str | None = None  # the recipe's group for multi-view methods
    missing: int = 0  # sampled cells with no value, the unreadable ones among them
    unreadable: int = 0
    computed: int = 0  # sampled cells that were multiplied out or added up

    first_word: bool = False  # the recipe's steps, in the order that they apply
    aliases: dict[str, str] = {}
    missing_values: tuple[str, ...] = ()
    bins: tuple[float, ...] = ()  # upper edges that cut the source's numbers into `levels`

    split: SplitKind | None = None  # what each cell of this input column is taken apart into
    part: Part | None = None  # numbers: which piece of the origin's cell this is
    axis: int = 0  # a size: its place in 120 x 60 x 75, from 0
    axes: str = ""  # a size: the usual order of the letters in W120 x D60 x H75
    tag: str = ""  # a tag: the value is 1 where the origin's list holds it, and otherwise 0
    separators: str = ""  # a tag: the characters between the list's items

    unit: str = ""  # numbers
    exact_units: bool = False  # numbers: case and the column tell units apart; not in format 1
    arithmetic: bool = False  # numbers: 24 (x4) is 96, and 2+2 is 4
    placeholders: tuple[float, ...] = ()  # numbers: values that stand for "not known"
    decimal: Mark = "."  # numbers
    abbreviated: bool = False  # numbers: 45k and 1.2m are usual here
    span: tuple[float, float] | None = None  # numbers: the range seen, far values aside
    date: bool = False  # numbers: the value is days since 1970-01-01
    day_first: bool | None = None  # dates: how 01/02/2024 reads; None if no such cell was seen

    levels: tuple[str, ...] = ()  # categories: the levels that get a feature each
    rare: tuple[str, ...] = ()  # categories: known levels that share one feature
    ordered: bool = False  # categories: the levels are ranks, and make one feature
    pooled: bool = True  # categories: False gives rare levels a feature each too
    misspelt: dict[str, str] = {}  # categories: likely aliases, suggested and never applied

    @property
    def origin(self) -> str:
        """The input column whose cells this one is read from."""
        return self.source or self.name

    @property
    def parsed(self) -> bool:
        """Whether `Parsed.values` holds this column."""
        return self.role in ("number", "category", "text")


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """The input's columns in order, then the derived ones."""

    columns: tuple[Column, ...]
    name_column: str | None = None  # the input column that tells a reader which product a row is
    image_shape: tuple[int, int] | None = None  # the number columns are pixels, row by row
    volume: str | None = None  # the number column of units sold; a table may lack it
    within: str | None = None  # the column of years or groups that rows are compared within
    known: str | None = None  # the input column that holds the user's segments for some rows
    text_leads: bool = False  # the text columns say more than all the others

    @property
    def features(self) -> list[Column]:
        """The columns that the model is fitted on."""
        return [c for c in self.columns if c.feature and c.parsed]

    @property
    def required(self) -> list[Column]:
        """The columns that a row's segment depends on."""
        return [c for c in self.columns if c.parsed and (c.feature or c.name == self.within)]

    @property
    def unused(self) -> list[Column]:
        """The input columns that are left out, and from which nothing is derived."""
        used = {c.origin for c in self.columns if c.role != "ignored"} | {self.known}
        return [c for c in self.columns if not c.source and c.name not in used]

    @property
    def label(self) -> str | None:
        """The column of known classes, if the user named one."""
        return next((c.name for c in self.columns if c.role == "label"), None)
