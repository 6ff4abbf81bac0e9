"""Keeping an example's answer where the network would give another."""

from dataclasses import dataclass, replace

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assignment

SAME = 1e-5  # features of one product differ by less, on any machine


@dataclass(frozen=True)
class Pins:
    """The features of the examples that the network gets wrong, and their clusters."""

    x: Floats
    clusters: Ints

    @classmethod
    def of(cls, x: Floats, answers: Ints, assignment: Assignment) -> "Pins":
        """Pin the examples whose `assignment` does not give their answer a clear majority."""
        unsure = assignment.membership[np.arange(len(x)), answers] < 0.51
        return cls(x[unsure], answers[unsure])

    def apply(self, clusters: Assignment, x: Floats) -> Assignment:
        """The assignment, in which each pinned row belongs wholly to its cluster."""
        found = find_rows(x, self.x)
        if not (rows := found >= 0).any():
            return clusters
        membership = clusters.membership.copy()
        membership[rows] = np.eye(membership.shape[1])[self.clusters[found[rows]]]
        return replace(clusters, membership=membership)


def find_rows(x: Floats, known: Floats) -> Ints:
    """For each row of `x`, the first row of `known` that has its features, or -1."""
    if not len(known):
        return np.full(len(x), -1)
    direction = np.random.default_rng(0).normal(size=x.shape[1])
    keys, firsts = np.unique((known @ direction).round(9), return_index=True)
    own = x @ direction
    places = np.searchsorted((keys[1:] + keys[:-1]) / 2, own)
    rows = np.flatnonzero(np.abs(own - keys[places]) <= SAME * np.abs(direction).sum())
    nearest, found = firsts[places[rows]], np.full(len(x), -1)
    found[rows] = np.where((np.abs(x[rows] - known[nearest]) < SAME).all(axis=1), nearest, -1)
    return found
