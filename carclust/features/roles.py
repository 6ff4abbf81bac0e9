"""Giving one column its role."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.errors import InputError
from carclust.features import identifiers
from carclust.features.categories import MOST_LEVELS, count_levels, misspellings, with_levels
from carclust.features.cells import as_text, counted, level_key, quoted, rewritten, spread_over
from carclust.features.infer_numbers import FEW_LEVELS, Trial, try_numbers
from carclust.features.plan import Column
from carclust.features.rules import Rule

MOSTLY_EMPTY = 0.9
PROSE_WORDS = 8
MANY_LEVELS = 250


@dataclass(frozen=True)
class Setting:
    """What the rest of the table says about a column."""

    rows: int
    elsewhere: list[str]  # its cells outside the sample
    na_is_missing: bool
    pandas_index: bool  # it comes first and has no name, in a table that has names
    pixels: bool


@dataclass(frozen=True)
class Finding:
    """A column's role, and what to tell the user."""

    column: Column
    warning: str = ""
    far: str = ""  # values far out of line
    distinct_names: int = 0  # if the column could name a row


def decide(cells: pa.Array, column: Column, rule: Rule, setting: Setting) -> Finding:
    """Decide on `column`, which has the recipe's steps and no role yet."""
    if rule.bins and rule.role in (None, "category"):
        return _binned(cells, column, rule)
    if rule.role == "number" or not (rule.role or rule.order or identifiers.is_code(column.name)):
        trial = try_numbers(cells, column, forced=bool(rule.role))
        if trial and (trial.fits or rule.role):
            return _as_numbers(trial, cells, rule, setting)
        if trial and trial.column.date:
            return _left_out(trial.column, "dates in an unknown order", trial.doubt)
        finding = _as_words(cells, column, rule, setting)
        if (
            trial
            and trial.doubt
            and finding.distinct_names
            and not identifiers.naming_strength(column.name)
        ):
            return _left_out(column, "a mix of numbers and other cells", trial.doubt)
        return finding
    return _as_words(cells, column, rule, setting)


def _left_out(column: Column, reason: str, why: str = "", names: int = 0) -> Finding:
    ignored = Column(
        name=column.name,
        role="ignored",
        reason=reason,
        source=column.source,
        missing=column.missing,
    )
    return Finding(ignored, why and f"{column.name} is left out: {why}.", distinct_names=names)


def _too_little(column: Column, rows: int, varies: bool, rule: Rule) -> Finding | None:
    """Leave out a column that is empty, constant or, unless the user asked for it, nearly empty."""
    if column.missing == rows or not varies:
        reason = "empty" if column.missing == rows else "constant"
        return _left_out(column, reason, f"it is {reason}" if rule.role else "")
    if column.missing > MOSTLY_EMPTY * rows and not rule.role:
        return _left_out(column, f"{column.missing / rows:.0%} empty")
    return None


def _as_numbers(trial: Trial, cells: pa.Array, rule: Rule, setting: Setting) -> Finding:
    column, ordered = trial.column, trial.ordered
    _refuse_if_unread(trial, cells)
    if len(ordered) and not rule.role and not column.date and not column.unit:
        rows = setting.rows * len(ordered) // len(cells)
        reason = identifiers.numbering(column.name, ordered, rows, setting.pandas_index)
        if reason:
            return _left_out(column, reason, names=np.count_nonzero(np.diff(ordered)) + 1)
    if setting.pixels and len(ordered):
        return Finding(replace(column, reason="a pixel"))
    varies = bool(len(ordered) and ordered[0] < ordered[-1])
    if finding := _too_little(column, len(cells), varies, rule):
        return finding
    if not len(far := trial.far) or not column.span:
        return Finding(column)
    low, high, example = (_shown(column, value) for value in (*column.span, max(far, key=abs)))
    return Finding(
        column, far=f"{column.name} has {len(far):,}, such as {example} among {low} to {high}"
    )


def _shown(column: Column, value: float) -> str:
    return str(np.datetime64(int(value), "D")) if column.date else f"{value:.10g}"


def _refuse_if_unread(trial: Trial, cells: pa.Array) -> None:
    name = trial.column.origin
    if trial.column.date and not trial.fits:
        raise InputError(f"Cannot read {name} as dates: {trial.doubt}.")
    if not trial.fits and trial.column.unreadable and not len(trial.ordered):
        example = max(as_text(spread_over(cells, 1000)).fill_null("").to_pylist(), key=len)
        raise InputError(
            f"Cannot read {name} as numbers: its cells are like {quoted(example)}. "
            "Make it a category, or ignore it."
        )


