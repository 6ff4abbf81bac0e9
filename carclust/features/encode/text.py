"""Prose, and wide sparse counts, to a few features: TF-IDF, an SVD, then rows of length 1."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats

MAX_TERMS = 20_000
MAX_CHARACTERS = 20_000  # of one cell; a longer text is judged by its start
COMPONENTS = 30
WIDE = 100  # number columns from which a table can be a bag of words
SPARSE = 0.1  # and the largest share of its cells that are not zero

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Chinese have no spaces
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2,40}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")

Counts = Any  # a SciPy CSR array, [rows, terms]


@dataclass(frozen=True)
class Projection:
    """The map from term counts to components."""

    idf: Floats  # [terms]
    axes: Floats  # [terms, components]
    centre: Floats  # [components]: the mean direction, which all texts share

    def apply(self, counts: Counts) -> Floats:
        """Rows of length 1, or 0 with no known term. A sparse product treats each row alone."""
        directions = _unit(_tf_idf(counts, self.idf) @ self.axes.astype(np.float64))
        return _unit(directions - self.centre) * directions.any(axis=1, keepdims=True)


def fit_projection(counts: Counts, weights: Floats | float, seed: int) -> Projection:
    """Find the main directions of the weighted TF-IDF rows."""
    from sklearn.utils.extmath import randomized_svd

    rows, terms = counts.shape
    used_in = np.bincount(counts.indices, minlength=terms)
    idf = weights * (np.log((1 + rows) / (1 + used_in)) + 1)
    if not counts.nnz:
        return Projection(idf, np.zeros((terms, 1), np.float32), np.zeros(1))
    size = min(COMPONENTS, rows, terms)
    weighted = _tf_idf(counts, idf)
    _, strengths, axes = randomized_svd(weighted, size, n_iter=7, random_state=seed)
    axes = axes[strengths > 1e-6 * strengths[0]].T.astype(np.float32)
    return Projection(idf, axes, _unit(weighted @ axes).mean(axis=0))


def term_columns(numbers: Floats) -> Bools:
    """Which of [columns, rows] count terms: none, unless the table is wide and mostly zero."""
    if len(numbers) < WIDE:
        return np.zeros(len(numbers), bool)
    filled = (numbers > 0).mean(axis=1)
    counts = ~(numbers < 0).any(axis=1) & ((filled <= 0.5) | ~(numbers > 1).any(axis=1))
    return counts & (counts.sum() >= WIDE and filled.mean() <= SPARSE)


def counts_of_numbers(numbers: Floats) -> Counts:
    """[columns, rows] as counts, where a missing or negative cell is zero."""
    from scipy.sparse import csr_array

    terms, rows = np.nonzero(numbers > 0)
    return csr_array((numbers[terms, rows], (rows, terms)), shape=numbers.shape[::-1])


def fit_vocabulary(texts: "pd.Series[str]") -> tuple[str, ...]:
    """The commonest terms that two texts or more share, without English filler words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    used_in = Counter(term for text in texts.dropna().unique() for term in set(_terms(text)))
    terms = sorted(used_in.keys() - ENGLISH_STOP_WORDS, key=lambda term: (-used_in[term], term))
    shared = [term for term in terms if used_in[term] > 1]
    return tuple((shared or terms)[:MAX_TERMS])


def counts_of_texts(texts: "pd.Series[str]", vocabulary: Sequence[str]) -> Counts:
    """Count the vocabulary in each text, reading each distinct text once."""
    from scipy.sparse import csr_array

    index = {term: i for i, term in enumerate(vocabulary)}
    which, distinct = pd.factorize(texts.fillna(""))
    found = [[index[term] for term in _terms(text) if term in index] for text in distinct]
    starts = np.cumsum([0, *map(len, found)])
    terms = np.fromiter((term for row in found for term in row), np.int64, starts[-1])
    counts = csr_array((np.ones(len(terms)), terms, starts), shape=(len(found), len(index)))
    counts.sum_duplicates()
    return counts[which]


def _terms(text: str) -> list[str]:
    """Words, and pairs of characters in scripts that have no spaces."""
    folded = unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold()
    return _WORD.findall(folded) + ([] if folded.isascii() else _PAIR.findall(folded))


def _unit(rows: Floats) -> Floats:
    lengths = np.sqrt(sum(column * column for column in rows.T))  # one order for any batch
    return rows / np.maximum(lengths, 1e-6)[:, None]


def _tf_idf(counts: Counts, idf: Floats) -> Counts:
    weighted = counts.astype(np.float64)
    weighted.data = np.log1p(weighted.data) * idf[weighted.indices]
    lengths = np.sqrt(weighted.power(2) @ np.ones(weighted.shape[1]))
    weighted.data /= np.repeat(np.maximum(lengths, 1e-300), np.diff(weighted.indptr))
    return weighted
