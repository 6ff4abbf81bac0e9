"""Giving one column its role."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Floats
from carclust.errors import InputError
from carclust.features.infer import identifiers
from carclust.features.infer.numbers import FEW_LEVELS, NumberAttempt, try_numbers
from carclust.features.infer.placeholders import shown, without_placeholders
from carclust.features.parse.cells import (
    TICKS,
    level_key,
    pluralise,
    quoted,
    rewritten,
    spread_over,
)
from carclust.features.parse.levels import (
    MOST_KNOWN,
    MOST_LEVELS,
    count_levels,
    misspellings,
    with_levels,
)
from carclust.features.parse.numbers.values import FREE
from carclust.features.plan import Column
from carclust.features.recipe.schema import Rule
from carclust.tables.cells import as_text, content

MOSTLY_EMPTY = 0.9
PROSE_WORDS = 8
MANY_LEVELS = 250


class ColumnContext(NamedTuple):
    """What the rest of the table says about a column."""

    rows: int
    elsewhere: list[str]  # its cells outside the sample
    na_is_missing: bool
    pandas_index: bool  # it comes first and has no name, in a table that has names
    pixels: bool


class RoleDecision(NamedTuple):
    """A column's role, and what to tell the user."""

    column: Column
    warning: str = ""
    far: str = ""  # values far out of line
    unclear: str = ""  # a cell whose decimal mark had to be guessed
    distinct_names: int = 0  # if the column could name a row
    mixed: bool = False  # left out since only some of its cells are numbers


def decide(cells: pa.Array, column: Column, rule: Rule, context: ColumnContext) -> RoleDecision:
    """Decide on `column`, which has the recipe's steps and no role yet."""
    if rule.bins and rule.role in (None, "category"):
        return _binned(cells, column, rule)
    if rule.role == "number" or not (rule.role or rule.order or identifiers.is_code(column.name)):
        attempt = try_numbers(cells, column, forced=bool(rule.role))
        if attempt and (attempt.fits or rule.role):
            return _as_numbers(attempt, cells, rule, context)
        if attempt and attempt.column.date:
            return _left_out(attempt.column, "dates in an unknown order", attempt.doubt)
        decision = _as_words(cells, column, rule, context)
        unexplained = decision.distinct_names and not identifiers.naming_strength(column.name)
        if attempt and attempt.doubt and unexplained:
            decision = _left_out(column, "a mix of numbers and other cells", attempt.doubt)
            return decision._replace(mixed=True)
        return decision
    return _as_words(cells, column, rule, context)


def decide_volume(cells: pa.Array, column: Column, rule: Rule) -> RoleDecision:
    """Units sold are numbers, however few, equal or far apart they are, and 0 is one."""
    attempt = try_numbers(cells, replace(column, feature=False), forced=True)
    if not attempt or attempt.column.date or not len(attempt.ordered):
        raise InputError(f"{column.name} holds no numbers. Give --volume a column of units sold.")
    column = replace(attempt.column, reason="the volume, used only for sizing")
    column, _ = without_placeholders(column, attempt.ordered, rule.placeholders, real_zeros=True)
    return RoleDecision(column)


def decide_within(
    cells: pa.Array, column: Column, rule: Rule, context: ColumnContext
) -> RoleDecision:
    """The years or groups that rows are compared within: numbers, dates or else levels."""
    rule = replace(rule, role=rule.role if rule.role in ("number", "category") else None)
    column = replace(column, feature=True)
    decision = decide(cells, column, rule, context)
    if decision.column.role not in ("number", "category"):
        decision = decide(cells, column, replace(rule, role="category"), context)
    if not decision.column.parsed:
        raise InputError(
            f"Cannot compare within {column.name}, since it is {decision.column.reason}. "
            "Give --within a column of years or groups."
        )
    reason = f"{decision.column.reason}; rows are compared within it"
    return decision._replace(column=replace(decision.column, feature=False, reason=reason))