def _binned(cells: pa.Array, column: Column, rule: Rule) -> Finding:
    trial = try_numbers(cells, column, forced=True)
    assert trial is not None
    _refuse_if_unread(trial, cells)
    edges = [f"{edge:.15g}" for edge in rule.bins]
    between = [f"{low} to {high}" for low, high in pairwise(edges)]
    levels = rule.order or (f"up to {edges[0]}", *between, f"over {edges[-1]}")
    reason = f"{column.origin} cut into {len(levels)} ranks"
    column = replace(
        trial.column, role="category", reason=reason, bins=rule.bins, levels=levels, ordered=True
    )
    return _too_little(column, len(cells), True, Rule()) or Finding(column)


def _as_words(cells: pa.Array, column: Column, rule: Rule, setting: Setting) -> Finding:
    text = rewritten(cells, column)
    glance = spread_over(text.filter(pc.not_equal(text, "")), 500)
    if not rule.role and len(glance) and (kind := identifiers.addresses(glance)):
        return _left_out(column, kind)
    if rule.role == "text" or (not rule.role and _is_prose(glance, column.name)):
        column = replace(
            column,
            role="text",
            reason="prose",
            missing=len(text) - pc.not_equal(text, "").true_count,
        )
        return _too_little(column, len(cells), len(text.unique()) > 1, rule) or Finding(column)
    counts = count_levels(cells, column, setting.na_is_missing)
    column = replace(column, role="category", missing=len(cells) - sum(counts.values()))
    if not rule.role and identifiers.is_identifier(column.name):
        return _left_out(column, "an identifier, by its name", names=len(counts))
    varies = len(counts) > 1 or len(with_levels(column, counts, setting.elsewhere).rare) > 0
    if finding := _too_little(column, len(cells), varies, rule):
        return finding
    if not rule.role and not rule.order and _are_names(list(counts.values())):
        reason = f"names or codes: {len(counts):,} distinct in {counted(len(cells), 'row')}"
        return _left_out(column, reason, names=len(counts))
    if setting.pixels and not rule.role:
        return _left_out(column, "not a pixel")
    if rule.order:
        return _ranked(column, rule.order, counts)
    column = with_levels(column, counts, setting.elsewhere)
    reason = counted(len(column.levels), "level")
    reason += f", and {len(column.rare):,} rare ones pooled" * bool(column.rare)
    if column.first_word:
        reason = f"the first word of {column.origin}: {reason}"
    return Finding(replace(column, reason=reason, misspelt=misspellings(counts)))


def _ranked(column: Column, order: tuple[str, ...], counts: dict[str, int]) -> Finding:
    keys = {level_key(level) for level in order}
    unlisted = [level for level in counts if level_key(level) not in keys]
    if unlisted:
        raise InputError(
            f"The order of {column.name} in the recipe lacks {quoted(unlisted[0])}. "
            "Add it to order, aliases or missing."
        )
    return Finding(replace(column, levels=order, ordered=True, reason=f"{len(order)} ranks"))


def _is_prose(glance: pa.Array, header: str) -> bool:
    """Long and mostly distinct cells. Chinese and Japanese have a word in about three signs."""
    if len(glance.unique()) <= min(0.5 * len(glance), 2 * MOST_LEVELS):
        return False
    starts = pc.utf8_slice_codeunits(glance, 0, 400)
    words = pc.count_substring_regex(starts, r"[\p{Han}\p{Hiragana}\p{Katakana}]{3}|\pL{2,}")
    needed = 3 * PROSE_WORDS if identifiers.naming_strength(header) else PROSE_WORDS
    return bool(pc.mean(words).as_py() >= needed)


def _are_names(counts: list[int]) -> bool:
    """Levels that seldom repeat, or hundreds of which the commonest cover under half the rows."""
    filled = sum(counts)
    if len(counts) > MANY_LEVELS and sum(counts[:MOST_LEVELS]) < 0.5 * filled:
        return True
    return len(counts) > max(0.5 * filled, FEW_LEVELS) or len(counts) > max(0.85 * filled, 2)
