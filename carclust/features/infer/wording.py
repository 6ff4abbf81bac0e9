"""What a column of texts says: how many words its rows share, and whether they form topics.

A title such as "Oak bed frame with storage" has words that many makers use. A model's name, such as
"Integra" or "i7-7Y75", has next to none: each of its words goes with one first word. A trim, such
as "2024 1.6 CVT Deluxe", has some, among figures that repeat the row's other cells.
"""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.features.encode import text
from carclust.features.encode.tokens import STOP_WORDS, tokenise

DISTINCT = 0.5  # of the cells; a column that repeats more is partly a category
TOPICAL = 1.1  # how much stronger than by chance terms keep company, in text that has topics
PAIRED = 0.02  # or how much more of the variance their pairs explain
JUDGED_TEXTS = 2000
_TOPICS = 6
_PAIRED_TERMS = 300
_WORD = r"[\pL\pM]{3,}"
_UNSPACED_PAIR = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\pMー]{2}"
_PAIRS_A_WORD = 4


class Wording:
    """Figures for one column, from its distinct texts. None depends on the order of the rows."""

    def __init__(self, cells: pa.Array) -> None:
        filled = cells.filter(pc.not_equal(cells, ""))
        distinct = pc.unique(filled).sort()
        texts = distinct.take(np.random.default_rng(0).permutation(len(distinct))[:JUDGED_TEXTS])
        tokens = tokenise(pc.utf8_slice_codeunits(texts, 0, 600))
        encoded = tokens.terms.dictionary_encode()
        terms = encoded.dictionary.to_pandas()
        worth = terms.str.fullmatch(_WORD) + terms.str.fullmatch(_UNSPACED_PAIR) / _PAIRS_A_WORD
        found = pd.DataFrame({"row": tokens.rows, "term": encoded.indices.to_numpy()})
        found["first"] = found.groupby("row")["term"].transform("first")
        found["worth"] = worth.to_numpy(float)[found["term"]]
        found["code"] = terms.str.contains(r"\d").to_numpy(bool)[found["term"]]
        self._found = found[~terms.isin(STOP_WORDS).to_numpy()[found["term"]]].drop_duplicates()
        self._texts, self._filled = max(len(texts), 1), len(filled) / max(len(cells), 1)
        self._variety = float(np.sqrt(min(len(distinct) / DISTINCT / max(len(filled), 1), 1)))

    @property
    def words(self) -> float:
        """The words in a text."""
        return float(self._found["worth"].sum() / self._texts)

    @cached_property
    def shared_words(self) -> float:
        """A row's words that follow several first words, less for codes, repeats and blanks."""
        found = self._found
        shared = found["worth"] @ (found.groupby("term")["first"].transform("nunique") > 1)
        uncoded = self.words / max(self.words + found["code"].sum() / self._texts, 1e-9)
        return float(shared / self._texts * uncoded * self._variety * self._filled)

    @property
    def repeated_terms(self) -> float:
        """A row's words and codes that are in another text too."""
        return len(self._repeated) / self._texts * self._filled

    @cached_property
    def has_topics(self) -> bool:
        """Whether the terms keep more company than the same terms dealt out at random."""
        rows, terms = self._repeated["row"].to_numpy(), pd.factorize(self._repeated["term"])[0]

        if not len(rows):
            return False
        real, dealt = (
            text.counts_at(rows, order, (rows.max() + 1, terms.max() + 1))
            for order in (terms, np.random.default_rng(0).permutation(terms))
        )
        real, dealt = (text.tf_idf(c, text.inverse_frequencies(c)) for c in (real, dealt))
        return (
            _main_variance(real) > TOPICAL * _main_variance(dealt)
            or _pairing(real) > _pairing(dealt) + PAIRED * self._texts
        )

    @cached_property
    def _repeated(self) -> pd.DataFrame:
        return self._found[self._found.duplicated("term", keep=False)]


def _main_variance(weighted: text.Counts) -> float:
    return float((weighted @ text.main_axes(weighted, _TOPICS)).var(axis=0).sum())


def _pairing(weighted: text.Counts) -> float:
    """The strength of two topics, less each term's own variance, which hides them in short text."""
    common = weighted[:, np.argsort(-np.bincount(weighted.indices), kind="stable")[:_PAIRED_TERMS]]
    pairs = (common.T @ common).toarray()
    np.fill_diagonal(pairs, 0)
    return float(np.linalg.eigvalsh(pairs)[-3:-1].sum())
