"""Parsed values to the float32 matrix that methods see. A row's features depend on it alone.

The matrix holds the scaled numbers and ranks, then the components of text, then one-hot levels.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Arrays, Floats
from carclust.features.encode import text as terms
from carclust.features.encode.scaling import Scales, balanced_scales, pixel_scales, plain_scales
from carclust.features.layout import Kind, Layout
from carclust.features.plan import Column, Plan
from carclust.settings import Scaling

CATEGORY_WEIGHT = 0.3  # a change of level counts about as much as two deviations of a number
TEXT_WEIGHT = 0.35  # a text column has about the variance of three number columns


class _Feature(msgspec.Struct, frozen=True, array_like=True):
    source: str
    kind: Kind
    weight: float
    view: str


class _Bag(msgspec.Struct, frozen=True):
    """One text column with its vocabulary, or many count columns with none."""

    columns: tuple[str, ...]
    vocabulary: tuple[str, ...] | None = None

    def counts(self, values: pd.DataFrame) -> terms.Counts:
        if self.vocabulary is None:
            return terms.counts_of_numbers(_numbers(values, self.columns))
        return terms.counts_of_texts(values[self.columns[0]], self.vocabulary)


class _Slots(msgspec.Struct, frozen=True):
    """The feature that each level of a category sets. A missing cell sets none."""

    levels: dict[str, int] = {}
    pooled: int | None = None  # for rare and unseen levels


class _Design(msgspec.Struct, frozen=True, kw_only=True):
    """The part of an encoder that is not arrays."""

    features: tuple[_Feature, ...]
    numbers: tuple[str, ...]
    ranks: dict[str, tuple[str, ...]]  # ordered categories, scaled as numbers
    bags: tuple[_Bag, ...]
    categories: dict[str, _Slots] = {}
    category_weight: float
    image_shape: tuple[int, int] | None


@dataclass(frozen=True)
class Encoder:
    """Turns the values of a plan's columns into features."""

    design: _Design
    scales: Scales
    projections: tuple[terms.Projection, ...]

    @cached_property
    def layout(self) -> Layout:
        sources, kinds, weights, views = zip(
            *map(msgspec.structs.astuple, self.design.features), strict=True
        )
        return Layout(
            sources, kinds, weights, views, self.design.image_shape, self.design.category_weight
        )

    def encode(self, values: pd.DataFrame) -> tuple[Floats, Floats]:
        """The features, and the share of each row that is known, from 0 to 1."""
        return self.transform(values), np.ones(len(values), np.float32)

    def transform(self, values: pd.DataFrame) -> Floats:
        """Return [rows, features] float32."""
        design, weights = self.design, np.array(self.layout.weights)
        x = np.zeros((len(values), len(weights)), np.float32)
        scaled = self.scales.apply(_numbers_and_ranks(values, design.numbers, design.ranks))
        end = len(scaled)
        scaled *= weights[:end, None]
        x[:, :end] = scaled.T
        for bag, projection in zip(design.bags, self.projections, strict=True):
            start, end = end, end + projection.axes.shape[1]
            x[:, start:end] = projection.apply(bag.counts(values)) * (TEXT_WEIGHT * weights[start])
        row_starts = np.arange(len(x)) * x.shape[1]
        for name, slots in design.categories.items():
            feature = _look_up(values[name], slots.levels, slots.pooled, absent=-1)
            cells = row_starts + feature
            first = next(iter(slots.levels.values()), slots.pooled or 0)
            x.ravel()[cells[feature >= 0]] = design.category_weight * weights[first]
        return x

    def extended(self, plan: Plan) -> "Encoder":
        """This encoder with its scales frozen, and a feature at the end for each new level."""
        return Encoder(_with_levels(self.design, plan), self.scales, self.projections)

    def export(self) -> tuple[dict[str, Any], Arrays]:
        """The encoder as JSON-able data and plain arrays."""
        parts = {"scales": self.scales} | {f"bag{i}": p for i, p in enumerate(self.projections)}
        arrays = {f"{n}_{key}": a for n, part in parts.items() for key, a in vars(part).items()}
        return msgspec.to_builtins(self.design), arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> "Encoder":
        """The inverse of `export`."""

        def part(kind: Any, name: str) -> Any:
            return kind(*(arrays[f"{name}_{field.name}"] for field in fields(kind)))

        design = msgspec.convert(meta, _Design)
        projections = tuple(part(terms.Projection, f"bag{i}") for i in range(len(design.bags)))
        return cls(design, part(Scales, "scales"), projections)


