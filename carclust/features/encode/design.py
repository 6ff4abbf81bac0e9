"""The part of an encoder that is not arrays: which columns give which features."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Floats
from carclust.features.layout import Kind
from carclust.features.plan import Column, Plan


class Feature(msgspec.Struct, frozen=True, array_like=True):
    """One column of the matrix."""

    source: str
    kind: Kind
    weight: float  # the user's
    view: str
    balance: float = 1.0  # carclust's own weight


class Bag(msgspec.Struct, frozen=True):
    """Text columns with their one vocabulary, or many count columns with none."""

    columns: tuple[str, ...]
    vocabulary: tuple[str, ...] | None = None
    shares: tuple[float, ...] = (1.0,)  # of each text column
    marks: bool = False  # whether vowel signs belong to words, which in format 1 they did not


class Slots(msgspec.Struct, frozen=True):
    """The feature that each level of a category sets."""

    levels: dict[str, int] = {}
    pooled: int | None = None  # for rare and unseen levels

    @property
    def features(self) -> list[int]:
        return [*self.levels.values(), *([] if self.pooled is None else [self.pooled])]


class Groups(msgspec.Struct, frozen=True):
    """The years or groups that rows are compared within."""

    column: str
    keys: tuple[float, ...] = ()  # of a number or date: a row belongs to the nearest
    levels: tuple[str, ...] = ()  # of a category
    period: str = ""  # of a date: "Y" or "M"
    banded: bool = False  # the keys are quantiles of a number with many values


class Design(msgspec.Struct, frozen=True, kw_only=True):
    """The matrix holds numbers and ranks, then the components of text, then one-hot levels."""

    features: tuple[Feature, ...]
    numbers: tuple[str, ...]
    ranks: dict[str, tuple[str, ...]]  # ordered categories, scaled as numbers
    bags: tuple[Bag, ...]
    categories: dict[str, Slots] = {}
    category_weight: float
    image_shape: tuple[int, int] | None
    text_leads: bool = False
    language_model: str = ""  # the one that taught the projection of text, if any did
    why_no_language_model: str = ""
    within: Groups | None = None

    def with_levels(self, plan: Plan) -> "Design":
        """Append a feature for each level, and each pool of rare levels, that has none yet."""
        features, categories = list(self.features), dict(self.categories)

        def appended(column: Column, known: Slots) -> int:
            siblings = known.features
            features.append(features[siblings[0]] if siblings else feature_of(column, "level"))
            return len(features) - 1

        for column in (c for c in plan.features if c.role == "category" and not c.ordered):
            known = categories.get(column.name, Slots())
            new = {n: appended(column, known) for n in column.levels if n not in known.levels}
            needs_pool = column.rare and known.pooled is None
            pooled = appended(column, known) if needs_pool else known.pooled
            categories[column.name] = Slots(known.levels | new, pooled)
        return msgspec.structs.replace(self, features=tuple(features), categories=categories)


def feature_of(column: Column, kind: Kind) -> Feature:
    """A feature of this column."""
    view = {"level": "categories", "component": "text"}.get(kind, "numbers")
    return Feature(column.name, kind, column.weight, column.view or view)


def numbers_of(
    values: pd.DataFrame, names: Sequence[str], ranks: dict[str, tuple[str, ...]] | None = None
) -> Floats:
    """A new float64 array, [columns, rows], of number columns and then of ranks."""
    ranks = ranks or {}
    table = np.empty((len(names) + len(ranks), len(values)))
    table[: len(names)] = values[list(names)].to_numpy(np.float64).T
    for row, (name, levels) in enumerate(ranks.items(), len(names)):
        rank_of = {level: rank for rank, level in enumerate(levels)}
        table[row] = look_up(values[name], rank_of, None, absent=np.nan)
    return table


def look_up(column: Any, known: dict[str, int], other: int | None, absent: float) -> Any:
    """Map a Categorical by its levels' names; a missing cell, whose code is -1, gets `absent`."""
    cells, unknown = column.array, absent if other is None else other
    by_code = [known.get(level, unknown) for level in cells.categories.tolist()]
    return np.array([*by_code, absent])[cells.codes]
