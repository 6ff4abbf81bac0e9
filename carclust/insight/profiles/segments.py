"""What each segment is like, in the table's own columns and units."""

from collections.abc import Sequence

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.profiles.measure import SegmentStats, Value
from carclust.insight.profiles.names import SYNONYMS, Namer, Pick
from carclust.insight.stats import (
    affordable_rows,
    members,
    stratified_sample,
)
from carclust.insight.wording import is_price, prominence, shorten, show

_MAIN_COLUMNS = 6
_TYPICAL_ROWS = 3
_LEVELS_OF_A_BRAND = 10
_MOST_ROWS, _MOST_TEXTS = 20_000, 3000


class Trait(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that sets a segment apart."""

    column: str
    phrase: str  # "high price"
    detail: str  # "32,250 against 10,295 overall"
    strength: float  # -1 to 1: at either end, no other row overlaps the segment


class Segment(msgspec.Struct, frozen=True, kw_only=True):
    """One segment as a reader meets it."""

    cluster: int
    name: str
    size: int
    share: float  # of the rows that have a segment
    typical: dict[str, Value]  # the median, the commonest level, or the telling words
    shown: dict[str, str]
    contrast: dict[str, float]  # as a trait's strength, for each column's typical value
    typical_rows: list[str]
    typical_cells: dict[str, list[str]]  # those rows' cells in the main columns
    traits: list[Trait]


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Every segment, and which columns tell them apart."""

    segments: list[Segment]
    explained: dict[str, float]  # the share of each column's variance, largest first
    main_columns: list[str]

    def sized(self, sizes: Sequence[int] | None) -> list[Segment]:
        """The segments, with their sizes in the whole table if those have been counted."""
        if not sizes:
            return self.segments
        return [
            msgspec.structs.replace(segment, size=size, share=size / max(sum(sizes), 1))
            for segment, size in zip(self.segments, sizes, strict=True)
        ]


def described_columns(plan: Plan) -> list[Column]:
    """The features, and the numbers that feed a derived feature."""
    names = {column.name for column in plan.columns if column.role == "number"} - {plan.volume}
    names |= {column.name for column in plan.features}
    return [column for column in plan.columns if column.name in names]


def profile_segments(
    plan: Plan,
    parsed: Parsed,
    labels: Ints,
    distances: Floats,
    ids: Sequence[int],
    names: Sequence[str | None] | None = None,
) -> Profile:
    """Describe the segments, and name those that `names` does not, unlike all the others.

    A label is a position in `ids`, or -1 for a row to skip.
    `distances` from the centres only break ties among typical rows: training draws odd rows in too.
    """
    k, columns = len(ids), described_columns(plan)
    placed = np.flatnonzero(labels >= 0)
    most = _MOST_TEXTS if any(c.role == "text" for c in columns) else _MOST_ROWS
    most = min(most, affordable_rows(len(columns)))
    rows = placed[stratified_sample(labels[placed], most)]
    survey = SegmentStats(plan, columns, parsed.values.take(rows), members(labels[rows], k))
    namer = Namer(survey)
    main = _main_columns(columns, survey, namer)
    sizes = np.bincount(labels[placed], minlength=k)
    ranked = rows[np.lexsort((distances[rows], survey.oddness()))]
    examples = [_most_typical(parsed, ranked[labels[ranked] == cluster]) for cluster in range(k)]
    segments = [
        Segment(
            cluster=ids[cluster],
            name=name,
            size=int(sizes[cluster]),
            share=float(sizes[cluster] / max(len(placed), 1)),
            typical={c.name: survey.typical[c.name][cluster] for c in columns},
            shown={c.name: show(c, survey.typical[c.name][cluster]) for c in columns},
            contrast=survey.contrast(cluster),
            typical_rows=row_titles(plan, parsed, examples[cluster], main),
            typical_cells={c.name: _shown_cells(c, parsed, examples[cluster]) for c in main},
            traits=[_trait(survey, namer, cluster, pick) for pick in namer.picks[cluster]],
        )
        for cluster, name in enumerate(namer.names(names or [None] * k))
    ]
    return Profile(
        segments=segments, explained=survey.explained, main_columns=[column.name for column in main]
    )


def row_titles(plan: Plan, parsed: Parsed, rows: Ints, main: list[Column]) -> list[str]:
    """What to call some rows: their names, or else their brand-like level and main values."""
    names = (
        [""] * len(rows) if parsed.names is None else parsed.names.take(rows).fillna("").tolist()
    )
    titles = [shorten(str(name), 80) for name in names]
    if all(titles):
        return titles
    varied = max(plan.features, key=lambda column: len(column.levels))
    brand = [varied] if len(varied.levels) >= _LEVELS_OF_A_BRAND else []
    parts = []
    for column in [*brand, *(column for column in main if column not in brand)][:3]:
        prefix = "" if column in brand or column.role == "text" else shorten(column.name, 28) + " "
        cells = _shown_cells(column, parsed, rows)
        parts.append([cell and prefix + shorten(cell, 50) for cell in cells])
    described = (", ".join(filter(None, cells)) for cells in zip(*parts, strict=True))
    return [title or values or "unnamed" for title, values in zip(titles, described, strict=True)]


def _shown_cells(column: Column, parsed: Parsed, rows: Ints) -> list[str]:
    return [shorten(show(column, cell), 100) for cell in parsed.values[column.name].array[rows]]


def _most_typical(parsed: Parsed, ranked: Ints) -> Ints:
    """The first few of a segment's rows that have different names."""
    near = ranked[: max(len(ranked) // 2, _TYPICAL_ROWS)]
    if parsed.names is not None:
        near = near[~parsed.names.take(near).duplicated().to_numpy()]
    return near[:_TYPICAL_ROWS]


def _trait(survey: SegmentStats, namer: Namer, cluster: int, pick: Pick) -> Trait:
    contrasts = survey.contrasts
    marker = contrasts.markers[pick.index]
    column = marker.column
    here, overall = contrasts.means[cluster, pick.index], contrasts.overall[pick.index]
    if marker.kind == "amount":
        usual = show(column, survey.overall[column.name])
        detail = f"{show(column, survey.typical[column.name][cluster])} against {usual} overall"
    elif marker.kind == "region":
        detail = f"brighter than {here:.0%} of images"
    elif pick.direction < 0:
        detail = f"{1 - here:.0%} of rows against {1 - overall:.0%} overall"
    else:
        detail = f"{here:.0%} of rows against {overall:.0%} overall"
    strength = round(float(contrasts.effects[cluster, pick.index]), 3)
    phrase = namer.phrase(cluster, pick)
    return Trait(column=column.name, phrase=phrase, detail=detail, strength=strength)


def _main_columns(columns: list[Column], survey: SegmentStats, namer: Namer) -> list[Column]:
    """One price, then what the names use and the segments explain. Near-copies come last."""
    contrasts = survey.contrasts
    merit = {c.name: survey.explained[c.name] * prominence(c) for c in columns}
    for picks in namer.picks:
        for place, pick in enumerate(picks[:3]):
            if (name := contrasts.markers[pick.index].column.name) in merit:
                merit[name] += 1 / (len(namer.picks) + place)
    ranked = sorted(columns, key=lambda column: -merit[column.name])
    prices = [column for column in ranked if is_price(column)]
    amounts = {m.column.name: i for i, m in enumerate(contrasts.markers) if m.kind == "amount"}
    chosen, copies = prices[:1], prices[1:]
    for column in [c for c in ranked if not is_price(c)][: 3 * _MAIN_COLUMNS]:
        others = [amounts[c.name] for c in chosen if c.name in amounts]
        own = amounts.get(column.name)
        is_copy = own is not None and (contrasts.likeness(own, others) > SYNONYMS).any()
        (copies if is_copy else chosen).append(column)
    return [*chosen, *copies][:_MAIN_COLUMNS]
