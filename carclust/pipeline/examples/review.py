"""What the examples showed: how well they predict one another, what matters, and what is odd."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.examples.spreading import evenly, spread_answers
from carclust.methods.geometry import one_hot, sample_rows, single_threaded
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.examples.teaching import Taught
from carclust.pipeline.fitting.data import TrainingData

FOLDS = 5
CHECKED_EXAMPLES, CHECKED_ROWS = 500, 1000
DOUBT = 0.4  # the lead of another segment's score at which an answer looks mistaken
BACKED = 3  # examples of a segment, below which holding one out says little
SHOWN_COLUMNS, SHOWN_WORDS, SHOWN_DOUBTS = 6, 4, 10


class Doubt(msgspec.Struct, frozen=True, kw_only=True):
    """An answer that the other examples contradict."""

    product: str
    answer: str
    likely: str
    place: str | None  # such as "line 7 of examples.csv"; None for a stored example


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """The examples of a fit."""

    count: int
    accuracy: float | None  # cross-validated; None without two names, and two examples of one
    columns: dict[str, float]  # each one's share of the distance between rows, the largest first
    words: dict[str, list[str]]  # those that mark each segment
    doubts: list[Doubt]


def review(data: TrainingData, taught: Taught, names: Sequence[str]) -> Review:
    """Cross-validate the examples. `names` are those of the clusters."""
    checked = evenly(taught.answers, CHECKED_EXAMPLES)
    answers, sizes = taught.answers[checked], np.bincount(taught.answers, minlength=len(names))
    with single_threaded():
        scores = _held_out(taught, data.encoder.layout, checked, len(names))
    guesses, testable = scores.argmax(axis=1), (sizes[answers] > 1) & (np.count_nonzero(sizes) > 1)
    lead = (scores.max(axis=1) - scores[np.arange(len(answers)), answers]) * (
        sizes[answers] >= BACKED
    )
    doubted = [i for i in np.argsort(-lead)[:SHOWN_DOUBTS] if lead[i] > DOUBT]
    return Review(
        count=len(taught.rows),
        accuracy=float(np.mean((guesses == answers)[testable])) if testable.any() else None,
        columns=_columns(data, taught),
        words=_words(data, taught, names),
        doubts=[
            Doubt(
                product=_product(data, checked[i]),
                answer=names[answers[i]],
                likely=names[guesses[i]],
                place=data.example_place(checked[i]) if data.example_place else None,
            )
            for i in doubted
        ],
    )


def _held_out(taught: Taught, layout: Layout, checked: Ints, k: int) -> Floats:
    """[checked, k]: each example's scores when it and a fifth of the others are left out."""
    kept = np.union1d(sample_rows(len(taught.x), CHECKED_ROWS, 0), taught.rows[checked])
    x, rows = taught.x[kept], np.searchsorted(kept, taught.rows[checked])
    answers, scores = taught.answers[checked], np.full((len(checked), k), -1.0)
    folds = np.argsort(np.argsort(answers, kind="stable")) % FOLDS
    for fold in np.unique(folds) if len(checked) > 2 else ():
        out = folds == fold
        present, known = np.unique(answers[~out], return_inverse=True)
        spread = spread_answers(x, layout, rows[~out], known, len(present))
        scores[np.ix_(out, present)] = spread.scores[rows[out]]
    return scores


def _columns(data: TrainingData, taught: Taught) -> dict[str, float]:
    design, origin_of = data.encoder.design, {c.name: c.origin for c in data.plan.features}
    texts = [bag.columns for bag in design.bags if bag.vocabulary is not None]
    origin_of |= {columns[0]: " and ".join(columns) for columns in texts}
    origins = [origin_of[source] for source in data.encoder.layout.sources]
    variances = pd.Series(taught.x.var(axis=0) * taught.scales**2).groupby(origins).sum()
    shares = (variances / max(variances.sum(), 1e-12)).nlargest(SHOWN_COLUMNS)
    return {str(name): float(share) for name, share in shares.items() if share >= 0.02}


def _words(data: TrainingData, taught: Taught, names: Sequence[str]) -> dict[str, list[str]]:
    bags, placed = data.encoder.design.bags, data.sample.values[data.placed]
    if not (bags and bags[0].vocabulary):
        return {}
    found = find_rows(data.x, taught.x)
    placed, labels = placed[found >= 0], taught.labels[found[found >= 0]]
    weighted, members = data.encoder.tf_idf(0, placed), one_hot(labels)
    sums, sizes = (members.T @ weighted).toarray(), np.bincount(labels)[:, None]
    inside = sums / np.maximum(sizes, 1)
    outside = (sums.sum(axis=0) - sums) / np.maximum(len(labels) - sizes, 1)
    marks = np.where(inside > 3 * outside, inside - outside, 0)
    vocabulary = bags[0].vocabulary
    words = {
        name: [vocabulary[term] for term in np.argsort(-row)[:SHOWN_WORDS] if row[term] > 0.01]
        for name, row in zip(names, marks, strict=False)
    }
    return {name: terms for name, terms in words.items() if terms}


def _product(data: TrainingData, example: int) -> str:
    """The example's name, or its first few values."""
    assert data.examples is not None
    if data.examples.names is not None and (name := data.examples.names.iloc[example]):
        return str(name)
    cells = data.examples.values.iloc[example].dropna().head(3)
    return ", ".join(f"{n} {f'{v:.10g}' if isinstance(v, float) else v}" for n, v in cells.items())
