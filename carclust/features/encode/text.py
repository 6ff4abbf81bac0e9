"""Text, and wide sparse counts, to a few features: TF-IDF, a projection, then rows of length 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats, Ints
from carclust.features.encode.tokens import STOP_WORDS, tokenise

MAX_TERMS = 20_000
COMPONENTS = 30  # of count columns
WIDE = 100  # number columns from which a table can be a bag of words
SPARSE = 0.1  # and the largest share of its cells that are not zero

Counts = Any  # a SciPy CSR array, [rows, terms]


@dataclass(frozen=True)
class Projection:
    """The map from term counts to components."""

    idf: Floats  # [terms]
    axes: Floats  # [terms, components]
    centre: Floats  # [components]: the mean direction, which all texts share

    def apply(self, weighted: Counts) -> tuple[Floats, Bools]:
        """Rows of length 1 from TF-IDF rows, and the rows with no known term, which are 0.

        A sparse product treats each row alone.
        """
        directions = weighted @ self.axes
        lengths = np.sqrt(np.vecdot(directions, directions))
        directions -= lengths[:, None] * self.centre.astype(np.float32)
        return unit(directions), lengths == 0


def projection_on(axes: Floats, idf: Floats, weighted: Counts) -> Projection:
    """The projection on these axes that centres the TF-IDF rows `weighted`."""
    axes = np.ascontiguousarray(axes, np.float32)
    return Projection(idf, axes, unit(weighted @ axes).mean(axis=0))


def main_axes(weighted: Counts, count: int) -> Floats:
    """[terms, at most `count`]: the main directions of TF-IDF rows."""
    from sklearn.utils.extmath import randomized_svd

    if not weighted.nnz:
        return np.zeros((weighted.shape[1], 1), np.float32)
    size = min(count, *weighted.shape)
    _, strengths, axes = randomized_svd(weighted, size, n_iter=7, random_state=0)
    kept: Floats = axes[strengths > 1e-4 * strengths[0]].T
    return kept


def inverse_frequencies(counts: Counts) -> Floats:
    """Each term's weight: the rarer, the more."""
    used_in = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((1 + counts.shape[0]) / (1 + used_in)) + 1


def tf_idf(counts: Counts, idf: Floats) -> Counts:
    """Damped and weighted counts, in float32 rows of length 1."""
    data, sizes = np.log1p(counts.data) * idf[counts.indices], np.diff(counts.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    data /= np.sqrt(np.bincount(rows, data * data) + 1e-300)[rows]
    return type(counts)((data.astype(np.float32), counts.indices, counts.indptr), counts.shape)


def unit(rows: Floats) -> Floats:
    """The rows at length 1, or 0."""
    scaled: Floats = rows / np.maximum(np.sqrt(np.vecdot(rows, rows)), 1e-6)[:, None]
    return scaled


def term_columns(numbers: Floats) -> Bools:
    """Which of [columns, rows] count terms: none, unless the table is wide and mostly zero."""
    if len(numbers) < WIDE:
        return np.zeros(len(numbers), bool)
    filled = (numbers > 0).mean(axis=1)
    counts = ~(numbers < 0).any(axis=1) & ((filled <= 0.5) | ~(numbers > 1).any(axis=1))
    return counts & (counts.sum() >= WIDE and filled.mean() <= SPARSE)


def counts_of_numbers(numbers: Floats) -> Counts:
    """[columns, rows] as counts, where a missing or negative cell is zero."""
    terms, rows = np.nonzero(numbers > 0)
    return counts_at(rows, terms, numbers.shape[::-1], numbers[terms, rows])


def fit_vocabulary(texts: pa.Array) -> tuple[str, ...]:
    """The terms that the most of these texts use, without filler words."""
    tokens = tokenise(texts)
    found = tokens.terms.dictionary_encode()
    shape = (len(texts), len(found.dictionary))
    counts = counts_at(tokens.rows, found.indices.to_numpy(), shape)
    used_in = np.bincount(counts.indices, minlength=shape[1]).tolist()
    ranked = sorted(zip((-n for n in used_in), found.dictionary.to_pylist(), strict=True))
    return tuple(term for _, term in ranked if term not in STOP_WORDS)[:MAX_TERMS]


def counts_of_texts(texts: Any, vocabulary: pa.Array, marks: bool = True) -> Counts:
    """Count the vocabulary in each text."""
    tokens = tokenise(texts, marks)
    terms = pc.index_in(tokens.terms, value_set=vocabulary).fill_null(-1).to_numpy()
    known = terms >= 0
    return counts_at(tokens.rows[known], terms[known], (len(texts), len(vocabulary)))


def counts_at(
    rows: Ints, terms: Ints, shape: tuple[int, ...], values: Floats | None = None
) -> Counts:
    """How often each pair of a row and a term occurs, or the sum of its `values`."""
    from scipy.sparse import csr_array

    values = np.ones(len(rows), np.float32) if values is None else values
    return csr_array((values, (rows, terms)), shape=shape)
