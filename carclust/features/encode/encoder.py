"""Parsed values to the float32 matrix that methods see. A row's features depend on it alone."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Arrays, Bools, Floats, Ints
from carclust.features.encode import text
from carclust.features.encode.blanks import Filler
from carclust.features.encode.design import Bag, Design, look_up, numbers_of
from carclust.features.encode.scaling import Scales
from carclust.features.encode.within import GroupScales, group_of, is_new_period, with_new_groups
from carclust.features.layout import Layout
from carclust.features.plan import Plan

TEXT_WEIGHT = 0.35  # text that does not lead has about the variance of three number columns


@dataclass(frozen=True)
class Encoder:
    """Turns the values of a plan's columns into features."""

    design: Design
    scales: Scales
    projections: tuple[text.Projection, ...]
    groups: GroupScales | None = None
    filler: Filler | None = None  # without one, a blank is the median, or no level

    @cached_property
    def layout(self) -> Layout:
        design = self.design
        sources, kinds, weights, views, balance = zip(
            *map(msgspec.structs.astuple, design.features), strict=True
        )
        return Layout(
            *(sources, kinds, weights, views, design.image_shape, design.category_weight, balance),
            text_leads=design.text_leads,
            blank_shares=tuple(self.filler.blank_shares.tolist()) if self.filler else (),
            with_blanks=self.filler.with_blanks if self.filler else None,
        )

    def encode(self, values: pd.DataFrame) -> tuple[Floats, Floats]:
        """The features, and the share of each row that is known, from 0 to 1."""
        return self.read(values)[:2]

    def read(self, values: pd.DataFrame) -> tuple[Floats, Floats, dict[str, Bools]]:
        """What `encode` gives, and by column, the rows whose words or year the fit never saw."""
        x, blank = self.unfilled(values)
        known = self.filler.fill(x, blank) if self.filler else np.ones(len(x), np.float32)
        unseen = self._unseen_texts(values, blank)
        if self.groups and (within := self.design.within):
            known[group_of(within, values) < 0] *= self.groups.known_without_group
            unseen[within.column] = is_new_period(within, values)
        return x, known, {name: rows for name, rows in unseen.items() if rows.any()}

    def _unseen_texts(self, values: pd.DataFrame, blank: Bools) -> dict[str, Bools]:
        bags, place = self.design.bags, len(self.scales.fill)
        if not bags or bags[0].vocabulary is None or not (empty := blank[place].copy()).any():
            return {}
        empty[empty] = np.diff(self.tf_idf(0, values[empty]).indptr) == 0
        return {
            name: empty & (values[name].fillna("") != "").to_numpy() for name in bags[0].columns
        }

    def transform(self, values: pd.DataFrame) -> Floats:
        """Return [rows, features] float32."""
        return self.encode(values)[0]

    def unfilled(self, values: pd.DataFrame) -> tuple[Floats, Bools]:
        """The features before blanks are filled, and [columns, rows]: the cells that are blank."""
        design, weights = self.design, self.layout.scales
        x = np.zeros((len(values), len(weights)), np.float32)
        numbers = numbers_of(values, design.numbers, design.ranks)
        blank = [np.isnan(numbers)]
        scaled, end = self.scales.apply(numbers), len(numbers)
        if self.groups and design.within:
            self.groups.apply(scaled, design.within, values)
        scaled *= weights[:end, None]
        x[:, :end] = scaled.T
        for index, projection in enumerate(self.projections):
            start, end = end, end + projection.axes.shape[1]
            components, empty = projection.apply(self.tf_idf(index, values))
            np.multiply(components, np.float32(TEXT_WEIGHT * weights[start]), out=x[:, start:end])
            blank.append(empty[None])
        row_starts = np.arange(len(x)) * x.shape[1]
        for name, slots in design.categories.items():
            feature = look_up(values[name], slots.levels, slots.pooled, absent=-1)
            cells = (row_starts + feature)[feature >= 0]
            x.ravel()[cells] = design.category_weight * weights[slots.features[:1]].sum()
            blank.append(values[name].isna().to_numpy()[None])
        return x, np.concatenate(blank)

    def tf_idf(self, index: int, values: pd.DataFrame) -> text.Counts:
        """The weighted terms of one of the design's bags."""
        bag, vocabulary = self.design.bags[index], self._vocabularies[index]
        return weighted_terms(bag, counts_of(bag, vocabulary, values), self.projections[index].idf)

    @cached_property
    def _vocabularies(self) -> list[pa.Array]:
        return [pa.array(bag.vocabulary or (), pa.large_string()) for bag in self.design.bags]

    def extended(self, plan: Plan, values: pd.DataFrame | None = None) -> "Encoder":
        """This encoder with its scales frozen, a feature at the end for each new level, and
        scales for each new year or group of `values`.
        """
        design, groups = self.design.with_levels(plan), self.groups
        if groups and design.within and values is not None:
            numbers = numbers_of(values, design.numbers, design.ranks)
            scaled = np.where(np.isnan(numbers), np.nan, self.scales.apply(numbers.copy()))
            within, groups = with_new_groups(design.within, groups, scaled, values)
            design = msgspec.structs.replace(design, within=within)
        grown = replace(self, design=design, groups=groups)
        return replace(grown, filler=self.filler and self.filler.widened(grown.columns))

    @property
    def columns(self) -> Ints:
        """For each feature, its column's place among the blanks that `unfilled` gives."""
        design = self.design
        widths = [1] * len(self.scales.fill) + [p.axes.shape[1] for p in self.projections]
        places = np.zeros(len(design.features), np.int64)
        places[: sum(widths)] = np.repeat(np.arange(len(widths)), widths)
        for place, slots in enumerate(design.categories.values(), len(widths)):
            places[slots.features] = place
        return places

    def export(self) -> tuple[dict[str, Any], Arrays]:
        """The encoder as JSON-able data and plain arrays."""
        parts: dict[str, Any] = {f"bag{i}": p for i, p in enumerate(self.projections)}
        parts |= {"scales": self.scales, "groups": self.groups, "filler": self.filler}
        arrays = {
            f"{name}_{field.name}": getattr(part, field.name)
            for name, part in parts.items()
            for field in (fields(part) if part else ())
        }
        return msgspec.to_builtins(self.design), arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> "Encoder":
        """The inverse of `export`."""

        def part(kind: Any, name: str) -> Any:
            keys = [f"{name}_{field.name}" for field in fields(kind)]
            return kind(*(arrays[key] for key in keys)) if keys[0] in arrays else None

        design = msgspec.convert(meta, Design)
        projections = tuple(part(text.Projection, f"bag{i}") for i in range(len(design.bags)))
        optional = part(GroupScales, "groups"), part(Filler, "filler")
        return cls(design, part(Scales, "scales"), projections, *optional)


def counts_of(bag: Bag, vocabulary: pa.Array, values: pd.DataFrame) -> list[text.Counts]:
    """The counts of a bag's terms: in each text column, or in all the count columns."""
    if bag.vocabulary is None:
        return [text.counts_of_numbers(numbers_of(values, bag.columns))]
    return [text.counts_of_texts(values[name], vocabulary, bag.marks) for name in bag.columns]


def weighted_terms(bag: Bag, counts: list[text.Counts], idf: Floats) -> text.Counts:
    """TF-IDF rows, in which a short title counts as much as a long description."""
    first, *rest = (text.tf_idf(part, idf) for part in counts)
    if not rest:
        return first
    parts = zip(rest, bag.shares[1:], strict=True)
    return sum((part * share for part, share in parts), first * bag.shares[0])
