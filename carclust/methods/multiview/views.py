"""Groups of features that multi-view clustering weighs against each other."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.fuzzy.cmeans import total_variance
from carclust.methods.geometry import cluster_means, distance_costs, kmeans_labels


@dataclass(frozen=True)
class Views:
    """The view that each feature is in, and the factor that gives each view unit variance."""

    of_feature: Ints
    scales: Floats

    @classmethod
    def of(cls, names: tuple[str, ...], x: Floats) -> "Views":
        """Number the views in order of appearance. `names` has one entry a feature."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        of_feature = np.array([numbers[name] for name in names])
        scales = [total_variance(x[:, of_feature == view]) ** -0.5 for view in numbers.values()]
        return cls(of_feature, np.array(scales, np.float32))

    def split(self, x: Floats) -> list[Floats]:
        """Each view's scaled columns."""
        return [
            x.compress(self.of_feature == view, axis=1) * scale
            for view, scale in enumerate(self.scales)
        ]

    def joined(self, parts: list[Floats]) -> Floats:
        """The inverse of `split`."""
        x = np.empty((len(parts[0]), len(self.of_feature)), np.float32)
        for view, part in enumerate(parts):
            x[:, self.of_feature == view] = part / self.scales[view]
        return x

    def stretch(self, weights: Floats) -> Floats:
        """A factor a feature, after which a squared distance adds the views by their weights."""
        return (self.scales * np.sqrt(np.maximum(weights, 1e-6)))[self.of_feature]

    def costs_alone(self, x: Floats, k: int, seed: int) -> Floats:
        """[views, k, rows]: the squared distances when k-means clusters each view by itself."""
        return np.stack(
            [
                distance_costs(part, cluster_means(part, kmeans_labels(part, k, seed, 3), k))
                for part in self.split(x)
            ]
        )


def shuffled_apart(x: Floats, sources: tuple[str, ...], random: np.random.Generator) -> Floats:
    """A table with the same columns and no relation between them. One-hot groups stay whole."""
    orders = {source: random.permutation(len(x)) for source in dict.fromkeys(sources)}
    return np.take_along_axis(x, np.stack([orders[source] for source in sources], axis=1), axis=0)
