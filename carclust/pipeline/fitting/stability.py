"""Whether a model's segments come back when it is fitted afresh on part of the rows."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from carclust.arrays import Floats, Ints
from carclust.insight.evaluation import Stability
from carclust.insight.scores import best_overlaps
from carclust.methods.base import FitInput
from carclust.methods.geometry import sample_rows
from carclust.methods.registry import method_named
from carclust.observer import Observer, Silent
from carclust.pipeline.fitting.fit import count_distinct
from carclust.pipeline.model import Model
from carclust.pipeline.scheduler import spreading_fits
from carclust.settings import Compute

REFITS = 5
RESAMPLED_SHARE = 0.8


def measure_stability(
    model: Model,
    x: Floats,
    labels: Ints,
    compute: Compute,
    observer: Observer,
    scheduler: str | None,
) -> Stability | None:
    """Refit with other seeds on resamples of `x`, and compare each refit's labels with `labels`."""
    from joblib import Parallel, delayed
    from sklearn.metrics import adjusted_rand_score

    if model.pins:
        observer.warn("Stability is null: these segments come from examples, which a refit lacks.")
        return None
    size = int(RESAMPLED_SHARE * len(x))
    seeds = np.random.default_rng(compute.seed).integers(2**31, size=REFITS).tolist()
    resamples = [sample_rows(len(x), size, seed) for seed in seeds]
    if any(count_distinct(x[rows], model.k) < model.k for rows in resamples):
        observer.warn(f"Stability is null: a resample has fewer than {model.k} distinct rows.")
        return None
    tasks = [
        FitInput(x, model.encoder.layout, model.settings, replace(compute, seed=seed), Silent())
        for seed in seeds
    ]
    jobs = (delayed(_refit)(t, rows, model.k) for t, rows in zip(tasks, resamples, strict=True))
    refits: list[Ints] = []
    with spreading_fits(scheduler):
        observer.progress("Refitting", 0, REFITS)
        for refit in Parallel(return_as="generator")(jobs):
            refits.append(refit)
            observer.progress("Refitting", len(refits), REFITS)
    overlaps = np.mean([best_overlaps(labels, refit, model.k) for refit in refits], axis=0)
    return Stability(
        refits=REFITS,
        rows=size,
        ari=float(np.mean([adjusted_rand_score(labels, refit) for refit in refits])),
        segments=[None if np.isnan(overlap) else overlap for overlap in overlaps.tolist()],
    )


def _refit(whole: FitInput, rows: Ints, k: int) -> Ints:
    """Every row's label under a model that has seen only `rows`."""
    method, task = method_named(whole.settings.method), dataclasses.replace(whole, x=whole.x[rows])
    state = method.fit(task, k, method.pretrain(task))
    return method.assigner(state, task.compute)(whole.x).labels
