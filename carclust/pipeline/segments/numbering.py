"""The map from a method's clusters to numbered segments."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from carclust.arrays import Arrays, Floats, Ints
from carclust.methods.base import Assignment, FittedParams
from carclust.methods.geometry import cluster_means
from carclust.pipeline.segments.edits import Answer, Edit, Merge, Split

_BELOW = 0.999  # a capped membership, as a share of the row's own: the gap survives rounding
_EDITS: dict[str, Any] = {"split": Split, "merge": Merge, "answer": Answer}


@dataclass(frozen=True)
class SegmentMap:
    """A number for each of the method's clusters, and the edits made since, in order.

    Labels, names and columns of probabilities go by position. Users see `ids[position]`.
    """

    clusters: tuple[int, ...]  # in rising order
    edits: tuple[Edit, ...] = ()
    edited_centres: Floats | None = None  # [segments, d], once there are edits
    generated: tuple[str, ...] = ()  # the current names that carclust made up, unlike the user's
    # After an update: the cluster that each stored row has a claim to, or -1 for one like none.
    claimed: Ints | None = None

    @classmethod
    def plain(cls, k: int) -> "SegmentMap":
        """One segment for each cluster."""
        return cls(tuple(range(k)))

    @cached_property
    def ids(self) -> tuple[int, ...]:
        """The segments' numbers, in rising order."""
        retired = {n for edit in self.edits if isinstance(edit, Merge) for n in edit.parts[1:]}
        return tuple(sorted(self._ever_used - retired))

    @property
    def next_id(self) -> int:
        """The number of the next new segment. A retired number is never used again."""
        return max(self._ever_used) + 1

    def unused(self, count: int) -> tuple[int, ...]:
        return tuple(range(self.next_id, self.next_id + count))

    @property
    def _ever_used(self) -> set[int]:
        return {*self.clusters, *(number for edit in self.edits for number in edit.parts)}

    def with_edit(self, edit: Edit) -> "SegmentMap":
        return replace(self, edits=(*self.edits, edit))

    def with_clusters(self, count: int) -> "SegmentMap":
        """The map for a method that has gained this many clusters at its end."""
        return replace(self, clusters=self.clusters + self.unused(count))

    def apply(self, clusters: Assignment, x: Floats) -> Assignment:
        """The rows' memberships of the segments, from those of the clusters.

        A row's segment follows from its cluster, edit by edit, so an edit moves no outside row.
        """
        if not self.edits:
            return clusters
        memberships, numbers = self._start(clusters)
        for edit in self.edits:
            edit.apply(memberships, numbers, x)
        membership = np.stack([memberships[number] for number in self.ids], axis=1)
        return replace(clusters, membership=_capped(membership, np.searchsorted(self.ids, numbers)))

    def following(self, clusters: Assignment, x: Floats, moves: Floats) -> "SegmentMap":
        """The map whose splits have followed their parts to where they lie among these rows.

        `moves` is how each row has changed since the last table, and NaN for a new one.
        """
        memberships, numbers = self._start(clusters)
        edits = []
        for edit in self.edits:
            rows = numbers == edit.parts[0]
            moved = edit.following(x[rows], moves[rows]) if isinstance(edit, Split) else edit
            moved.apply(memberships, numbers, x)
            edits.append(moved)
        return replace(self, edits=tuple(edits))

    def located(self, state: FittedParams, segments: Assignment) -> "SegmentMap":
        """The map with a centre for each edited segment: the mean of its rows' embeddings."""
        if not self.edits:
            return self
        centres = cluster_means(segments.embedding, segments.labels, len(self.ids))
        edited = {number for edit in self.edits for number in edit.parts}
        for number, centre in zip(self.clusters, state.clusters["centres"], strict=True):
            if number not in edited:
                centres[self.ids.index(number)] = centre
        return replace(self, edited_centres=centres)

    def centres(self, state: FittedParams) -> Floats:
        """Each segment's centre, in the space of the embedding."""
        return state.clusters["centres"] if self.edited_centres is None else self.edited_centres

    def named(self, given: Sequence[str | None], names: Sequence[str]) -> "SegmentMap":
        """The map that knows which of `names` are generated: those for which None was given."""
        pairs = zip(given, names, strict=True)
        return replace(
            self, generated=tuple(name for kept, name in pairs if kept in (None, *self.generated))
        )

    def export(self) -> tuple[dict[str, Any], Arrays]:
        """The map as JSON-able data and plain arrays."""
        arrays: Arrays = {} if self.claimed is None else {"claimed": self.claimed}
        if self.edited_centres is not None:
            arrays["centres"] = self.edited_centres
        edits = [{type(edit).__name__.lower(): list(edit.parts)} for edit in self.edits]
        for i, edit in enumerate(self.edits):
            arrays |= {
                f"edit{i}_{part.name}": getattr(edit, part.name) for part in fields(edit)[1:]
            }
        meta = {"clusters": list(self.clusters), "edits": edits, "generated": list(self.generated)}
        return meta, arrays

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> "SegmentMap":
        """The inverse of `export`."""
        edits = []
        for i, edit in enumerate(meta["edits"]):
            ((name, parts),) = edit.items()
            own = (arrays[f"edit{i}_{part.name}"] for part in fields(_EDITS[name])[1:])
            edits.append(_EDITS[name](tuple(parts), *own))
        clusters, generated = tuple(meta["clusters"]), tuple(meta["generated"])
        return cls(clusters, tuple(edits), arrays.get("centres"), generated, arrays.get("claimed"))

    def _start(self, clusters: Assignment) -> tuple[dict[int, Floats], Ints]:
        memberships = dict(zip(self.clusters, clusters.membership.T, strict=True))
        return memberships, np.array(self.clusters)[clusters.labels]


def _capped(membership: Floats, labels: Ints) -> Floats:
    """Hold every other membership below the row's own, where an edit has let one overtake it."""
    rows = np.flatnonzero(membership.argmax(axis=1) != labels)
    own = membership[rows, labels[rows]]
    capped = np.minimum(membership[rows], own[:, None] * _BELOW)
    capped[np.arange(len(rows)), labels[rows]] = own
    membership[rows] = capped / capped.sum(axis=1, keepdims=True)
    return membership
