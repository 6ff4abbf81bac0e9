"""The words, or the columns of counts, that decide between two segments.

They are mixed into components and own no feature. So each is encoded as a row of its own, and
judged by how far it points from one segment's mean to the other's.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Floats, Ints
from carclust.features.encode.encoder import Encoder
from carclust.features.encode.tokens import tokenise
from carclust.features.plan import Plan
from carclust.insight.feature_groups import count_columns
from carclust.insight.phrases import joined

_MOST_TERMS = 3
_WORTH_NAMING = 0.25  # of the first term's score
_CELLS_AT_ONCE = 4_000_000


class DecidingTerms:
    """Finds the terms of a row that speak most for its segment."""

    def __init__(self, plan: Plan, encoder: Encoder) -> None:
        self._encoder = encoder
        self._components = np.flatnonzero(np.array(encoder.layout.kinds) == "component")
        self._texts = [column.name for column in plan.features if column.role == "text"]
        self._counts = count_columns(plan.features, encoder.layout)
        self._count_scores: Floats | None = None

    def phrases(self, values: pd.DataFrame, means: Floats, ours: Ints, theirs: Ints) -> pa.Array:
        """For each row, such as `title 'sofa', 'corner'`."""
        means, empty = means[:, self._components], self._without_terms(values)
        found = [self._words(name, values, empty, means) for name in self._texts]
        found += [self._counted(values, empty, means)] if self._counts else []
        rows = np.concatenate([part[0] for part in found])
        scores = np.concatenate([s[term, ours[r]] - s[term, theirs[r]] for r, term, s, _ in found])
        terms = pa.concat_arrays([shown.take(term) for _, term, _, shown in found])
        origins = np.repeat(np.arange(len(found)), [len(part[0]) for part in found])

        order = np.lexsort((-scores, rows))
        firsts = np.searchsorted(rows[order], rows[order])
        named = np.arange(len(order)) - firsts < _MOST_TERMS
        named &= scores[order] > np.maximum(_WORTH_NAMING * scores[order[firsts]], 0)
        named |= np.arange(len(order)) == firsts
        order = order[named]
        order = order[np.lexsort((origins[order], rows[order]))]  # a column's words stay together
        rows, origins = rows[order], origins[order]
        opens = np.diff(rows * len(found) + origins, prepend=-1) != 0
        headers = pa.array([*(f"{name} " for name in self._texts), ""])
        leads = headers.take(np.where(opens, origins, len(self._texts)))
        parts = pc.binary_join_element_wise(leads, terms.take(order), "")
        places = np.full((_MOST_TERMS, len(values)), -1)
        places[np.arange(len(rows)) - np.searchsorted(rows, rows), rows] = np.arange(len(rows))
        return joined([parts.take(pa.array(at, mask=at < 0)) for at in places], ", ")

    def _words(
        self, name: str, values: pd.DataFrame, empty: pd.DataFrame, means: Floats
    ) -> tuple[Ints, Ints, Floats, pa.Array]:
        """Each row and term that occur together, then the terms' scores and their text."""
        tokens = tokenise(values[name])
        encoded = pc.dictionary_encode(tokens.terms.cast(pa.string()))
        words, count = encoded.dictionary, max(len(encoded.dictionary), 1)
        pairs = np.unique(tokens.rows.astype(np.int64) * count + encoded.indices.to_numpy())
        scores = self._scores(empty, pd.DataFrame({name: pd.array(words, dtype="str")}), means)
        quoted = pc.binary_join_element_wise("'", words, "'", "")
        return pairs // count, pairs % count, scores, quoted

    def _counted(
        self, values: pd.DataFrame, empty: pd.DataFrame, means: Floats
    ) -> tuple[Ints, Ints, Floats, pa.Array]:
        if self._count_scores is None:
            alone = pd.DataFrame(np.eye(len(self._counts)), columns=self._counts)
            self._count_scores = self._scores(empty, alone, means)
        rows, terms = np.nonzero(values[self._counts].to_numpy() > 0)
        return rows, terms, self._count_scores, pa.array(self._counts)

    def _without_terms(self, values: pd.DataFrame) -> pd.DataFrame:
        row = values.iloc[:1].copy()
        row[self._texts], row[self._counts] = "", 0.0
        return row

    def _scores(self, empty: pd.DataFrame, alone: pd.DataFrame, means: Floats) -> Floats:
        """[terms, segments], for the rows that hold one term each."""
        origin, rest = self._encoder.transform(empty), empty.drop(columns=list(alone))
        scores = np.empty((len(alone), len(means)), np.float32)
        step = max(_CELLS_AT_ONCE // max(origin.shape[1], empty.shape[1]), 1)
        for start in range(0, len(alone), step):
            part = alone.iloc[start : start + step].reset_index(drop=True)
            others = rest.take(np.zeros(len(part), int)).reset_index(drop=True)
            x = self._encoder.transform(pd.concat([others, part], axis=1)) - origin
            scores[start : start + step] = x[:, self._components] @ means.T
        return scores
