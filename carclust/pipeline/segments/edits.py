"""The edits that a user can make to segments. None touches the method's own clusters."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assignment
from carclust.methods.geometry import cluster_means, sample_rows, single_threaded, softmax, widened
from carclust.methods.tracking import real_shifts, track_clusters
from carclust.pipeline.examples.pins import find_rows

FITTING_ROWS = 10_000
FIDELITY = 10.0  # the inverse of the penalty on weights: a split should copy its partition closely
RECOGNISED = 0.5

Memberships = dict[int, Floats]  # [rows] for each segment number


@dataclass(frozen=True)
class Merge:
    """Several segments become the one with the lowest number."""

    parts: tuple[int, ...]  # in rising order

    def apply(self, memberships: Memberships, numbers: Ints, x: Floats) -> None:
        """Sum the parts' memberships and renumber their rows, in place."""
        memberships[self.parts[0]] = np.add.reduce([memberships.pop(part) for part in self.parts])
        numbers[np.isin(numbers, self.parts)] = self.parts[0]


@dataclass(frozen=True)
class Split:
    """A logistic regression on the features divides one segment. The first part has its number."""

    parts: tuple[int, ...]
    weights: Floats  # [parts, features]
    bias: Floats  # [parts]
    means: Floats  # [parts, features]: where each part lay when the weights were fitted

    @classmethod
    def fitted(cls, parts: tuple[int, ...], x: Floats, labels: Ints) -> "Split":
        """The split that best repeats `labels`, which are positions in `parts` and use them all."""
        from sklearn.linear_model import LogisticRegression

        rows = np.union1d(sample_rows(len(x), FITTING_ROWS, 0), np.unique(labels, True)[1])
        points = x[rows].astype(np.float64)
        centre, spread = points.mean(axis=0), points.std(axis=0)
        spread = np.maximum(spread, spread.max() / 10)  # a rare level must not decide alone
        with single_threaded():
            model = LogisticRegression(C=FIDELITY, max_iter=300)
            model.fit((points - centre) / spread, labels[rows])
        weights = model.coef_ / spread
        bias = model.intercept_ - weights @ centre
        if len(parts) == 2:  # scikit-learn gives only the second class's odds
            weights, bias = np.vstack([0 * weights, weights]), np.r_[0, bias]
        return cls(parts, weights, bias, cluster_means(x, labels, len(parts)))

    def largest_first(self, x: Floats) -> "Split":
        """The same division, with the numbers given out by how many of these rows a part has."""
        sizes = np.bincount(self.assign(x).labels, minlength=len(self.parts))
        order = np.argsort(-sizes, kind="stable")
        return Split(self.parts, self.weights[order], self.bias[order], self.means[order])

    def assign(self, x: Floats) -> Assignment:
        """How each row would divide among the parts. Features appended since have no say."""
        known = x[:, : self.weights.shape[1]].astype(np.float64)
        return Assignment(x, softmax(known @ self.weights.T + self.bias))

    def apply(self, memberships: Memberships, numbers: Ints, x: Floats) -> None:
        """Divide the parent's membership and renumber its rows, in place."""
        shares, inside = self.assign(x), numbers == self.parts[0]
        divided = memberships[self.parts[0]] * shares.membership.T
        memberships.update(zip(self.parts, divided, strict=True))
        numbers[inside] = np.array(self.parts)[shares.labels[inside]]

    def following(self, x: Floats, moves: Floats) -> "Split":
        """The split for the parent's current rows, which have changed by `moves` (NaN if new).

        It moves as the products that it knew have moved. If most are new, it is refitted where a
        part's mean has shifted.
        """
        k, means, known = len(self.parts), widened(self.means, x.shape[1]), ~np.isnan(moves[:, 0])
        if len(x) < k:
            return self
        if known.mean() > RECOGNISED:
            move = widened(np.median(moves[known], axis=0), x.shape[1])
            bias = self.bias - self.weights @ move[: self.weights.shape[1]]
            return Split(self.parts, self.weights, bias, means + move)
        labels = track_clusters(self.assign, x, means)
        if len(np.unique(labels)) < k or not real_shifts(x, labels, means).any():
            return self
        return Split.fitted(self.parts, x, labels)


@dataclass(frozen=True)
class Answer:
    """Examples go to the segment that the user gave them, which earlier edits would not do."""

    parts: tuple[int]
    x: Floats

    def apply(self, memberships: Memberships, numbers: Ints, x: Floats) -> None:
        """Give these products wholly to the segment, in place."""
        rows = find_rows(x[:, : self.x.shape[1]], self.x) >= 0
        for number, membership in memberships.items():
            memberships[number] = np.where(rows, np.float32(number in self.parts), membership)
        numbers[rows] = self.parts[0]


Edit = Merge | Split | Answer
