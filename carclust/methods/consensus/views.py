"""Several geometries of the same rows. Each is wrong about different tables."""

import numpy as np
from scipy.stats import rankdata

from carclust.arrays import Floats
from carclust.features.layout import Layout
from carclust.methods.geometry import principal_axes, working_type

DIMENSIONS = 30
LEAST_SPREAD = 0.08  # a rarely set column is not stretched until its few rows stand alone
USUAL_SPREAD = 0.22  # of a MinMax column: keeps the balance with one-hot levels
MAX_REGRESSED = 400  # features; beyond this their dependence is too costly and too noisy


def views_of(x: Floats, layout: Layout) -> dict[str, Floats]:
    """Each view's principal components. All of them keep the weights and the balance."""
    weights, numbers = layout.scales.astype(working_type(x)), np.array(layout.kinds) == "number"
    unweighted = x / weights
    spreads = np.maximum(unweighted.std(axis=0), LEAST_SPREAD)
    standard = unweighted * np.where(numbers, USUAL_SPREAD / spreads, 1)
    ranked = unweighted.copy()
    ranked[:, numbers] = _ranks(unweighted[:, numbers]) * USUAL_SPREAD * 12**0.5
    shared = standard * np.sqrt(_dependence(unweighted, spreads, layout) + 0.02).astype(
        weights.dtype
    )
    views = {"encoded": unweighted, "ranked": ranked, "shared": shared}
    views["flattened"] = _flattened(standard)
    return {name: components(view * weights) for name, view in views.items()}


def components(x: Floats) -> Floats:
    """The rows on their main axes, as float32."""
    return ((x - x.mean(axis=0)) @ principal_axes(x, DIMENSIONS)).astype(np.float32)


def _ranks(x: Floats) -> Floats:
    """Each cell's place in its column, from 0 to 1; equal cells share one."""
    places: Floats = (rankdata(np.ascontiguousarray(x.T), axis=1).T - 0.5) / len(x)
    return places


def _flattened(x: Floats) -> Floats:
    """Halfway to whitened, so that many columns that measure one thing do not decide alone."""
    axes = principal_axes(x, 20)
    scores = (x - x.mean(axis=0)) @ axes
    return scores / np.sqrt(scores.std(axis=0) + 1e-9) @ axes.T


def _dependence(x: Floats, spreads: Floats, layout: Layout) -> Floats:
    """The share of each column's variance that the other columns predict, for each feature.

    Segments tie columns together, so a column that nothing predicts is unlikely to show them.
    """
    shares = np.ones(x.shape[1])
    if x.shape[1] > MAX_REGRESSED:
        return shares
    z = (x - x.mean(axis=0, dtype=np.float64)) / spreads
    covariance = z.T @ z / len(z)
    precision = np.linalg.inv(covariance + 0.1 * np.eye(len(shares)))
    sources, measured = np.array(layout.sources), np.array(layout.kinds) != "component"
    for source in dict.fromkeys(sources[measured]):
        own = np.flatnonzero(sources == source)
        to_residual = precision[:, own] @ np.linalg.inv(precision[np.ix_(own, own)])
        unexplained = (to_residual * (covariance @ to_residual)).sum(axis=0) @ spreads[own] ** 2
        shares[own] = 1 - unexplained / max(x[:, own].var(axis=0).sum(), 1e-9)
    return shares.clip(0, 1)
