"""The one sequence of a fit, for `run`, the three stages and `Clusterer`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import InputError, UsageError
from carclust.features.parse.cells import pluralise
from carclust.insight.drift.screen import Screen
from carclust.methods.base import Assignment, FitInput, Method
from carclust.methods.registry import method_named
from carclust.nn.batches import Snapshots
from carclust.observer import Observer
from carclust.pipeline.examples.gathering import with_examples
from carclust.pipeline.examples.pins import Pins
from carclust.pipeline.examples.reading import read_answers
from carclust.pipeline.examples.review import review
from carclust.pipeline.examples.teaching import (
    names_of,
    refuse_unteachable,
    teach,
    with_their_k,
)
from carclust.pipeline.fitting.choose_k import choose_k
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit, build_model
from carclust.pipeline.fitting.prepare import RecipeSources, prepare
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.options import flag, overlaid
from carclust.pipeline.scheduler import spreading_fits
from carclust.pipeline.segments.numbering import SegmentMap
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute, Reading, Training, validated
from carclust.store.sample import to_arrow
from carclust.tables.table import Table

Blocks = Callable[[], Iterator[Floats]]


@dataclass(frozen=True)
class Fitter:
    """Takes a table through `prepare`, `pretrain` and `train`, in memory."""

    compute: Compute
    log: RunLog
    scheduler: str | None = None
    snapshots: Callable[[str], Snapshots] | None = None  # for the fit of this fingerprint

    def prepare(self, table: Table, sources: RecipeSources) -> TrainingData:
        """Sample the table, plan its columns and learn their scales."""
        with self.log.timing("preprocess"):
            recipe = sources.resolved(table.columns, self.log)
            given, reading, log = sources.given.training, sources.reading, self.log
            taught = sources.examples is not None or bool(recipe.known)
            if taught:
                refuse_unteachable(validated(Training, overlaid(recipe.training, given)))
            answers = read_answers(sources.examples, table.columns, log)
            data = prepare(
                table, recipe, given, self.compute.seed, log, taught, self.compute.threads
            )
            data = with_examples(data, answers, table, reading, log)
            return with_their_k(data, given.get("k"), sources.k)

    def fit(self, data: TrainingData, table: Table, sources: RecipeSources) -> Fit:
        """Pretrain and train on a prepared table."""
        require_distinct_rows(data)
        data = self.pretrain(data, sources.asked)
        return self.train(data, blocks_of(data, table, sources.reading))

    def pretrain(self, data: TrainingData, asked: Mapping[str, Any]) -> TrainingData:
        """The data with a pretrained network, if its method has one."""
        method = checked_method(data.settings, asked, self.compute)
        if data.examples:
            refuse_unteachable(data.training)
        with self.log.timing("pretrain"):
            return data.with_network(method.pretrain(self._task(data)))

    def train(self, data: TrainingData, blocks: Blocks | None) -> Fit:
        """Choose k if need be, fit the method, and number its clusters from the largest."""
        require_distinct_rows(data)
        with self.log.timing("train"), spreading_fits(self.scheduler):
            task = self._task(data, blocks)
            if data.examples:
                return self._train_on_examples(data, task)
            method, choice = method_named(task.settings.method), choose_k(task, data.network)
            state = method.fit(task, choice.k, data.network, choice.start)
            assignment = method.assigner(state, self.compute)(task.x)
            order = _largest_first(assignment.labels, choice.k)
            return build_model(
                data,
                task.settings,
                state.renumbered(order),
                SegmentMap.plain(choice.k),
                assignment.renumbered(order),
                evidence=choice.evidence,
            )

    def _train_on_examples(self, data: TrainingData, task: FitInput) -> Fit:
        """Anchor the network to the partition that the examples give, under their names."""
        assert data.examples is not None and task.settings.k_range is not None
        method, k = method_named(task.settings.method), task.settings.k_range[0]
        taught, names = teach(data, k, self.compute.seed, self.log), names_of(data.examples)[1]
        state = method.fit(replace(task, x=taught.x), k, data.network, taught.labels)
        assign, examples = method.assigner(state, self.compute), taught.x[taught.rows]
        pins = Pins.of(examples, taught.answers, assign(examples))
        order = _largest_first(pins.apply(assignment := assign(taught.x), taught.x).labels, k)
        pins = replace(pins, clusters=np.argsort(order)[pins.clusters])
        rows = slice(len(data.x))
        sample = Assignment(assignment.embedding[rows], assignment.membership[rows])
        fit = build_model(
            *(data, task.settings, state.renumbered(order), SegmentMap.plain(k)),
            pins.apply(sample.renumbered(order), data.x),
            [names[cluster] if cluster < len(names) else None for cluster in order],
            pins=pins,
        )
        return replace(
            fit, review=review(data, taught, np.take(fit.model.names, np.argsort(order)).tolist())
        )

    def _task(self, data: TrainingData, blocks: Blocks | None = None) -> FitInput:
        task = task_for(data, data.settings, self.compute, self.log, blocks)
        if self.snapshots is None:
            return task
        fingerprint = sha256(msgspec.json.encode([task.settings, self.compute.seed]))
        fingerprint.update(to_arrow(data.examples) if data.examples else b"")
        for array in (task.x, *(data.network.weights.values() if data.network else ())):
            fingerprint.update(array.data)
        return replace(task, snapshots=self.snapshots(fingerprint.hexdigest()))


def _largest_first(labels: Ints, k: int) -> Ints:
    sizes = np.bincount(labels, minlength=k)
    if not sizes.all():
        raise InputError(
            f"Only {np.count_nonzero(sizes)} of the {k} segments ended with any rows. Use a "
            "smaller -k, or if you raised a learning rate, lower it. No model was replaced."
        )
    return np.argsort(-sizes, kind="stable")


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


def blocks_of(
    data: TrainingData, table: Table, reading: Reading, screen: Screen | None = None
) -> Blocks | None:
    """Every row's features, if the table holds more than the sample."""
    if data.rows == len(data.placed):
        return None
    return RowSource(data.plan, data.encoder, table, reading, screen).blocks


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
