"""The one training loop."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from carclust.arrays import Arrays, Floats, Ints
from carclust.errors import InputError
from carclust.nn.architecture import History
from carclust.nn.autoencoder import Dense
from carclust.nn.batches import BatchProvider, Inputs, Schedule, Snapshots
from carclust.nn.runtime import compiled, ms, nn, ops
from carclust.observer import Observer
from carclust.settings import Compute

_HISTORY_POINTS = 200
_LOSS_SCALE = 1024.0  # keeps float16 gradients from rounding to zero


def train(
    objective: nn.Cell,
    provider: BatchProvider,
    schedule: Schedule,
    compute: Compute,
    observer: Observer,
    snapshots: Snapshots | None = None,
    trainable: Sequence[ms.Parameter] | None = None,
) -> History:
    """Lower `objective` on the provider's batches, in place, and return its loss curves.

    The objective returns (total, parts) and names those in `parts`. Batches and noise depend only
    on the seed and the step, so both modes, and a resumed run, see the same ones.
    """
    stepper = _Stepper(objective, schedule, compute, trainable)
    seed = (compute.seed, crc32(schedule.phase.encode()))
    rows_of = _batches(provider.rows, schedule, seed)
    history: History = {f"{schedule.phase}: {part}": [] for part in objective.parts}
    every = max(1, schedule.steps // _HISTORY_POINTS)
    step = 0
    if snapshots and (saved := snapshots.load(schedule.phase)):
        step, history = _resume(saved, stepper, provider)
        observer.note(f"Resuming {schedule.phase} at step {step:,}.")

    while step < schedule.steps and provider.before_step(step):
        inputs = provider.inputs(rows_of(step), np.random.default_rng((*seed, step, 1)))
        parts = stepper.step(inputs, schedule.rate(step))
        step += 1
        if step % every == 0 or step in (1, schedule.steps):
            _require_finite(losses := parts.asnumpy(), schedule, step)
            for curve, loss in zip(history.values(), losses, strict=True):
                curve.append((step, float(loss)))
            observer.progress(schedule.phase, step, schedule.steps)
        if snapshots and snapshots.due():
            snapshots.save(schedule.phase, _snapshot(step, history, stepper, provider))

    for weights in stepper.state().values():
        _require_finite(weights, schedule, step)
    observer.progress(schedule.phase, step, step)
    return history


class _Stepper:
    """One optimiser step: `value_and_grad`, then the update.

    They are two graphs, because MindSpore hands a graph of over 100 operators to another thread,
    and spins while it waits.
    """

    def __init__(
        self,
        objective: nn.Cell,
        schedule: Schedule,
        compute: Compute,
        trainable: Sequence[ms.Parameter] | None,
    ) -> None:
        for name, parameter in objective.parameters_and_names():
            parameter.name = name  # a graph tells parameters apart by name
        weights = list(trainable or objective.trainable_params())
        optimizer = {"adam": nn.Adam, "sgd": nn.SGD}[schedule.optimizer](weights, 1.0)
        scale = _LOSS_SCALE if schedule.mixed_precision else None

        def forward(*inputs: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
            total, parts = objective(*inputs)
            return total if scale is None else total * scale, ops.stack(parts)

        differentiate = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)

        def gradients(*inputs: ms.Tensor) -> tuple[ms.Tensor, ...]:
            (_, losses), slopes = differentiate(*inputs)
            return (losses,) + slopes  # noqa: RUF005

        def update(rate: ms.Tensor, *slopes: ms.Tensor) -> ms.Tensor:
            ops.assign(optimizer.learning_rate, rate)
            optimizer(slopes)
            return rate

        self.parameters = {
            p.name: p for p in (*objective.get_parameters(), *optimizer.get_parameters())
        }
        self._layers = [cell for _, cell in objective.cells_and_names() if isinstance(cell, Dense)]
        self._schedule = schedule
        self._gradients, self._update = compiled(gradients, compute), compiled(update, compute)

    def step(self, inputs: Inputs, rate: float) -> ms.Tensor:
        """Take one step and return the parts of the loss."""
        if self._schedule.accumulate == 1 and not self._schedule.mixed_precision:
            losses, *slopes = self._gradients(*_tensors((*inputs.by_row, *inputs.shared)))
        else:
            losses, *slopes = _tensors(self._accumulated(inputs))
            if not all(np.isfinite(slope.asnumpy()).all() for slope in slopes):
                return losses  # float16 overflowed on this batch
        self._update(*_tensors([np.array(rate, np.float32)]), *slopes)
        return losses

    def _accumulated(self, inputs: Inputs) -> list[Floats]:
        """The loss's parts and then the gradients, summed over pieces of the batch."""
        rows, mixed = len(inputs.by_row[0]), self._schedule.mixed_precision
        split = (np.array_split(a, min(self._schedule.accumulate, rows)) for a in inputs.by_row)
        sums: list[Floats] = []
        for piece in zip(*split, strict=True):
            self._use_half_precision(mixed)
            found = self._gradients(*_tensors((*piece, *inputs.shared)))
            self._use_half_precision(False)  # targets and labels stay in float32
            values = [tensor.asnumpy() * (len(piece[0]) / rows) for tensor in found]
            sums = [a + b for a, b in zip(sums, values, strict=True)] if sums else values
        return [sums[0], *(slope / (_LOSS_SCALE if mixed else 1) for slope in sums[1:])]

    def _use_half_precision(self, wanted: bool) -> None:
        for layer in self._layers:
            layer.half_precision = wanted

    def state(self) -> Arrays:
        return {name: parameter.asnumpy() for name, parameter in self.parameters.items()}


def _tensors(arrays: Sequence[np.ndarray]) -> tuple[ms.Tensor, ...]:
    return tuple(ms.Tensor.from_numpy(np.require(array, requirements="C")) for array in arrays)


def _batches(rows: int, schedule: Schedule, seed: tuple[int, int]) -> Callable[[int], Ints]:
    """Cut shuffled passes, laid end to end, into equal batches: a new shape would compile again."""
    size = min(schedule.batch_size * schedule.accumulate or rows, rows)

    @lru_cache(maxsize=2)
    def order(epoch: int) -> Ints:
        return np.random.default_rng((*seed, epoch, 0)).permutation(rows)

    def batch(step: int) -> Ints:
        if size == rows:
            return order(0)
        epoch, start = divmod(step * size, rows)
        head = order(epoch)[start : start + size]
        return head if len(head) == size else np.r_[head, order(epoch + 1)[: size - len(head)]]

    return batch


def _require_finite(values: Floats, schedule: Schedule, step: int) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            f"The loss stopped being a number by step {step:,} of {schedule.phase}. "
            f"Use a learning rate below {schedule.learning_rate:g}. No model was replaced."
        )


def _snapshot(step: int, history: History, stepper: _Stepper, provider: BatchProvider) -> Arrays:
    return {
        "step": np.array(step),
        "history": np.array(json.dumps(history)),
        **{f"weight {name}": value for name, value in stepper.state().items()},
        **{f"memory {name}": value for name, value in provider.state.items()},
    }


def _resume(saved: Arrays, stepper: _Stepper, provider: BatchProvider) -> tuple[int, History]:
    for key, value in saved.items():
        kind, _, name = key.partition(" ")
        if kind == "weight":
            stepper.parameters[name].set_data(ms.Tensor(value))
        elif kind == "memory":
            provider.state[name] = value
    curves = json.loads(str(saved["history"]))
    return int(saved["step"]), {name: list(map(tuple, points)) for name, points in curves.items()}