def fit_encoder(plan: Plan, values: pd.DataFrame, scaling: Scaling, seed: int) -> Encoder:
    """Learn the scales, vocabularies and levels of the plan's features from `values`."""
    plain = scaling.style == "minmax"
    numbers, counted = _split_numbers(plan, values, plain)
    ordered = [c for c in plan.features if c.role == "category" and c.ordered]
    names, ranks = tuple(c.name for c in numbers), {c.name: c.levels for c in ordered}
    table = _numbers_and_ranks(values, names, ranks)
    if plan.image_shape:
        scales = pixel_scales(table, len(names))
    elif plain:
        scales = plain_scales(table)
    else:
        may_log = np.array([c.role == "number" and not c.date for c in numbers + ordered], bool)
        scales = balanced_scales(table, may_log)
    features = [_feature(c, "pixel" if plan.image_shape else "number") for c in numbers]
    features += [_feature(c, "number") for c in ordered]

    groups = [[c] for c in plan.features if c.role == "text"] + ([counted] if counted else [])
    bags = [_fit_bag(group, values, seed) for group in groups]
    design = _Design(
        features=(*features, *(feature for _, _, added in bags for feature in added)),
        numbers=names,
        ranks=ranks,
        bags=tuple(bag for bag, _, _ in bags),
        category_weight=scaling.category_weight or (1.0 if plain else CATEGORY_WEIGHT),
        image_shape=plan.image_shape,
    )
    return Encoder(_with_levels(design, plan), scales, tuple(fitted for _, fitted, _ in bags))


def _split_numbers(
    plan: Plan, values: pd.DataFrame, plain: bool
) -> tuple[list[Column], list[Column]]:
    """The number columns that are measurements, and those that together are a bag of words."""
    columns = [c for c in plan.features if c.role == "number"]
    if plain or plan.image_shape:
        return columns, []
    counted = terms.term_columns(_numbers(values, tuple(c.name for c in columns)))
    marked = list(zip(columns, counted, strict=True))
    return [c for c, is_term in marked if not is_term], [c for c, is_term in marked if is_term]


def _fit_bag(
    columns: list[Column], values: pd.DataFrame, seed: int
) -> tuple[_Bag, terms.Projection, list[_Feature]]:
    if columns[0].role == "text":
        bag = _Bag((columns[0].name,), terms.fit_vocabulary(values[columns[0].name]))
        projection = terms.fit_projection(bag.counts(values), 1.0, seed)
        return bag, projection, [_feature(columns[0], "component")] * projection.axes.shape[1]
    bag = _Bag(tuple(c.name for c in columns))
    weights = np.array([c.weight for c in columns])
    projection = terms.fit_projection(bag.counts(values), weights, seed)
    leading = [columns[i] for i in np.abs(projection.axes).argmax(axis=0)]
    return bag, projection, [_Feature(c.name, "component", 1.0, c.view or "text") for c in leading]


def _with_levels(design: _Design, plan: Plan) -> _Design:
    """Append a feature for each level, and each pool of rare levels, that has none yet."""
    features, categories = list(design.features), dict(design.categories)

    def appended(column: Column) -> int:
        features.append(_feature(column, "level"))
        return len(features) - 1

    for column in (c for c in plan.features if c.role == "category" and not c.ordered):
        known = categories.get(column.name, _Slots())
        new = {level: appended(column) for level in column.levels if level not in known.levels}
        pooled = appended(column) if column.rare and known.pooled is None else known.pooled
        categories[column.name] = _Slots(known.levels | new, pooled)
    return msgspec.structs.replace(design, features=tuple(features), categories=categories)


def _feature(column: Column, kind: Kind) -> _Feature:
    view = {"level": "categories", "component": "text"}.get(kind, "numbers")
    return _Feature(column.name, kind, column.weight, column.view or view)


def _numbers(values: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    """A new [columns, rows] float64 array."""
    return values[list(names)].to_numpy(np.float64).T.copy()


def _numbers_and_ranks(
    values: pd.DataFrame, names: tuple[str, ...], ranks: dict[str, tuple[str, ...]]
) -> Floats:
    table = np.empty((len(names) + len(ranks), len(values)))
    table[: len(names)] = values[list(names)].to_numpy(np.float64).T
    for row, (name, levels) in enumerate(ranks.items(), len(names)):
        rank_of = {level: rank for rank, level in enumerate(levels)}
        table[row] = _look_up(values[name], rank_of, None, absent=np.nan)
    return table


def _look_up(column: Any, known: dict[str, int], other: int | None, absent: float) -> Any:
    """Map a Categorical by its levels' names; a missing cell, whose code is -1, gets `absent`."""
    cells, unknown = column.array, absent if other is None else other
    by_code = [known.get(level, unknown) for level in cells.categories.tolist()]
    return np.array([*by_code, absent])[cells.codes]
