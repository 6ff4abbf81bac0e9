"""Which columns deserve a reader's attention, and whether the wrong one decides the segments."""

import heapq
import re
from typing import Literal

import msgspec

from carclust.features.plan import Column, Plan
from carclust.insight.naming.english import is_plural
from carclust.insight.naming.levels import says_kind
from carclust.insight.naming.names import Description
from carclust.insight.naming.sources import table_noun
from carclust.insight.profiles.measure import SegmentStats
from carclust.insight.wording import (
    display_name,
    is_brand,
    is_dated,
    is_popularity,
    is_price,
    price_column,
    prominence,
)

WELL_FILLED = 2 / 3  # a column with fewer cells than this cannot speak for the table
_SYNONYMS = 0.85  # the squared correlation past which two columns say one thing
_MAIN_COLUMNS = 6
_LEADING = 6
_CONSIDERED = 200  # columns of a wide table
_LEADS = 16
_DULL = re.compile(r"^column \d+$|\b(?:rank|ranking|month|day|week|code)$|\(\d\)$", re.IGNORECASE)


class Driver(msgspec.Struct, frozen=True, kw_only=True):
    """A column that decides the segments, though the user is unlikely to want it to."""

    column: str
    origin: str  # the input column that it is read from
    kind: Literal["date", "category", "number"]
    explained: float


def leading_columns(survey: SegmentStats) -> list[str]:
    """The best explained columns among those that most rows have."""
    return [name for name in survey.explained if survey.filled[name] >= WELL_FILLED][:_LEADING]


def leads(
    plan: Plan, columns: list[Column], survey: SegmentStats, contrasts: list[dict[str, float]]
) -> list[dict[str, float]]:
    """For each segment, the columns that may give it a trait, and how much each would interest."""
    by_name = {column.name: column for column in columns}
    names = list(survey.explained)[:_CONSIDERED]
    for contrast in contrasts if len(by_name) > _CONSIDERED else ():
        names += heapq.nlargest(3, contrast, key=lambda name: abs(contrast[name]))
    names = [name for name in dict.fromkeys(names) if not is_price(by_name[name])]
    price = price_column(plan)
    paid_for = survey.likeness(price.name, names) if price else {}
    interest = {
        name: _interest(by_name[name], paid_for.get(name)) * (0.8 + 0.3 * survey.explained[name])
        for name in names
    }
    found = []
    for contrast in contrasts:
        merit = {n: interest[n] * (abs(contrast[n]) + survey.explained[n] / 2) for n in names}
        found.append({n: interest[n] for n in heapq.nlargest(_LEADS, merit, key=merit.__getitem__)})
    return found


def _interest(column: Column, link_to_price: float | None) -> float:
    """What goes with the price is what buyers pay for, and a short header is a familiar one."""
    name = display_name(column)
    interest = prominence(column) * (1 if link_to_price is None else 0.75 + 0.45 * link_to_price)
    if is_dated(column) or is_brand(column):
        interest = max(interest, 1)
    is_cryptic = len(name) < 6 and name.isascii() and not (column.unit or is_plural(name))
    if column.role == "number" and not column.display and not is_dated(column):
        is_dull = is_popularity(column) or _DULL.search(name) or len(name) == 1
        interest *= 0.5 if is_dull else 0.75 if is_cryptic else 1
    return interest * (1 if column.display else 0.92 ** max(len(name.split()) - 2, 0))


def main_columns(
    plan: Plan, columns: list[Column], survey: SegmentStats, descriptions: list[Description]
) -> list[Column]:
    """One price, then what the names use and the segments explain.

    Near-copies come last, and after them the columns that are mostly blank.
    """
    by_name = {column.name: column for column in columns}
    best = list(survey.explained)[:_CONSIDERED]
    merit = {name: survey.explained[name] * prominence(by_name[name]) for name in best}
    for description in descriptions:
        for claim in description.named:
            if (name := claim.column.name) in by_name:
                merit[name] = merit.get(name, 0) + 1.5 / len(descriptions)
    price = price_column(plan)
    if price and price.name in by_name:
        merit[price.name] = float("inf")
    ranked = sorted(merit, key=lambda name: -merit[name])
    full = [name for name in ranked if survey.filled[name] >= 0.5]
    chosen: list[str] = []
    for name in full[: 4 * _MAIN_COLUMNS]:
        is_copy = any(like > _SYNONYMS for like in survey.likeness(name, chosen).values())
        if not is_copy and (by_name[name] is price or not is_price(by_name[name])):
            chosen.append(name)
    return [by_name[name] for name in list(dict.fromkeys([*chosen, *full] or ranked))][
        :_MAIN_COLUMNS
    ]


def driver(plan: Plan, survey: SegmentStats) -> Driver | None:
    """The date that the segments follow, or the one minor column that they repeat."""
    features = {c.name: c for c in plan.features if survey.filled[c.name] >= 0.5}
    ranked = [features[name] for name in survey.explained if name in features]
    if len({column.origin for column in ranked}) < 3 or plan.image_shape:
        return None
    share, price = survey.explained, price_column(plan)
    for place, column in enumerate(ranked[: max(3, len(ranked) // 4)]):
        outdoes = share[column.name] > share.get(price.name, 0) + 0.1 if price else place < 3
        if is_dated(column) and share[column.name] >= 0.5 and outdoes and column.weight <= 1:
            return Driver(
                column=column.name, origin=column.origin, kind="date", explained=share[column.name]
            )
    top = ranked[0]
    rest = max(share[column.name] for column in ranked if column.origin != top.origin)
    is_major = prominence(top) > 1 or top.role == "text" or says_kind(top, table_noun(plan))
    if is_major or share[top.name] < 0.7 or rest > share[top.name] / 2:
        return None
    kind: Literal["category", "number"] = "category" if top.role == "category" else "number"
    return Driver(column=top.name, origin=top.origin, kind=kind, explained=share[top.name])
