"""What each segment is like, in the table's own columns and units."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parsed import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight import traits
from carclust.insight.names import Namer, Pick
from carclust.insight.summaries import (
    affordable_rows,
    divide,
    group_means,
    medians,
    members,
    quantiles,
    stratified_sample,
)
from carclust.insight.wording import is_price, is_year, shorten, show

_MAIN_COLUMNS = 6
_TYPICAL_ROWS = 3
_MOST_TEXTS = 3000

Value = float | str | None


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
    traits: list[Trait]


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """Every segment, and which columns tell them apart."""

    segments: list[Segment]
    explained: dict[str, float]  # the share of each column's variance, largest first
    main_columns: list[str]


def described_columns(plan: Plan) -> list[Column]:
    """The features, and the numbers that feed a derived feature."""
    features = {column.name for column in plan.features}
    return [c for c in plan.columns if c.name in features or c.role == "number"]


def profile_segments(
    plan: Plan,
    parsed: Parsed,
    labels: Ints,
    distances: Floats,
    k: int,
    names: Sequence[str] | None = None,
) -> Profile:
    """Describe the k segments, and name them unless `names` is given. A label of -1 is skipped."""
    columns = described_columns(plan)
    placed = np.flatnonzero(labels >= 0)
    most = _MOST_TEXTS if any(c.role == "text" for c in columns) else affordable_rows(len(columns))
    rows = placed[stratified_sample(labels[placed], most)]
    survey = _Survey(plan, columns, parsed.values.take(rows), members(labels[rows], k))
    namer = Namer(survey.contrasts, survey.explained, survey.times())
    main = _main_columns(columns, survey, namer)
    sizes = np.bincount(labels[placed], minlength=k)
    examples = typical_rows(parsed, labels, distances, k)
    by_name = {column.name: column for column in columns}
    segments = [
        Segment(
            cluster=cluster,
            name=name,
            size=int(sizes[cluster]),
            share=float(sizes[cluster] / max(len(placed), 1)),
            typical={c.name: survey.typical[c.name][cluster] for c in columns},
            shown={c.name: show(c, survey.typical[c.name][cluster]) for c in columns},
            contrast=survey.contrast(cluster),
            typical_rows=row_titles(parsed, examples[cluster], [by_name[c] for c in main]),
            traits=[survey.trait(namer, cluster, pick) for pick in namer.picks[cluster]],
        )
        for cluster, name in enumerate(namer.names() if names is None else names)
    ]
    return Profile(segments=segments, explained=survey.explained, main_columns=main)


def typical_rows(parsed: Parsed, labels: Ints, distances: Floats, k: int) -> list[Ints]:
    """For each segment, the fullest of the rows near its centre, under different names."""
    chosen = []
    for cluster in range(k):
        rows = np.flatnonzero(labels == cluster)
        near = rows[np.argsort(distances[rows], kind="stable")[: min(50, 3 + len(rows) // 3)]]
        blanks = parsed.values.take(near).isna().to_numpy().sum(axis=1)
        near = near[np.argsort(blanks, kind="stable")]
        if parsed.names is not None:
            near = near[~parsed.names.take(near).duplicated().to_numpy()]
        chosen.append(near[:_TYPICAL_ROWS])
    return chosen


def row_titles(parsed: Parsed, rows: Ints, columns: list[Column]) -> list[str]:
    """What to call some rows: their names, or else their values in the first few `columns`."""
    names = (
        [""] * len(rows) if parsed.names is None else parsed.names.take(rows).fillna("").tolist()
    )
    titles = [shorten(str(name), 80) for name in names]
    if all(titles):
        return titles
    values = [
        [f"{shorten(c.name, 28)} {shorten(show(c, cell), 40)}" for cell in cells]
        for c in columns[:3]
        for cells in [parsed.values[c.name].take(rows).astype(object).fillna("unknown")]
    ]
    return [title or ", ".join(cells[i] for cells in values) for i, title in enumerate(titles)]


class _Survey:
    """Typical values, explained shares and contrasts of the placed rows."""

    def __init__(
        self, plan: Plan, columns: list[Column], values: pd.DataFrame, groups: Bools
    ) -> None:
        self.typical: dict[str, list[Value]] = {}
        self._overall: dict[str, float] = {}
        self._explained: dict[str, float] = {}
        self._groups = groups
        self._numbers = [column for column in columns if column.role == "number"]
        blocks = [self._survey_numbers(values, plan.image_shape)]
        blocks += [self._survey_levels(c, values[c.name]) for c in columns if c.role == "category"]
        blocks += [self._survey_words(c, values[c.name]) for c in columns if c.role == "text"]
        blank = values[[column.name for column in columns]].isna().to_numpy(bool)
        self.contrasts = traits.Contrasts([*blocks, traits.blank_block(columns, blank)], groups)
        ranked = sorted(self._explained.items(), key=lambda item: -item[1])
        self.explained = {name: round(float(share), 4) for name, share in ranked}

    def times(self) -> set[str]:
        return {c.name for c in self._numbers if c.date or is_year(c, self._overall[c.name])}

    def contrast(self, cluster: int) -> dict[str, float]:
        found = dict.fromkeys(self.typical, 0.0)
        effects = self.contrasts.effects[cluster].round(3).tolist()
        for marker, effect in zip(self.contrasts.markers, effects, strict=True):
            name = marker.column.name
            if marker.kind == "word":
                found[name] = max(found[name], effect)
            elif marker.kind in ("amount", "flag") or (
                marker.kind == "level" and marker.value == self.typical[name][cluster]
            ):
                found[name] = effect
        return found

    def trait(self, namer: Namer, cluster: int, pick: Pick) -> Trait:
        contrasts = self.contrasts
        marker = contrasts.markers[pick.index]
        column = marker.column
        here, overall = contrasts.means[cluster, pick.index], contrasts.overall[pick.index]
        if marker.kind == "amount":
            usual = show(column, self._overall[column.name])
            detail = f"{show(column, self.typical[column.name][cluster])} against {usual} overall"
        elif marker.kind == "region":
            detail = f"brighter than {here:.0%} of images"
        elif pick.direction < 0:
            detail = f"{1 - here:.0%} of rows against {1 - overall:.0%} overall"
        else:
            detail = f"{here:.0%} of rows against {overall:.0%} overall"
        strength = round(float(contrasts.effects[cluster, pick.index]), 3)
        phrase = namer.phrase(cluster, pick)
        return Trait(column=column.name, phrase=phrase, detail=detail, strength=strength)

    def _survey_numbers(self, values: pd.DataFrame, image: tuple[int, int] | None) -> traits.Block:
        names = [column.name for column in self._numbers]
        numbers = values[names].to_numpy(float)
        middles = np.array([medians(numbers[group]) for group in self._groups])
        for name, typical in zip(names, middles.T.tolist(), strict=True):
            self.typical[name] = [None if value != value else value for value in typical]
        self._overall.update(zip(names, medians(numbers).tolist(), strict=True))
        between, total = _variances(_tamed(numbers), self._groups)
        self._explained.update(zip(names, divide(between, total), strict=True))
        if image and len(names) == image[0] * image[1]:
            return traits.region_block(numbers, image)
        return traits.number_block(self._numbers, numbers)

    def _survey_levels(self, column: Column, cells: pd.Series) -> traits.Block:
        levels = pd.Categorical(cells)
        counts = traits.level_counts(levels, self._groups)
        names = levels.categories.tolist()
        self.typical[column.name] = [str(names[c.argmax()]) if c.any() else None for c in counts]
        rows = counts.sum()
        pooled = (counts.sum(axis=0) ** 2).sum() / max(rows, 1)
        within = divide((counts**2).sum(axis=1), counts.sum(axis=1)).sum()
        self._explained[column.name] = (within - pooled) / (rows - pooled) if rows > pooled else 0
        return traits.level_block(column, levels, self._groups)

    def _survey_words(self, column: Column, cells: pd.Series) -> traits.Block:
        block = traits.word_block(column, cells)
        effects = traits.Contrasts([block], self._groups).effects
        self.typical[column.name] = [
            ", ".join(block.markers[i].value for i in np.argsort(-row)[:3] if row[i] > 0) or None
            for row in effects
        ]
        between, total = _variances(block.cells, self._groups)
        self._explained[column.name] = between.sum() / total.sum() if total.any() else 0
        return block


def _tamed(numbers: Floats) -> Floats:
    """Rescaled, with a slip such as the year 2924 pulled in, lest it swamp the rest."""
    low, high = quantiles(numbers, (0.01, 0.99)) / 4
    span = np.where(high > low, high - low, np.maximum(abs(high), 1))
    with np.errstate(over="ignore"):
        return ((numbers / 4 - low) / span).clip(-1, 2)


def _variances(values: Floats, groups: Bools) -> tuple[Floats, Floats]:
    """Each column's sum of squares between the groups, and in all."""
    means, counts = group_means(values, groups)
    means = np.nan_to_num(means)
    overall = divide((means * counts).sum(axis=0), counts.sum(axis=0))
    total = np.nansum((values - overall) ** 2, axis=0)
    return (counts * (means - overall) ** 2).sum(axis=0), np.where(total > 1e-12, total, 0)


def _main_columns(columns: list[Column], survey: _Survey, namer: Namer) -> list[str]:
    """One price, then the columns that the names use most and the segments explain best."""
    merit = dict(survey.explained)
    for picks in namer.picks:
        for place, pick in enumerate(picks[:3]):
            name = survey.contrasts.markers[pick.index].column.name
            if name in merit:
                merit[name] += 1 / (len(namer.picks) + place)
    ranked = sorted(columns, key=lambda column: -merit[column.name])
    prices = [column.name for column in ranked if is_price(column)]
    others = [column.name for column in ranked if not is_price(column)]
    return [*prices[:1], *others, *prices[1:]][:_MAIN_COLUMNS]