def _left_out(column: Column, reason: str, why: str = "", names: int = 0) -> RoleDecision:
    ignored = Column(
        name=column.name,
        role="ignored",
        reason=reason,
        source=column.source,
        missing=column.missing,
    )
    return RoleDecision(ignored, why and f"{column.name} is left out: {why}.", distinct_names=names)


def _too_little(column: Column, rows: int, varies: bool, rule: Rule) -> RoleDecision | None:
    """Leave out a column that is empty, constant or, unless the user asked for it, nearly empty."""
    if column.missing == rows or not varies:
        reason = "empty" if column.missing == rows else "constant"
        return _left_out(column, reason, f"it is {reason}" if rule.role else "")
    if column.missing > MOSTLY_EMPTY * rows and not rule.role:
        return _left_out(column, f"{column.missing / rows:.0%} empty")
    return None


def _as_numbers(
    attempt: NumberAttempt, cells: pa.Array, rule: Rule, context: ColumnContext
) -> RoleDecision:
    column, ordered = attempt.column, attempt.ordered
    _refuse_if_unread(attempt, cells)
    if len(ordered) and not rule.role and not column.date and not column.unit:
        rows = context.rows * len(ordered) // len(cells)
        reason = identifiers.numbering(column.name, ordered, rows, context.pandas_index)
        if reason:
            return _left_out(column, reason, names=len(np.unique(ordered)))
    if context.pixels and len(ordered):
        return RoleDecision(replace(column, reason="a pixel"))
    has_free = _has_free(cells, ordered)
    column, ordered = without_placeholders(column, ordered, rule.placeholders, has_free)
    attempt = NumberAttempt(column, ordered)
    varies = bool(len(ordered) and ordered[0] < ordered[-1])
    if decision := _too_little(column, len(cells), varies, rule):
        return decision
    if not column.feature:
        column = replace(column, reason=f"{column.reason}; not itself a feature")
    if not len(far := attempt.far) or not column.span:
        return RoleDecision(column)
    low, high, example = (shown(column, value) for value in (*column.span, max(far, key=abs)))
    return RoleDecision(
        column, far=f"{column.name} has {len(far):,}, such as {example} among {low} to {high}"
    )


def _has_free(cells: pa.Array, ordered: Floats) -> bool:
    if cells.type != pa.string() or not len(ordered) or ordered[0] > 0:
        return False
    raw = content(cells).translate(None, b"0123456789.-").lower()
    return any(word.encode() in raw for word in FREE)


def _refuse_if_unread(attempt: NumberAttempt, cells: pa.Array) -> None:
    name = attempt.column.origin
    if attempt.column.date and not attempt.fits:
        raise InputError(f"Cannot read {name} as dates: {attempt.doubt}.")
    if not attempt.fits and attempt.column.unreadable and not len(attempt.ordered):
        example = max(as_text(spread_over(cells, 1000)).to_pylist(), key=len)
        raise InputError(
            f"Cannot read {name} as numbers: its cells are like {quoted(example)}. "
            "Make it a category, or ignore it."
        )


def _binned(cells: pa.Array, column: Column, rule: Rule) -> RoleDecision:
    attempt = try_numbers(cells, column, forced=True)
    assert attempt is not None
    _refuse_if_unread(attempt, cells)
    column, _ = without_placeholders(attempt.column, attempt.ordered, rule.placeholders)
    edges = [f"{edge:.15g}" for edge in rule.bins]
    between = [f"{low} to {high}" for low, high in pairwise(edges)]
    levels = rule.order or (f"up to {edges[0]}", *between, f"over {edges[-1]}")
    reason = f"{column.origin} cut into {len(levels)} ranks"
    column = replace(
        column, role="category", reason=reason, bins=rule.bins, levels=levels, ordered=True
    )
    return _too_little(column, len(cells), True, Rule()) or RoleDecision(column)


