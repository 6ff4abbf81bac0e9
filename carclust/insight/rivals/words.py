"""The words that one text has and another lacks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints
from carclust.features.encode.tokens import STOP_WORDS, tokenise

_WORDS_SHOWN = 3
_WORDS_TRIED = 24  # from the start of a text


class Words:
    """The distinct words of each of many texts, in reading order."""

    def __init__(self, texts: pd.Index) -> None:
        tokens = tokenise(pa.array(texts, pa.string()))
        encoded = pc.dictionary_encode(tokens.terms.cast(pa.string()))
        self._words, words = encoded.dictionary, encoded.indices.to_numpy()
        self._keys, first = np.unique(self._key(tokens.rows, words), return_index=True)
        grammar = pc.is_in(self._words, pa.array(STOP_WORDS)).to_numpy(zero_copy_only=False)
        first = np.sort(first[~grammar[words[first]]])
        first = first[np.argsort(tokens.rows[first], kind="stable")]
        self._in_order = words[first]
        self._starts = np.searchsorted(tokens.rows[first], np.arange(len(texts) + 1))

    def only_in(self, ours: Ints, theirs: Ints) -> pa.Array:
        """For pairs of texts, the first few words of ours that theirs lacks."""
        lengths = np.minimum(self._starts[ours + 1] - self._starts[ours], _WORDS_TRIED)
        pair = np.repeat(np.arange(len(ours)), lengths)
        words = self._in_order[self._starts[ours[pair]] + _places(lengths)]
        keys = self._key(theirs[pair], words)
        lacking = self._keys.take(np.searchsorted(self._keys, keys), mode="clip") != keys
        counts = np.bincount(pair[lacking], minlength=len(ours))
        shown = self._words.take(words[lacking][_places(counts) < _WORDS_SHOWN])
        offsets = np.r_[0, np.minimum(counts, _WORDS_SHOWN).cumsum()].astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, shown), " ")

    def _key(self, texts: Ints, words: Ints) -> Ints:
        return texts.astype(np.int64) * len(self._words) + words


def _places(lengths: Ints) -> Ints:
    """0, 1, 2 and so on within each of consecutive runs of these lengths."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
