"""Deciding how much the text counts, and taking in titles where it leads."""

from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec.structs import replace

from carclust.arrays import Floats
from carclust.features.infer.identifiers import naming_strength
from carclust.features.infer.wording import Wording
from carclust.features.parse.cells import rewritten
from carclust.features.parse.reader import RowReader
from carclust.features.plan import Column, Plan
from carclust.features.recipe.schema import Recipe, Rule
from carclust.tables.cells import flat
from carclust.tables.sampling import Sample

LEADING_WORDS = 0.42  # shared words a row, times the root of the number of other columns
HELPING_WORDS = 0.2  # from which a column of names joins text that leads
FEW_COLUMNS = 2  # beside so few, any text leads unless their numbers fall into clear groups
DOCUMENT_WORDS = 20  # a table of such texts alone holds documents, which need no balance
LEAST_TITLES = 6  # a category with fewer levels stays one
CLEAR_GAP = 0.1  # of a number's range, with no row in it
CHANCE = 0.001


def with_titles(plan: Plan, sample: Sample, recipe: Recipe) -> Plan:
    """The plan, with its columns of names as text if the text leads or is all that there is.

    Each column leads by its own merit, so the recipe that pins these roles gives the same plan.
    """
    if plan.image_shape:
        return plan

    @cache
    def wording_of(name: str) -> Wording:
        column = next(c for c in plan.columns if c.name == name)
        return Wording(rewritten(flat(sample.cells.column(column.origin)), column))

    def wording(column: Column) -> Wording:
        return wording_of(column.name)

    texts = [c for c in plan.features if c.role == "text"]
    candidates = texts + _names(plan, recipe)
    trials = [([title], candidates) for title in _repeated_titles(plan, recipe, wording)[:1]]
    for contenders, helpers in [*trials, (candidates, [])]:
        others = [c for c in plan.features if c.role != "text" and c not in contenders]
        if leaders := [c for c in contenders if _leads(wording(c), others, sample, recipe)]:
            taken = [
                c
                for c in contenders + helpers
                if c.parsed or c in leaders or wording(c).shared_words >= HELPING_WORDS
            ]
            share = "the text leads" if others else "the text is all there is"
            short = any(others or wording(c).shared_words < DOCUMENT_WORDS for c in taken)
            return replace(_with(plan, [_as_text(c, share) for c in taken]), text_leads=short)
    return _with(plan, [_as_text(c, "counts as three numbers") for c in texts])


def with_names(plan: Plan, recipe: Recipe) -> Plan:
    """The plan with its columns of names as text, for a fit whose examples will weigh them."""
    if plan.image_shape or any(column.role == "text" for column in plan.features):
        return plan
    return _with(plan, [_as_text(c, "weighed by the examples") for c in _names(plan, recipe)])


def _names(plan: Plan, recipe: Recipe) -> list[Column]:
    """The columns of names on which the user has not decided."""
    return [c for c in plan.columns if c.is_name and not recipe.columns.get(c.name, Rule()).role]


def _repeated_titles(
    plan: Plan, recipe: Recipe, wording: Callable[[Column], Wording]
) -> list[Column]:
    """The categories whose levels are titles: two words under such a header, or else three."""
    is_narrow = len({column.origin for column in plan.features}) <= FEW_COLUMNS + 1
    return [
        c
        for c in plan.features
        if len(c.levels + c.rare) >= LEAST_TITLES
        and not (c.source or c.split or c.ordered or recipe.columns.get(c.name, Rule()).role)
        and ((is_named := naming_strength(c.name) == 2) or is_narrow)
        and wording(c).words >= (1.5 if is_named else 2.5)
    ]


def _leads(wording: Wording, others: list[Column], sample: Sample, recipe: Recipe) -> bool:
    count = len({column.origin for column in others})
    if not count:
        return wording.words >= 1 or wording.repeated_terms >= 1
    is_wordy = wording.shared_words >= LEADING_WORDS * np.sqrt(count)
    if is_wordy and wording.has_topics:
        return True
    if count > FEW_COLUMNS or not (is_wordy or (wording.repeated_terms > 1 and wording.has_topics)):
        return False
    numbers = Plan(columns=tuple(column for column in others if column.role == "number"))
    values = RowReader(numbers, sample.cells.column_names, "", recipe.reading).parse(sample.cells)
    return not any(_has_groups(cells.dropna().to_numpy()) for _, cells in values.values.items())


def _has_groups(numbers: Floats) -> bool:
    """Whether the middle of these numbers has a gap that chance would not leave, in logs or not."""
    distinct = np.unique(numbers)
    middle = distinct[len(distinct) // 10 : len(distinct) - len(distinct) // 10]
    if len(middle) < 3:
        return False
    scales = [middle, np.log(middle)] if middle[0] > 0 else [middle]
    gap = min(np.diff(scale).max() / np.ptp(scale) for scale in scales)
    return bool(gap > CLEAR_GAP and len(middle) * (1 - gap) ** (len(middle) - 2) < CHANCE)


def _as_text(column: Column, share: str) -> Column:
    reason = f"{column.reason if column.role == 'text' else 'titles'}; {share}"
    return replace(
        column, role="text", is_name=False, reason=reason, levels=(), rare=(), misspelt={}
    )


def _with(plan: Plan, columns: list[Column]) -> Plan:
    changed = {column.name: column for column in columns}
    return replace(plan, columns=tuple(changed.get(c.name, c) for c in plan.columns))
