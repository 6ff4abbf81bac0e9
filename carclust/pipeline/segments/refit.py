"""Continuing a model on the current table, so that every segment keeps its number and name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from carclust.errors import InputError
from carclust.observer import Observer
from carclust.pipeline.examples.gathering import with_examples
from carclust.pipeline.examples.pins import Pins
from carclust.pipeline.examples.reading import Answers, read_answers
from carclust.pipeline.examples.review import review
from carclust.pipeline.examples.revising import revise, without_outdated
from carclust.pipeline.examples.teaching import refuse_unteachable
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit
from carclust.pipeline.fitting.fit import blocks_of, checked_method, count_distinct, task_for
from carclust.pipeline.fitting.prepare import resampled
from carclust.pipeline.labelling.admission import Admitted
from carclust.pipeline.labelling.table import PredictOptions
from carclust.pipeline.model import Model, input_columns
from carclust.pipeline.options import overlaid
from carclust.pipeline.segments.absence import with_carried
from carclust.pipeline.segments.answers import keeping_answers, named_by_examples
from carclust.pipeline.segments.changes import compare
from carclust.pipeline.segments.novelty import Novelty
from carclust.pipeline.segments.rebuild import assign_clusters, rebuilt
from carclust.tables.read.source import Source
from carclust.tables.table import Table


@dataclass(frozen=True)
class Refitter:
    """Takes a model and a table that has passed its checks to the next model, in memory."""

    job: PredictOptions
    log: Observer
    training: Mapping[str, Any] = field(default_factory=dict)  # settings for this refit alone
    centres_only: bool = False
    fixed_k: bool = False
    answers: Answers | None = None

    def refit(self, model: Model, fitted: TrainingData, table: Table, admitted: Admitted) -> Fit:
        """Continue from `model` and the data that it was `fitted` on, with its scales frozen."""
        # The new network has no exported graph until it is complete.
        reading, compute = (
            self.job.reading,
            msgspec.structs.replace(self.job.compute, runtime="auto"),
        )
        settings = overlaid(msgspec.to_builtins(model.settings), self.training)
        method = checked_method(settings, self.training, compute)
        data = self._current(model, fitted, table, admitted)
        model = named_by_examples(model, fitted, data, compute)
        changes = compare(model, fitted, data, compute)
        may_add = not (self.fixed_k or self.centres_only)
        if changes.novelty.kinds and not may_add:
            self._warn_of_withholding(changes.novelty, data)
        known, claims = with_carried(data, changes.carried), changes.claims(model.state.k, may_add)
        taught = claims.labels >= 0

        # A full pass over the table would miss the carried rows, and meet the withheld ones.
        whole = changes.carried is None and taught.all()
        blocks = blocks_of(data, table, reading, admitted.screen) if whole else None
        task = task_for(known, settings, compute, self.log, blocks)
        task, held, revision = replace(task, x=known.x[taught]), claims.of(taught), None
        if data.examples:
            refuse_unteachable(task.settings)
            revision = revise(model, fitted, data, task.x, held.labels, may_add, compute)
            task, held = replace(task, x=revision.taught.x), revision.claims(held)
            claims.labels[taught] = held.labels[: taught.sum()]
        state = method.refit(task, model.state, held.labels, self.centres_only)
        moved = replace(model, state=state, carried=changes.carried, pins=None)
        embedding = assign_clusters(moved, task.x, compute).embedding
        moved = replace(moved, state=method.hold(state, model.state, embedding, held))
        if revision:
            x, answers = task.x[revision.taught.rows], revision.taught.answers
            moved = replace(moved, pins=Pins.of(x, answers, assign_clusters(moved, x, compute)))

        clusters = assign_clusters(moved, known.x, compute)
        segments = model.segments.with_clusters(state.k - model.state.k)
        segments = segments.following(clusters, known.x, changes.moves)
        segments = replace(segments, claimed=changes.lasting(claims, clusters.labels))
        names = dict(zip(model.ids, model.names, strict=True))
        names |= {segments.clusters[c]: n for c, n in revision.names.items()} if revision else {}
        moved = replace(moved, segments=segments)
        if revision and segments.edits:
            moved = keeping_answers(moved, data, revision.new, names, compute)
        fit = rebuilt(moved, data, clusters, names, compute)
        if not (revision and revision.new.any()):
            return fit
        called = dict(zip(fit.model.ids, fit.model.names, strict=True))
        of_clusters = [called.get(number, f"segment {number}") for number in segments.clusters]
        current = without_outdated(model, fitted, fit.data, compute.seed)
        return replace(fit, data=current, review=review(data, revision.taught, of_clusters))

    def _current(
        self, model: Model, fitted: TrainingData, table: Table, admitted: Admitted
    ) -> TrainingData:
        """The table's sample, with a feature for each new level unless the encoder is to stay."""
        reading, seed, grow = self.job.reading, self.job.compute.seed, not self.centres_only
        data = admitted.screened(resampled(fitted, table, reading, seed, self.log, grow))
        if count_distinct(data.x, model.k) < model.k:
            raise InputError(
                f"{table.name} has fewer distinct rows than the model's {model.k} segments. "
                "`update` takes the whole current table; `predict` labels a few new rows."
            )
        data = with_examples(data, self.answers, table, reading, self.log)
        if data.network is None:
            return data
        from carclust.methods.deep.pretraining import pad_inputs

        return data.with_network(pad_inputs(data.network, data.x.shape[1]))

    def _warn_of_withholding(self, novelty: Novelty, data: TrainingData) -> None:
        self.log.warn(
            f"{sum(map(len, novelty.kinds)) / len(data.x):.0%} of the rows of {data.table} are a "
            "new kind of product, and go to the nearest segment. To give them their own, leave out "
            f"{'--fixed-k' if self.fixed_k else '--centres-only'}."
        )


def answers_for(model: Model, examples: Source | None, observer: Observer) -> Answers | None:
    """Read an update's examples, if its model can use them."""
    if examples is not None:
        refuse_unteachable(model.settings)
    return read_answers(examples, input_columns(model.plan), observer)


def announce(before: Model, fit: Fit, sizes: Sequence[int] | None, observer: Observer) -> None:
    """Warn of segments that have come or gone, so that even a quiet job tells its owner."""
    for segment in fit.profile.sized(sizes):
        called = f"{segment.cluster} ({segment.name})"
        if segment.cluster not in before.ids and segment.name not in fit.model.segments.generated:
            observer.note(f"New segment {called}, from the examples.")
        elif segment.cluster not in before.ids:
            observer.warn(
                f"New segment {called}: {segment.size:,} rows of {fit.data.table} are a new kind "
                "of product. `rollback` undoes this, and --fixed-k forbids it."
            )
        elif not segment.size:
            observer.warn(f"Segment {called} has no rows in {fit.data.table}, and keeps its place.")
