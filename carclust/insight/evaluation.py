"""The result of `evaluate`, and what its scores mean in plain words."""

import shlex
from dataclasses import dataclass

import msgspec

from carclust.insight.breakdown.table import Breakdown
from carclust.insight.profiles.columns import Driver
from carclust.insight.profiles.segments import Segment
from carclust.insight.scores import Scores
from carclust.insight.separation import Separation
from carclust.insight.wording import percent, shorten

_MARGIN = 0.03  # by which the silhouette must pass that of data with no groups


class Stability(msgspec.Struct, frozen=True, kw_only=True):
    """How far models fitted afresh on resamples find the same segments."""

    refits: int
    rows: int  # in each resample
    ari: float  # the mean over refits, against the model's labels
    segments: list[float | None]  # the mean Jaccard index with each refit's likest segment


class Evaluation(Scores, frozen=True, kw_only=True):
    """A model's segments and scores on a table: `msgspec.to_builtins` gives the JSON."""

    rows: int  # that `sizes` and `unplaced` count
    table_rows: int  # more than `rows` when only a model's stored sample was at hand
    unplaced: int
    scored_rows: int  # the sample behind the scores and typical values
    method: str
    k: int
    sizes: list[int]
    label: str | None
    baseline: Scores  # k-means on the same features
    segments: list[Segment]
    explained: dict[str, float]
    filled: dict[str, float]
    leading_columns: list[str]
    main_columns: list[str]
    driver: Driver | None
    separation: Separation | None = None
    stability: Stability | None = None
    by: Breakdown | None = None


@dataclass(frozen=True)
class ScoreLine:
    """One score beside k-means', ready to show."""

    title: str
    ours: str
    baseline: str
    meaning: str


_SCORES = {
    "silhouette": ("Silhouette", "How far apart the segments lie, from -1 to 1; higher is better"),
    "silhouette_embedding": ("Silhouette, learned space", "The same, where training tightens it"),
    "davies_bouldin": ("Davies-Bouldin", "Overlap with the nearest segment; lower is better"),
    "calinski_harabasz": ("Calinski-Harabasz", "Spread between against within; higher is better"),
    "acc": ("Accuracy", "Share of rows in their class's segment"),
    "nmi": ("NMI", "Information shared with the classes, from 0 to 1"),
    "ami": ("AMI", "The same, with chance at 0"),
    "ari": ("ARI", "Agreement with the classes; 0 is chance and 1 is perfect"),
    "precision": ("Pairwise precision", "Share of pairs in one segment that are in one class"),
    "recall": ("Pairwise recall", "Share of pairs in one class that are in one segment"),
}


def score_lines(evaluation: Evaluation) -> list[ScoreLine]:
    """Every score that applies."""

    def shown(scores: Scores, name: str) -> str:
        value = getattr(scores, name)
        return "n/a" if value is None else f"{value:,.{3 if abs(value) < 10 else 0}f}"

    return [
        ScoreLine(title, shown(evaluation, name), shown(evaluation.baseline, name), meaning)
        for name, (title, meaning) in _SCORES.items()
        if getattr(evaluation, name) is not msgspec.UNSET
    ]


def verdict(evaluation: Evaluation) -> list[str]:
    """What the scores say, in a few sentences."""
    sentences = []
    ours, theirs = evaluation.silhouette, evaluation.baseline.silhouette
    if ours is not None and theirs is not None:
        sentences.append(_separateness(ours, evaluation.separation))
        how = _compared(ours, theirs, "further apart than", "as far apart as", "closer than")
        sentences.append(
            f"They lie {how} those of k-means, the standard method, which aims at just that "
            f"(silhouette {ours:.2f} against {theirs:.2f})."
        )
    if isinstance(ari := evaluation.ari, float) and isinstance(
        its := evaluation.baseline.ari, float
    ):
        how = _compared(ari, its, "better than", "as well as", "less well than")
        sentences.append(
            f"They match {evaluation.label} {how} k-means does (ARI {ari:.2f} against {its:.2f})."
        )
    if evaluation.stability:
        grades = [steadiness(overlap) for overlap in evaluation.stability.segments]
        sentences.append(
            f"{grades.count('stable')} of the {evaluation.k} segments come back nearly unchanged "
            "when the model is fitted again on part of the rows."
        )
    return sentences


def _separateness(silhouette: float, separation: Separation | None) -> str:
    apart = separation.set_apart if separation else 0
    noise = separation.silhouette_without_groups if separation else 0
    if silhouette <= noise + _MARGIN and not (apart >= 0.9 and silhouette > 0.25):
        return (
            "The segments lie no further apart than slices of data with no groups "
            f"(silhouette {silhouette:.2f} against {noise:.2f}), "
            "so read them as regions of one market."
        )
    if apart >= 0.9 and silhouette > max(0.5, noise + _MARGIN):
        return "The segments are clearly separate groups."
    if apart >= 2 / 3 and silhouette > 0.1:
        return "Most of the segments are distinct, with some rows near their borders."
    if apart >= 0.3 and silhouette > 0.25:
        return "Some of the segments stand apart, and the others shade into each other."
    if silhouette > 0.1 or apart >= 0.5:
        return "The segments shade into each other, so read them as regions of one market."
    return "The segments overlap heavily, so read them as tendencies."


def driver_note(driver: Driver | None) -> str:
    """A warning that a date or one minor column decides the segments, or ""."""
    if driver is None:
        return ""
    name, option = shorten(driver.column, 60), shlex.quote(shorten(driver.origin, 200))
    share = f"({percent(driver.explained)} of its variation)"
    if driver.kind == "date":
        return (
            f"The segments largely follow {name} {share}, so they are periods more than markets. "
            f"To compare each product with those of its own time, fit with --within {option}."
        )
    within = f", or with --within {option} to compare each row with its own group"
    return (
        f"One column, {name}, decides the segments {share}. If it should not, fit with "
        f"--ignore {option}{within * (driver.kind == 'category')}."
    )


def sampling_note(evaluation: Evaluation) -> str:
    """Which figures rest on a sample, or "" if none does."""
    notes = []
    if evaluation.rows < evaluation.table_rows:
        notes.append(f"These rows are a sample of the table's {evaluation.table_rows:,}.")
    if evaluation.scored_rows < evaluation.rows:
        notes.append(f"Scores use a sample of {evaluation.scored_rows:,} rows.")
    if 0 < evaluation.silhouette_rows < evaluation.scored_rows - evaluation.unplaced:
        notes.append(f"Silhouettes use {evaluation.silhouette_rows:,} rows from every segment.")
    return " ".join(notes)


def steadiness(overlap: float | None) -> str:
    """A segment's mean Jaccard index with its refits, in a word."""
    if overlap is None:
        return "empty"
    return "stable" if overlap >= 0.75 else "loose" if overlap >= 0.5 else "unstable"


def _compared(ours: float, theirs: float, more: str, level: str, less: str) -> str:
    return f"about {level}" if abs(ours - theirs) < 0.02 else more if ours > theirs else less