def _as_words(cells: pa.Array, column: Column, rule: Rule, context: ColumnContext) -> RoleDecision:
    text = rewritten(cells, column)
    filled = text.filter(pc.not_equal(text, ""))
    column, glance = replace(column, missing=len(text) - len(filled)), spread_over(filled, 500)
    if not rule.role and len(glance) and (kind := identifiers.addresses(glance)):
        return _left_out(column, kind)
    if rule.role == "text" or (not rule.role and _is_prose(glance, column.name)):
        column = replace(column, role="text", reason="prose")
        return _too_little(column, len(cells), len(text.unique()) > 1, rule) or RoleDecision(column)
    if not rule.role and not rule.order:
        as_typed = np.sort(filled.value_counts().field("counts").to_numpy())[::-1].tolist()
        if identifiers.is_identifier(column.name):
            return _left_out(column, "an identifier, by its name", names=len(as_typed))
        if len(as_typed) > MOST_KNOWN and (names := _as_names(column, as_typed)):
            return names  # without tidying each of them
    return _as_category(cells, column, rule, context)


def _as_category(
    cells: pa.Array, column: Column, rule: Rule, context: ColumnContext
) -> RoleDecision:
    counts = count_levels(cells, column, context.na_is_missing)
    if _is_ticked(counts, len(cells)):
        column = replace(column, aliases={"": "no"} | column.aliases)
        counts = count_levels(cells, column, context.na_is_missing)
    column = replace(column, role="category", missing=len(cells) - sum(counts.values()))
    levelled = with_levels(column, counts, context.elsewhere)
    if decision := _too_little(column, len(cells), len(levelled.levels + levelled.rare) > 1, rule):
        return decision
    if rule.order:
        return _ranked(column, rule.order, counts)
    if not rule.role and (names := _as_names(column, list(counts.values()))):
        return names
    if not rule.role and context.pixels:
        return _left_out(column, "not a pixel")
    reason = pluralise(len(levelled.levels), "level")
    if levelled.rare:
        reason += f", and {len(levelled.rare):,} more pooled"
    if column.first_word:
        reason = f"the first word of {column.origin}: {reason}"
    return RoleDecision(replace(levelled, reason=reason, misspelt=misspellings(counts)))


def _ranked(column: Column, order: tuple[str, ...], counts: dict[str, int]) -> RoleDecision:
    keys = {level_key(level) for level in order}
    unlisted = [level for level in counts if level_key(level) not in keys]
    if unlisted:
        raise InputError(
            f"The order of {column.name} in the recipe lacks {quoted(unlisted[0])}. "
            "Add it to order, aliases or missing."
        )
    return RoleDecision(replace(column, levels=order, ordered=True, reason=f"{len(order)} ranks"))


def _is_prose(glance: pa.Array, header: str) -> bool:
    """Long and mostly distinct cells. Chinese and Japanese have a word in about three signs."""
    if len(glance.unique()) <= min(0.5 * len(glance), 2 * MOST_LEVELS):
        return False
    starts = pc.utf8_slice_codeunits(glance, 0, 400)
    words = pc.count_substring_regex(starts, r"[\p{Han}\p{Hiragana}\p{Katakana}]{3}|\pL{2,}")
    needed = 3 * PROSE_WORDS if identifiers.naming_strength(header) else PROSE_WORDS
    return bool(pc.mean(words).as_py() >= needed)


def _is_ticked(counts: dict[str, int], rows: int) -> bool:
    """Whether the column is a tick in some rows and blank in many, where blank means no."""
    return (
        len(counts) == 1
        and level_key(next(iter(counts))) in TICKS
        and sum(counts.values()) < 0.9 * rows
    )


def _as_names(column: Column, counts: list[int]) -> RoleDecision | None:
    """Levels that seldom repeat, or hundreds of which the commonest cover under half the rows."""
    filled, levels = sum(counts), len(counts)
    scattered = levels > MANY_LEVELS and sum(counts[:MOST_LEVELS]) < 0.5 * filled
    if not (scattered or levels > max(0.5 * filled, FEW_LEVELS) or levels > max(0.85 * filled, 2)):
        return None
    reason = f"names or codes: {levels:,} distinct in {pluralise(filled, 'cell')}"
    # It keeps the recipe's steps, such as its weight, in case it is taken in as titles.
    names = replace(column, role="ignored", reason=reason, is_name=True)
    return RoleDecision(names, distinct_names=levels)
