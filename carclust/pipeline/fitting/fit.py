"""From material to a model: pretraining, the choice of k, the fit, and the segments' names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carclust.arrays import Bools, Floats
from carclust.errors import InputError, UsageError
from carclust.features.parse.cells import pluralise
from carclust.insight.drift.outliers import fit_outlier_bounds
from carclust.insight.drift.reference import describe_reference
from carclust.insight.profiles.segments import Profile, profile_segments
from carclust.methods.base import Assignment, FitInput, FittedParams, Method
from carclust.methods.evidence import KEvidence
from carclust.methods.registry import method_named
from carclust.observer import Observer
from carclust.pipeline.fitting.choose_k import choose_k
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.model import Model, TrainingData
from carclust.pipeline.options import flag
from carclust.settings import Compute, Reading, Training, validated
from carclust.tables.table import Table

Blocks = Callable[[], Iterator[Floats]]


@dataclass(frozen=True)
class Fit:
    """A fitted model, with what it makes of the rows that it was fitted on."""

    data: TrainingData
    model: Model
    profile: Profile


def checked_method(
    settings: Mapping[str, Any], asked: Mapping[str, Any], compute: Compute
) -> Method:
    """The method that `settings` name, unless an option in `asked` does not apply to it."""
    name = validated(Training, settings).method
    method = method_named(name)
    unused = [setting for setting in asked if not method.reads(setting)]
    if not method.has_network:
        unused += [n for n in ("device", "mode") if getattr(compute, n) != getattr(Compute(), n)]
    if unused:
        raise UsageError(f"{flag(unused[0])} does not apply to --method {name}. Leave it out.")
    return method


def task_for(
    data: TrainingData,
    settings: Mapping[str, Any],
    compute: Compute,
    observer: Observer,
    blocks: Blocks | None = None,
) -> FitInput:
    """What a method is given. The label column is not in it."""
    training = validated(Training, settings)
    return FitInput(data.x, data.encoder.layout, training, compute, observer, blocks)


def blocks_of(data: TrainingData, table: Table, reading: Reading) -> Blocks | None:
    """Every row's features, if the table holds more than the sample."""
    if data.rows == len(data.placed):
        return None
    return RowSource(data.plan, data.encoder, table, reading).blocks


def require_distinct_rows(data: TrainingData) -> None:
    """Refuse a table that cannot fill the fewest segments asked for."""
    wanted = (data.training.k_range or range(2, 3))[0]
    found = count_distinct(data.x, wanted)
    if found < wanted:
        fix = f"Use -k {found} or less" if found > 1 else "Use more rows or columns"
        raise InputError(
            f"{data.table} has {pluralise(found, 'distinct usable row')}, too few for {wanted} "
            f"segments. {fix}."
        )


def count_distinct(x: Floats, enough: int) -> int:
    """How many different rows there are, counting no further than `enough`."""
    distinct: set[bytes] = set()
    for row in x:
        distinct.add(row.tobytes())
        if len(distinct) == enough:
            break
    return len(distinct)


def fit(data: TrainingData, task: FitInput) -> Fit:
    """Choose k if need be, fit the method, and number its clusters from the largest."""
    method, ks = method_named(task.settings.method), task.settings.k_range
    if ks and len(ks) == 1:
        k, start, evidence = ks[0], None, None
    else:
        choice = choose_k(task, ks, data.network)
        k, start, evidence = choice.k, choice.start, choice.evidence
        if not evidence.structured:
            task.observer.warn(
                f"The table shows no real cluster structure: the {k} segments are slices of one "
                "cloud of rows."
            )
    state = method.fit(task, k, data.network, start)
    sizes = np.bincount(method.assigner(state, task.compute)(task.x).labels, minlength=k)
    if not sizes.all():
        raise InputError(
            f"Only {np.count_nonzero(sizes)} of the {k} segments ended with any rows. Use a "
            "smaller -k, or if you raised a learning rate, lower it. No model was replaced."
        )
    state = state.renumbered(np.argsort(-sizes, kind="stable"))
    return build_model(data, task, state, evidence=evidence)


def build_model(
    data: TrainingData,
    task: FitInput,
    state: FittedParams,
    names: list[str] | None = None,
    evidence: KEvidence | None = None,
) -> Fit:
    """Describe a fitted state's segments, and note what later tables will be compared with."""
    plan, sample, placed = data.plan, data.sample, data.placed
    assignment = method_named(task.settings.method).assigner(state, task.compute)(task.x)
    labels = fill_unplaced(assignment.labels, placed, -1)
    distances = fill_unplaced(centre_distances(state, assignment), placed, np.inf)
    profile = profile_segments(plan, sample, labels, distances, state.k, names)
    model = Model(
        plan,
        data.encoder,
        task.settings,
        state,
        [segment.name for segment in profile.segments],
        fit_outlier_bounds(plan, sample.values[placed], task.x, assignment.labels, state.k),
        describe_reference(plan, sample, labels),
        evidence,
    )
    return Fit(data, model, profile)


def centre_distances(state: FittedParams, assignment: Assignment) -> Floats:
    """Each row's distance from its own centre."""
    gaps = assignment.embedding - state.clusters["centres"][assignment.labels]
    distances: Floats = np.linalg.norm(gaps, axis=1)
    return distances


def fill_unplaced(values: NDArray[Any], placed: Bools, filler: float) -> NDArray[Any]:
    """One value for every row, from one for every placed row."""
    everyone = np.full(len(placed), filler, values.dtype)
    everyone[placed] = values
    return everyone
