"""Adding up, column by column, what is known feature by feature."""

from collections.abc import Sequence

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.features.plan import Column


class FeatureGroups:
    """Features, grouped by the name that each is given."""

    def __init__(self, names: Sequence[str]) -> None:
        members: dict[str, list[int]] = {}
        for feature, name in enumerate(names):
            members.setdefault(name, []).append(feature)
        self.names, self._members = list(members), list(members.values())
        position = {name: index for index, name in enumerate(members)}
        self.of_feature = np.array([position[name] for name in names])
        self.first = np.array([features[0] for features in self._members])

    def sums(self, values: Floats) -> Floats:
        """[rows, groups], from [rows, features]."""
        by_feature = np.ascontiguousarray(values.T)
        sums = by_feature[self.first]
        for group, features in enumerate(self._members):
            if len(features) > 1:
                sums[group] = by_feature[features].sum(axis=0)
        return np.ascontiguousarray(sums.T)


def count_columns(columns: Sequence[Column], layout: Layout) -> list[str]:
    """The number columns that are mixed into components, as counts of words are."""
    features = zip(layout.sources, layout.kinds, strict=True)
    scaled = {source for source, kind in features if kind != "component"}
    return [c.name for c in columns if c.role == "number" and c.name not in scaled]


def take_largest(scores: Floats, count: int) -> tuple[Ints, Floats]:
    """The places and the values of each row's largest scores, in order. `scores` is spoilt."""
    each, places, values = np.arange(len(scores)), [], []
    for _ in range(min(count, scores.shape[1])):
        places.append(scores.argmax(axis=1))
        values.append(scores[each, places[-1]])
        scores[each, places[-1]] = -np.inf
    return np.column_stack(places), np.column_stack(values)
