"""Learning the projection of a table's text: from its own words, and from a language model.

The model embeds a bounded number of the texts. Ridge regression then predicts those vectors from
TF-IDF, so the stored projection knows that a sofa is a couch, and labelling needs no model.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from carclust.arrays import Floats
from carclust.features.encode.language_model import MAX_TOKENS, LanguageModel
from carclust.features.encode.text import Counts, main_axes, unit
from carclust.observer import Observer

COMPONENTS = 64
PART = 100  # dimensions of each of the two readings, before they are joined
OWN_WORDS = 0.5  # the spread of the table's own words, beside the language model's
TAUGHT_TEXTS = 3000
TAUGHT_TOKENS = 100_000
RIDGE = 0.1
LEAST_WORDLIKE = 1 / 3  # of the model's tokens; below it, the model does not know this text


class Teacher(NamedTuple):
    """The language model that taught a projection, or else why none did."""

    name: str = ""
    why_none: str = ""


def text_axes(
    weighted: Counts,
    texts: list[str],
    load: Callable[[], LanguageModel | str],
    observer: Observer,
) -> tuple[Floats, Teacher]:
    """[terms, components] for distinct texts and their TF-IDF rows, and the model that helped."""
    shared = np.bincount(weighted.indices, minlength=weighted.shape[1]) > 1
    own = main_axes(weighted.multiply(shared).tocsr() if shared.any() else weighted, PART)
    parts = [OWN_WORDS * _at_unit_spread(own, weighted)]
    model = load() if weighted.nnz and len(texts) > 2 else "there is too little text"
    if isinstance(model, str):
        teacher = Teacher(why_none=model)
    elif (taught := _taught_axes(weighted, texts, model, observer)) is None:
        teacher = Teacher(why_none=f"{model.name} does not know this text")
    else:
        parts, teacher = [*parts, taught], Teacher(model.name)
    axes = np.hstack(parts)
    return axes @ _principal(unit(weighted @ axes), COMPONENTS), teacher


def _taught_axes(
    weighted: Counts, texts: list[str], model: LanguageModel, observer: Observer
) -> Floats | None:
    from sklearn.linear_model import Ridge

    rows = np.random.default_rng(0).permutation(len(texts))[:TAUGHT_TEXTS]
    pieces = model.pieces([texts[row] for row in rows])
    if model.wordlike_share(pieces) < LEAST_WORDLIKE:
        return None
    rows = rows[np.cumsum([len(row) for row in pieces]) <= TAUGHT_TOKENS]
    words = np.array([len(texts[row].split()) for row in rows])
    seen = np.minimum(MAX_TOKENS / np.maximum(words, 1), 1).mean()
    vectors = model.embed(pieces[: len(rows)], observer)
    targets = unit((vectors - vectors.mean(axis=0)) @ _principal(vectors, PART))
    ridge = Ridge(RIDGE, fit_intercept=False, solver="cholesky").fit(weighted[rows], targets)
    axes = ridge.coef_.T.reshape(weighted.shape[1], -1)
    return float(np.sqrt(seen)) * _at_unit_spread(axes, weighted)


def _at_unit_spread(axes: Floats, weighted: Counts) -> Floats:
    return axes / max(float(np.sqrt((weighted @ axes).var(axis=0).sum())), 1e-3)


def _principal(rows: Floats, count: int) -> Floats:
    """The axes of most variance, without those that have none."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, bias=True)))
    return axes[:, ::-1][:, : np.clip(np.sum(variances > 1e-6 * variances[-1]), 1, count)]
