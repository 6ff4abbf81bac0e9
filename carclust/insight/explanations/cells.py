"""The cells that decide between a row's segment and its runner-up.

A cell's effect is how far the log-odds of the two segments fall when its features are replaced by
the runner-up's means. The model itself is asked, so this holds for every method. It is asked only
about a shortlist: the cells that would matter most if rows went to the nearest mean.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Floats, Ints
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.explanations.terms import DecidingTerms
from carclust.insight.feature_groups import FeatureGroups, take_largest
from carclust.insight.phrases import excerpts, joined, scattered
from carclust.methods.base import Assigner
from carclust.methods.geometry import squared_distances

_SHORTLIST = 8
_MOST_CELLS = 3
_WORTH_A_THIRD = 0.25  # of the first cell's effect
_LEAST = 1e-37  # float32 memberships end here
_TIE_BREAK = 1e-6
_TERMS = ""  # the group of all components, which no header can be


@dataclass(frozen=True)
class Explanation:
    runner_up: Ints  # positions, as labels are
    why: pa.Array


class Explainer:
    """Explains the labels of a model, whose segments have these `means` in feature space."""

    def __init__(self, plan: Plan, encoder: Encoder, means: Floats, assign: Assigner) -> None:
        self._means, self._assign = means.astype(np.float32), assign
        self._terms = DecidingTerms(plan, encoder)
        layout, origin = encoder.layout, {column.name: column.origin for column in plan.columns}
        features = list(zip(layout.sources, layout.kinds, strict=True))
        self._groups = FeatureGroups(
            [_TERMS if kind == "component" else origin[source] for source, kind in features]
        )
        self._read_into: dict[str, list[str]] = {name: [] for name in self._groups.names}
        for column in plan.features:
            self._read_into.get(column.origin, []).append(column.name)
        measured = {c.name: c for c in plan.features if c.role == "number" and c.source is None}
        self._scales = {  # a measurement's feature, and the words for less and more of it
            source: (
                feature,
                ("earlier", "later") if measured[source].date else ("lower", "higher"),
            )
            for feature, (source, kind) in enumerate(features)
            if kind != "component" and source in measured
        }

    def explain(
        self,
        x: Floats,
        labels: Ints,
        parsed: Parsed,
        typed: Callable[[str], pa.Array],
    ) -> Explanation:
        """Explain the labels of some rows. `typed` gives an input column's cells."""
        if not len(x):
            return Explanation(labels, pa.array([], pa.string()))
        odds = self._log_memberships(x)
        others = odds - _TIE_BREAK * squared_distances(x, self._means)
        others[np.arange(len(x)), labels] = -np.inf
        runner_up = others.argmax(axis=1)
        theirs = self._means[runner_up]
        guesses = self._groups.sums((x - theirs) * (self._means[labels] - theirs))
        missing = parsed.missing
        for group, name in enumerate(self._groups.names):
            columns = self._read_into[name]
            if columns and all(column in missing for column in columns):
                guesses[np.logical_and.reduce([missing[c] for c in columns]), group] = -np.inf

        shortlist, guesses = take_largest(guesses, _SHORTLIST)
        pair = np.arange(len(x))[:, None], np.column_stack([labels, runner_up])
        effects: Floats = _TIE_BREAK * guesses.astype(np.float64)
        for place, group in enumerate(shortlist.T):
            changed = np.where(self._groups.of_feature == group[:, None], theirs, x)
            effects[:, place] += np.diff(self._log_memberships(changed)[pair] - odds[pair])[:, 0]
        places, effects = take_largest(effects, _MOST_CELLS)
        named = effects > 0
        named[:, 0] = np.isfinite(effects[:, 0])
        named[:, 2:] &= effects[:, 2:] >= _WORTH_A_THIRD * effects[:, :1]
        cells = np.where(named, np.take_along_axis(shortlist, places, axis=1), -1)

        def phrases(group: int, rows: Ints) -> pa.Array:
            name = self._groups.names[group]
            if name == _TERMS:
                return self._terms.phrases(
                    parsed.values.take(rows), self._means, labels[rows], runner_up[rows]
                )
            ending = ""
            if name in self._scales:
                feature, words = self._scales[name]
                more = (x[rows, feature] > theirs[rows, feature]).astype(np.int8)
                if name in missing:  # the cell gave only its other columns
                    more[missing[name][rows]] = len(words)
                ending = pa.array([*(f" ({word})" for word in words), ""]).take(more)
            shown = excerpts(typed(name).take(rows))
            return pc.binary_join_element_wise(f"{name} ", shown, ending, "")

        return Explanation(runner_up, joined(scattered(cells, phrases), "; "))

    def _log_memberships(self, x: Floats) -> Floats:
        return np.log(np.maximum(self._assign(x).membership, _LEAST), dtype=np.float64)
