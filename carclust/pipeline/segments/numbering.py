"""The map from a method's clusters to numbered segments."""

from dataclasses import dataclass
from typing import Any

from carclust.arrays import Arrays, Floats
from carclust.methods.base import Assignment, FittedParams


@dataclass(frozen=True)
class SegmentMap:
    """Labels, names and columns of probabilities go by position. Users see `ids[position]`."""

    ids: tuple[int, ...]  # in rising order
    next_id: int  # a retired number is never used again

    @classmethod
    def plain(cls, k: int) -> "SegmentMap":
        """One segment for each cluster."""
        return cls(tuple(range(k)), k)

    def apply(self, clusters: Assignment, x: Floats) -> Assignment:
        """The rows' memberships of the segments, from those of the clusters."""
        return clusters

    def centres(self, state: FittedParams) -> Floats:
        """Each segment's centre, in the space of the embedding."""
        return state.clusters["centres"]

    def export(self) -> tuple[dict[str, Any], Arrays]:
        """The map as JSON-able data and plain arrays."""
        return {"ids": list(self.ids), "next_id": self.next_id}, {}

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> "SegmentMap":
        """The inverse of `export`."""
        return cls(tuple(meta["ids"]), meta["next_id"])
