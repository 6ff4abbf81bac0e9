"""Deciding how much the text counts, and taking in titles where it leads.

A title such as "Oak bed frame with storage" has words that many makers use. A model's name, such as
"Integra" or "i7-7Y75", has next to none: each of its words goes with one first word.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Ints
from carclust.features.encode import text
from carclust.features.encode.tokens import STOP_WORDS, tokenise
from carclust.features.plan import Column, Plan
from carclust.features.recipe.schema import Recipe, Rule
from carclust.tables.cells import as_text, flat
from carclust.tables.sampling import Sample

LEADING_WORDS = 0.45  # shared words a row, times the root of the number of other columns
HELPING_WORDS = 0.2  # from which a column of names joins text that leads
DISTINCT = 0.5  # of the cells; a column that repeats more is partly a category
TOPICAL = 1.1  # how much stronger than by chance words keep company, in text that has topics
FEW_COLUMNS = 2  # beside so few, text leads even without topics
DOCUMENT_WORDS = 25  # a table of such texts alone holds documents, which need no balance
JUDGED_TEXTS = 2000
_WORD = r"[\pL\pM]{3,}"
_UNSPACED_PAIR = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\pMー]{2}"
_PAIRS_A_WORD = 4


class _Wording(NamedTuple):
    """The shared words of a column."""

    per_row: float
    rows: Ints
    terms: Ints


def with_titles(plan: Plan, sample: Sample, recipe: Recipe) -> Plan:
    """The plan, with its columns of names as text if the text leads or is all that there is."""
    candidates = [c for c in plan.features if c.role == "text"] + _names(plan, recipe)
    if not candidates or plan.image_shape:
        return plan
    wordings = {c.name: _wording(as_text(flat(sample.cells.column(c.origin)))) for c in candidates}
    best = max(wordings.values(), key=lambda wording: wording.per_row)
    others = len({column.origin for column in plan.features if column.role != "text"})
    leads = best.per_row >= LEADING_WORDS * np.sqrt(others)
    if not (leads and (others <= FEW_COLUMNS or _has_topics(best))):
        return _with(plan, [_as_text(c, "counts as three numbers") for c in candidates if c.parsed])
    least = min(HELPING_WORDS, best.per_row) or 1e-9
    taken = [c for c in candidates if c.parsed or wordings[c.name].per_row >= least]
    share = "the text leads" if others else "the text is all there is"
    has_titles = any(others or wordings[c.name].per_row < DOCUMENT_WORDS for c in taken)
    return replace(_with(plan, [_as_text(c, share) for c in taken]), text_leads=has_titles)


def with_names(plan: Plan, recipe: Recipe) -> Plan:
    """The plan with its columns of names as text, for a fit whose examples will weigh them."""
    if plan.image_shape or any(column.role == "text" for column in plan.features):
        return plan
    return _with(plan, [_as_text(c, "weighed by the examples") for c in _names(plan, recipe)])


def _names(plan: Plan, recipe: Recipe) -> list[Column]:
    """The columns of names on which the user has not decided."""
    return [c for c in plan.columns if c.is_name and not recipe.columns.get(c.name, Rule()).role]


def _wording(cells: pa.Array) -> _Wording:
    filled = cells.filter(pc.not_equal(cells, ""))
    distinct = pc.unique(filled).sort()
    texts = distinct.take(np.random.default_rng(0).permutation(len(distinct))[:JUDGED_TEXTS])
    tokens = tokenise(pc.utf8_slice_codeunits(texts, 0, 600))
    encoded = tokens.terms.dictionary_encode()
    terms = encoded.dictionary.to_pandas()
    worth = terms.str.fullmatch(_WORD) + terms.str.fullmatch(_UNSPACED_PAIR) / _PAIRS_A_WORD
    worth = (worth * ~terms.isin(STOP_WORDS)).to_numpy(float)
    found = pd.DataFrame({"row": tokens.rows, "term": encoded.indices.to_numpy()})
    found["first"] = found.groupby("row")["term"].transform("first")
    found = found[worth[found["term"]] > 0].drop_duplicates()
    found = found[found.groupby("term")["first"].transform("nunique") > 1]
    variety = np.sqrt(min(len(distinct) / DISTINCT / max(len(filled), 1), 1))
    share = variety * len(filled) / max(len(cells), 1)
    per_row = worth[found["term"]].sum() / max(len(texts), 1) * share
    return _Wording(float(per_row), found["row"].to_numpy(), found["term"].to_numpy())


def _has_topics(wording: _Wording) -> bool:
    """Whether the words keep more company than the same words dealt out at random."""
    rows, terms = wording.rows, np.unique(wording.terms, return_inverse=True)[1]

    def strength(dealt: Ints) -> float:
        counts = text.counts_at(rows, dealt, (rows.max() + 1, terms.max() + 1))
        weighted = text.tf_idf(counts, text.inverse_frequencies(counts))
        return float((weighted @ text.main_axes(weighted, 6)).var(axis=0).sum())

    return strength(terms) > TOPICAL * strength(np.random.default_rng(0).permutation(terms))


def _as_text(column: Column, share: str) -> Column:
    kind = "titles" if column.role != "text" else column.reason
    return replace(column, role="text", is_name=False, reason=f"{kind}; {share}")


def _with(plan: Plan, columns: list[Column]) -> Plan:
    changed = {column.name: column for column in columns}
    return replace(plan, columns=tuple(changed.get(c.name, c) for c in plan.columns))
