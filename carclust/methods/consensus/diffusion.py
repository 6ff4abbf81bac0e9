"""Views for a table whose text leads: each row is blended with its neighbours, and theirs.

Two titles of one kind of product often share no word, but a chain of similar titles joins them.
"""

import numpy as np

from carclust.arrays import Floats
from carclust.methods.geometry import distinct_rows
from carclust.methods.neighbours import links_of, nearest_among

WALKS = {8: (6, 12, 24), 14: (3, 6, 12, 24)}  # neighbours, and the steps that give a view each
ROWS_A_NEIGHBOUR = 10  # a small table gets fewer neighbours, or one step would cross it


def diffused_views(x: Floats) -> dict[str, Floats]:
    """The rows' directions after random walks of several lengths on the neighbour graph."""
    points = _directions(x)
    first, node_of_row = distinct_rows(points)
    nodes, views = len(first), {}
    nearest = nearest_among(points[first], points[first], max(WALKS) + 1)
    for neighbours, lengths in WALKS.items():
        count = 1 + min(neighbours, neighbours * nodes // (ROWS_A_NEIGHBOUR * max(WALKS)))
        links, blended = links_of(nearest[:, :count], np.float32), points[first]
        degrees = links.sum(axis=1)[:, None]
        for step in range(1, lengths[-1] + 1):
            blended = links @ blended / degrees
            if step in lengths:
                views[f"{neighbours} neighbours, {step} steps"] = _directions(blended)[node_of_row]
    return views


def _directions(x: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    return (centred / lengths).astype(np.float32)
