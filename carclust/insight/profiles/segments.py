"""What each segment is like, in the table's own columns and units."""

from collections.abc import Sequence

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.naming.claims import Claim
from carclust.insight.naming.names import Description, Namer
from carclust.insight.profiles.columns import Driver, driver, leading_columns, leads, main_columns
from carclust.insight.profiles.measure import SegmentStats, Value
from carclust.insight.profiles.products import Products
from carclust.insight.profiles.sales import Sales, volumes_of
from carclust.insight.stats import affordable_rows, members, stratified_sample
from carclust.insight.wording import percent, show

MOSTLY_BLANK = "mostly blank"
_MOST_ROWS, _MOST_TEXTS = 20_000, 3000


class Trait(msgspec.Struct, frozen=True, kw_only=True):
    """A claim that is true of two thirds of a segment, and sets it apart."""

    column: str
    phrase: str  # "300+ hp"
    detail: str  # "84% of its rows, 9% of the others"
    strength: float  # the first of those shares less the second
    share: float
    others: float
    in_name: bool  # whether the name that carclust would give makes this claim
    low: float | None  # the ends of a number's range, which are included; None is open
    high: float | None
    values: list[str]  # the levels or words, of which a row has any one


class Segment(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One segment as a reader meets it."""

    cluster: int
    name: str
    size: int
    share: float  # of the rows that have a segment
    volume: float | None = None  # these four need a volume column, and the last two a price
    volume_share: float | None = None
    revenue: float | None = None
    revenue_share: float | None = None
    examples: list[str]  # products that fit the name
    typical: dict[str, Value]  # the median, the commonest level, or the telling words
    shown: dict[str, str]
    contrast: dict[str, float]  # -1 to 1: at either end, no other row overlaps the segment
    typical_rows: list[str]
    typical_cells: dict[str, list[str]]  # those rows' cells in the main columns
    traits: list[Trait]


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Every segment, and which columns tell them apart."""

    segments: list[Segment]
    explained: dict[str, float]  # the share of each column's variance, largest first
    filled: dict[str, float]  # the share of the rows that have a value in each
    leading_columns: list[str]  # the first of `explained` that are well filled
    main_columns: list[str]
    driver: Driver | None

    def sized(self, sizes: Sequence[int] | None) -> list[Segment]:
        """The segments, with their sizes in the whole table if those have been counted."""
        if not sizes:
            return self.segments
        return [
            msgspec.structs.replace(segment, size=size, share=size / max(sum(sizes), 1))
            for segment, size in zip(self.segments, sizes, strict=True)
        ]

    def with_sales(self, sales: Sales) -> "Profile":
        """The profile with the sales of the whole table, in place of those of its sample."""
        segments = [msgspec.structs.replace(s, **sales.of(i)) for i, s in enumerate(self.segments)]
        return msgspec.structs.replace(self, segments=segments)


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
    rows, volumes = _surveyed_rows(columns, labels, volumes_of(plan, parsed.values))
    survey = SegmentStats(columns, parsed.values.take(rows), members(labels[rows], k), volumes)
    contrasts = [survey.contrast(position) for position in range(k)]
    namer = Namer(plan, parsed, labels, leads(plan, columns, survey, contrasts))
    names = namer.names(ids, names or [None] * k)
    main = main_columns(plan, columns, survey, namer.descriptions)
    products, sales = Products(plan, parsed, main), Sales(plan, k)
    sales.add(parsed.values, labels)
    sizes = np.bincount(labels[labels >= 0], minlength=k)
    ranked = rows[np.lexsort((distances[rows], survey.oddness()))]
    segments = []
    for position, description in enumerate(namer.descriptions):
        own = ranked[labels[ranked] == position]
        typical = products.typical(own)
        segment = Segment(
            cluster=ids[position],
            name=names[position] or "",
            size=int(sizes[position]),
            share=float(sizes[position] / max(sizes.sum(), 1)),
            **sales.of(position),
            examples=products.examples(own, description, namer.rows),
            typical={c.name: survey.typical[c.name][position] for c in columns},
            shown={c.name: _shown(c, survey, position) for c in columns},
            contrast=contrasts[position],
            typical_rows=products.titles(typical),
            typical_cells={c.name: products.cells(c, typical) for c in main},
            traits=_traits(description),
        )
        segments.append(segment)
    return Profile(
        segments=segments,
        explained=survey.explained,
        filled=survey.filled,
        leading_columns=leading_columns(survey),
        main_columns=[column.name for column in main],
        driver=driver(plan, survey),
    )


def _surveyed_rows(
    columns: list[Column], labels: Ints, volumes: Floats | None
) -> tuple[Ints, Floats | None]:
    """A sample of the placed rows, and the volume that each of them stands for."""
    placed = np.flatnonzero(labels >= 0)
    most = _MOST_TEXTS if any(c.role == "text" for c in columns) else _MOST_ROWS
    most = min(most, affordable_rows(len(columns)))
    rows = placed[stratified_sample(labels[placed], most)]
    if volumes is None or len(rows) == len(placed):
        return rows, None if volumes is None else volumes[rows]
    # A few best sellers can outweigh all the rest, so they are never left to chance.
    best = placed[np.argsort(-volumes[placed], kind="stable")[: most // 20]]
    stands_for = np.bincount(labels[placed]) / np.bincount(labels[rows]).clip(1)
    rows = np.union1d(rows, best)
    return rows, volumes[rows] * np.where(np.isin(rows, best), 1, stands_for[labels[rows]])


def _shown(column: Column, survey: SegmentStats, position: int) -> str:
    """The typical value as text, marked if it speaks for under half of the segment."""
    value = survey.typical[column.name][position]
    if value is not None and survey.filled_in[column.name][position] < 0.5:
        return MOSTLY_BLANK
    if value is not None and column.role == "category":
        share = survey.typical_share[column.name][position]
        return f"{value} ({percent(share)})" if share < 0.5 else str(value)
    return show(column, value)


def _traits(description: Description) -> list[Trait]:
    def trait(claim: Claim, in_name: bool) -> Trait:
        return Trait(
            column=claim.column.name,
            phrase=claim.phrase,
            detail=f"{percent(claim.share)} of its rows, {percent(claim.others)} of the others",
            strength=round(claim.strength, 3),
            share=round(claim.share, 4),
            others=round(claim.others, 3),
            in_name=in_name,
            low=claim.low,
            high=claim.high,
            values=list(claim.values),
        )

    named = [trait(claim, True) for claim in description.named]
    return named + [trait(claim, False) for claim in description.spare]
