"""Learning an encoder from a sample of parsed rows."""

from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Floats
from carclust.features.encode import text
from carclust.features.encode.balance import balance_of
from carclust.features.encode.blanks import fit_filler
from carclust.features.encode.design import Bag, Design, Feature, feature_of, numbers_of
from carclust.features.encode.encoder import Encoder, counts_of, weighted_terms
from carclust.features.encode.language_model import load_language_model
from carclust.features.encode.meaning import Teacher, text_axes
from carclust.features.encode.scaling import Scales, balanced_scales, pixel_scales, plain_scales
from carclust.features.encode.within import fit_groups, group_of
from carclust.features.plan import Column, Plan
from carclust.observer import Observer
from carclust.settings import Scaling

CATEGORY_WEIGHT = 0.3  # a change of level counts about as much as two deviations of a number

_FittedBag = tuple[Bag, text.Projection, list[Feature]]


def fit_encoder(
    plan: Plan,
    values: pd.DataFrame,
    scaling: Scaling,
    language_model: str | None = None,
    observer: Observer | None = None,
    threads: int | None = None,
) -> Encoder:
    """Learn the scales, vocabulary, levels and balance of the plan's features from `values`."""
    plain = scaling.style == "minmax"
    numbers, counted = _split_numbers(plan, values, plain)
    ordered = [c for c in plan.features if c.role == "category" and c.ordered]
    names, ranks = tuple(c.name for c in numbers), {c.name: c.levels for c in ordered}
    table = numbers_of(values, names, ranks)
    scales = _fit_scales(plan, table, numbers, ordered, plain)
    features = [feature_of(c, "pixel" if plan.image_shape else "number") for c in numbers]
    features += [feature_of(c, "number") for c in ordered]

    bags, teacher = [], Teacher()
    if texts := [c for c in plan.features if c.role == "text"]:
        bag, teacher = _fit_text(texts, values, language_model, threads, observer or Observer())
        bags.append(bag)
    if counted:
        bags.append(_fit_counts(counted, values))

    within, groups = None, None
    if column := next((c for c in plan.columns if c.name == plan.within), None):
        scales = replace(scales, headroom=np.full(len(table), 10.0))  # later years go further
        scaled = np.where(np.isnan(table), np.nan, scales.apply(table.copy()))
        within, groups = fit_groups(column, scaled, values)

    design = Design(
        features=(*features, *(feature for _, _, added in bags for feature in added)),
        numbers=names,
        ranks=ranks,
        bags=tuple(bag for bag, _, _ in bags),
        category_weight=scaling.category_weight or (1.0 if plain else CATEGORY_WEIGHT),
        image_shape=plan.image_shape,
        text_leads=plan.text_leads,
        language_model=teacher.name,
        why_no_language_model=teacher.why_none,
        within=within,
    )
    encoder = Encoder(design.with_levels(plan), scales, tuple(p for _, p, _ in bags), groups)
    return encoder if plain or plan.image_shape else _balanced(encoder, plan, values)


def rebalanced(encoder: Encoder, balance: Floats) -> Encoder:
    """The encoder with another balance of its features."""
    pairs = zip(encoder.design.features, balance.tolist(), strict=True)
    features = tuple(msgspec.structs.replace(feature, balance=b) for feature, b in pairs)
    filler = encoder.filler and encoder.filler.rescaled(balance / encoder.layout.balance)
    design = msgspec.structs.replace(encoder.design, features=features)
    return replace(encoder, design=design, filler=filler)


def _balanced(encoder: Encoder, plan: Plan, values: pd.DataFrame) -> Encoder:
    """Add the filler of blanks, and then the balance."""
    (x, blank), columns, layout = encoder.unfilled(values), encoder.columns, encoder.layout
    origin_of = {column.name: column.origin for column in plan.features}
    origins = dict(zip(columns.tolist(), map(origin_of.get, layout.sources), strict=True))
    cells = pd.factorize(pd.Series([origins.get(c, "") for c in range(len(blank))]))[0]
    filler = fit_filler(x, blank, columns, cells)
    filler.fill(x, blank)
    groups = group_of(within, values) if (within := encoder.design.within) else None
    filled = np.maximum(1 - filler.blank_shares, 0.05)
    x /= layout.scales.astype(np.float32)
    tags = {column.name for column in plan.features if column.tag}
    like_levels = np.array([CATEGORY_WEIGHT if name in tags else 1 for name in layout.sources])
    x *= like_levels.astype(np.float32)
    balance = like_levels * balance_of(x, layout, columns, filled, groups)
    return rebalanced(replace(encoder, filler=filler), balance)


def _split_numbers(
    plan: Plan, values: pd.DataFrame, plain: bool
) -> tuple[list[Column], list[Column]]:
    """The number columns that are measurements, and those that together are a bag of words."""
    columns = [c for c in plan.features if c.role == "number"]
    if plain or plan.image_shape:
        return columns, []
    counted = text.term_columns(numbers_of(values, [c.name for c in columns]))
    marked = list(zip(columns, counted, strict=True))
    return [c for c, is_term in marked if not is_term], [c for c, is_term in marked if is_term]


def _fit_scales(
    plan: Plan, table: Floats, numbers: list[Column], ordered: list[Column], plain: bool
) -> Scales:
    if plan.image_shape:
        return pixel_scales(table, len(numbers))
    if plain:
        return plain_scales(table)
    may_log = np.array([c.role == "number" and not c.date for c in numbers + ordered], bool)
    return balanced_scales(table, may_log)


def _fit_text(
    columns: list[Column],
    values: pd.DataFrame,
    language_model: str | None,
    threads: int | None,
    observer: Observer,
) -> tuple[_FittedBag, Teacher]:
    """All the text columns as one bag, and the language model that taught it."""
    names = [column.name for column in columns]
    distinct = values[names].fillna("").drop_duplicates()
    shortest_first = sorted(names, key=lambda name: distinct[name].str.len().mean())
    joined = distinct[shortest_first[0]]
    for name in shortest_first[1:]:
        joined = joined + " " + distinct[name]
    weights = np.array([column.weight for column in columns])
    shares = tuple((weights / np.linalg.norm(weights)).tolist())
    bag = Bag(tuple(names), text.fit_vocabulary(pa.array(joined)), shares, marks=True)
    counts = counts_of(bag, pa.array(bag.vocabulary, pa.large_string()), distinct)
    idf = text.inverse_frequencies(sum(counts[1:], counts[0]))
    weighted = weighted_terms(bag, counts, idf)
    load = partial(load_language_model, language_model, threads, observer)
    axes, teacher = text_axes(weighted, joined.tolist(), load, observer)
    feature = msgspec.structs.replace(
        feature_of(columns[0], "component"), weight=weights.max().item()
    )
    return (bag, text.projection_on(axes, idf, weighted), [feature] * axes.shape[1]), teacher


def _fit_counts(columns: list[Column], values: pd.DataFrame) -> _FittedBag:
    bag = Bag(tuple(c.name for c in columns))
    counts = text.counts_of_numbers(numbers_of(values, bag.columns))
    idf = text.inverse_frequencies(counts) * [c.weight for c in columns]
    weighted = text.tf_idf(counts, idf)
    axes = text.main_axes(weighted, text.COMPONENTS)
    leading = [columns[i] for i in np.abs(axes).argmax(axis=0)]
    features = [Feature(c.name, "component", 1.0, c.view or "text") for c in leading]
    return bag, text.projection_on(axes, idf, weighted), features
