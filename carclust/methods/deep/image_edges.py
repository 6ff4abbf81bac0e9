"""Compares images by the directions of their edges, which a small shift or a thicker line keeps."""

from math import cos, sin

import numpy as np

from carclust.arrays import Floats
from carclust.methods.geometry import principal_axes, sample_rows

CELLS = 7  # along each side
DIRECTIONS = 8
COMPONENTS = 50
BLOCK_PIXELS = 200_000


def edge_components(images: Floats, seed: int) -> Floats:
    """Principal components of the edge histograms of [count, height, width], with brightness.

    The histograms are blind to brightness, which alone may tell two kinds of image apart.
    """
    step = max(BLOCK_PIXELS // images[0].size, 1)
    edges = np.vstack([edge_histograms(images[i : i + step]) for i in range(0, len(images), step)])
    edges = np.c_[edges, images.mean(axis=(1, 2))]
    edges -= edges.mean(axis=0)
    return edges @ principal_axes(edges[sample_rows(len(edges), 5000, seed)], COMPONENTS)


def edge_histograms(images: Floats) -> Floats:
    """How much edge runs in each direction in each cell of a grid, as rows of unit length."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), mode="edge")
    down = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    across = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    sector = 2 * np.pi / DIRECTIONS
    floor = np.hypot(down, across) * cos(sector)  # an edge counts in the two nearest directions
    rows, columns = _cell_weights(images.shape[1]), _cell_weights(images.shape[2])
    strengths = (
        np.maximum(down * sin(i * sector) + across * cos(i * sector) - floor, 0)
        for i in range(DIRECTIONS)
    )
    roots = np.sqrt(np.hstack([(rows @ s @ columns.T).reshape(len(images), -1) for s in strengths]))
    return roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-9)


def _cell_weights(pixels: int) -> Floats:
    """[cells, pixels]: overlapping Gaussian windows along one side."""
    cells = min(CELLS, pixels)
    offsets = (np.arange(pixels) + 0.5) * cells / pixels - (np.arange(cells)[:, None] + 0.5)
    return np.exp(-2 * offsets**2).astype(np.float32)
