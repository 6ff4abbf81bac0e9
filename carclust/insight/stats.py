"""Column summaries that skip missing cells and work on every column of a matrix at once."""

from collections.abc import Sequence

import numpy as np

from carclust.arrays import Bools, Floats, Ints

DECILES = tuple((i + 0.5) / 10 for i in range(10))  # the middle of each tenth
REGIONS = (
    *("top left", "top", "top right"),
    *("left", "centre", "right"),
    *("bottom left", "bottom", "bottom right"),
)
_MOST_CELLS = 2_000_000
_ROWS_OF_A_SMALL_GROUP = 30


def stratified_sample(labels: Ints, size: int, seed: int = 0) -> Ints:
    """About `size` row numbers, in order: each label in proportion, and none left out."""
    if len(labels) <= size:
        return np.arange(len(labels))
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_label = shuffled[np.argsort(labels[shuffled], kind="stable")]
    _, starts, counts = np.unique(labels[by_label], return_index=True, return_counts=True)
    floor = max(2, min(_ROWS_OF_A_SMALL_GROUP, size // len(counts)))
    quotas = np.minimum(counts, np.maximum(counts * size // len(labels), floor))
    chosen = [by_label[start : start + quota] for start, quota in zip(starts, quotas, strict=True)]
    return np.sort(np.concatenate(chosen))


def affordable_rows(columns: int) -> int:
    """How many rows of a table this wide are enough to summarise it."""
    return max(1000, _MOST_CELLS // max(columns, 1))


def quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    """[shares, columns]: values that occur in each column, or NaN where it has none."""
    if not len(values):
        return np.full((len(shares), values.shape[1]), np.nan)
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    ranks = np.rint(np.outer(shares, last)).astype(np.intp)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)


def medians(values: Floats) -> Floats:
    """The median of each column."""
    return (quantiles(values, (0.5 - 1e-9, 0.5 + 1e-9)) / 2).sum(axis=0)


def weighted_medians(values: Floats, weights: Floats) -> Floats:
    """The median of each column, as if each row stood `weights` times, or once if none does."""
    if not len(values):
        return medians(values)
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    running = np.where(np.isnan(ordered), 0, weights[order]).cumsum(axis=0)
    half, columns = running[-1] / 2, np.arange(values.shape[1])
    below, above = (running >= half).argmax(axis=0), (running > half).argmax(axis=0)
    middle = ordered[below, columns] / 2 + ordered[above, columns] / 2
    return np.where(half > 0, middle, medians(values))


def region_sums(pixels: Floats, shape: tuple[int, int]) -> Floats:
    """[rows, REGIONS]: the brightness of each ninth of an image, since one pixel says little."""
    down, across = (np.arange(side) * 3 // side for side in shape)
    region_of_pixel = (down[:, None] * 3 + across).ravel()
    return np.nan_to_num(pixels) @ (region_of_pixel[:, None] == np.arange(len(REGIONS)))


def positions(values: Floats, deciles: Floats) -> Floats:
    """Each cell's place in its column, from 0 (lowest) to 1 (highest); ties share a place."""
    steps = np.zeros_like(values, dtype=np.uint8)
    for decile in deciles:
        steps += values > decile
        steps += values >= decile
    return np.where(np.isnan(values), np.nan, steps / np.float32(2 * len(deciles)))


def members(labels: Ints, k: int) -> Bools:
    """[k, rows]: which rows each group holds."""
    return labels == np.arange(k)[:, None]


def group_means(values: Floats, groups: Bools) -> tuple[Floats, Floats]:
    """[groups, columns] twice: the mean of the filled cells, or NaN, and their count."""
    filled = ~np.isnan(values)
    weights = groups.astype(values.dtype)
    counts = weights @ filled.astype(values.dtype)
    return divide(weights @ np.where(filled, values, 0), counts, np.nan), counts


def divide(top: Floats | Ints, bottom: Floats | Ints, otherwise: float = 0.0) -> Floats:
    """The quotient, or `otherwise` where `bottom` is not positive."""
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=result, where=bottom > 0)
