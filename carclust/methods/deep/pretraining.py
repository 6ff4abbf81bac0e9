"""Pretraining the denoising autoencoder, for every method that has one."""

from dataclasses import replace

import numpy as np

from carclust.arrays import Ints
from carclust.errors import UsageError
from carclust.features.layout import Layout
from carclust.methods.deep.setup import TrainingSetup
from carclust.methods.geometry import widened
from carclust.nn.architecture import History, Network
from carclust.nn.autoencoder import Autoencoder, weights_of
from carclust.nn.batches import BatchProvider, Inputs
from carclust.nn.build import new_autoencoder
from carclust.nn.inference import apply, block_rows
from carclust.nn.loop import train
from carclust.nn.losses import AutoencoderLoss, PretrainingLoss
from carclust.nn.runtime import session

MAX_NEIGHBOUR_BATCH = 4096  # the neighbour loss compares every pair of a batch
NETWORK_OPTIONS = frozenset(
    {"network", "layers", "code_size", "noise", "neighbour_weight", "layerwise"}
    | {"warmup", "accumulate", "mixed_precision"}
    | {
        prefix + name
        for prefix in ("pretrain_", "")
        for name in ("steps", "epochs", "batch_size", "optimizer", "learning_rate")
    }
)


class Denoising(BatchProvider):
    """Feeds an AutoencoderLoss: corrupted rows and, if it weighs them, one neighbour of each."""

    def __init__(self, setup: TrainingSetup, neighbours: bool) -> None:
        super().__init__(len(setup.task.x))
        self.setup = setup
        self.wants_neighbours = neighbours

    def before_step(self, step: int) -> bool:
        if self.wants_neighbours and step == 0:
            self.state["neighbours"] = self.setup.neighbours()
        return True

    def inputs(self, rows: Ints, random: np.random.Generator) -> Inputs:
        x = self.setup.task.x
        pair = self.setup.corrupted(x[rows], random)
        if not self.wants_neighbours:
            return Inputs(pair)
        if len(rows) > MAX_NEIGHBOUR_BATCH:
            raise UsageError(
                f"A batch of {len(rows):,} rows is too large for the neighbour loss. "
                f"Use at most {MAX_NEIGHBOUR_BATCH:,}, or --neighbour-weight 0."
            )
        neighbours = self.state["neighbours"]
        chosen = neighbours[rows, random.integers(neighbours.shape[1], size=len(rows))]
        partners, _ = self.setup.corrupted(x[chosen], random)
        return Inputs((*pair, np.arange(len(rows), dtype=np.int32)), (partners,))


def pretrain(setup: TrainingSetup) -> Network:
    """Train a new autoencoder on the setup's rows."""
    task, settings = setup.task, setup.settings
    with session(task.compute, setup.architecture):
        autoencoder = new_autoencoder(setup.architecture, task.compute.seed)
        history = _layer_by_layer(autoencoder, setup) if settings.layerwise else {}
        history |= train(
            PretrainingLoss(AutoencoderLoss(autoencoder, 1, settings.neighbour_weight)),
            Denoising(setup, settings.neighbour_weight > 0),
            setup.pretraining_schedule(),
            task.compute,
            task.observer,
            task.snapshots,
        )
        return Network(setup.architecture, weights_of(autoencoder), history)


def pad_inputs(network: Network, inputs: int) -> Network:
    """The same function over `inputs` features: the appended ones start with no effect."""
    architecture, weights = network.architecture, dict(network.weights)
    if inputs == architecture.inputs:
        return network
    last = f"decoder.{len(architecture.layers)}"
    weights["encoder.0.weight"] = widened(weights["encoder.0.weight"], inputs)
    weights[f"{last}.weight"] = widened(weights[f"{last}.weight"].T, inputs).T.copy()
    weights[f"{last}.bias"] = widened(weights[f"{last}.bias"], inputs)
    return replace(network, architecture=architecture.with_inputs(inputs), weights=weights)


def scale_code(network: Network, factor: float) -> Network:
    """The same dense autoencoder, with a code `factor` times as large."""
    weights, code_layer = dict(network.weights), f"encoder.{len(network.architecture.layers)}"
    for name in (f"{code_layer}.weight", f"{code_layer}.bias"):
        weights[name] = weights[name] * np.float32(factor)
    weights["decoder.0.weight"] = weights["decoder.0.weight"] / np.float32(factor)
    return replace(network, weights=weights)


def _layer_by_layer(autoencoder: Autoencoder, setup: TrainingSetup) -> History:
    """From the outside in, teach each layer and its mirror to rebuild that layer's input."""
    if setup.architecture.kind != "dense":
        raise UsageError("--layerwise applies only to --network dense.")
    task, history = replace(setup.task, settings=setup.settings), History()
    mirrors = zip(autoencoder.encoder, list(autoencoder.decoder)[::-1], strict=True)
    for depth, (layer, mirror) in enumerate(mirrors, 1):
        history |= train(
            PretrainingLoss(AutoencoderLoss(Autoencoder([layer], [mirror]), 1, 0)),
            Denoising(TrainingSetup(task), neighbours=False),
            replace(setup.pretraining_schedule(), phase=f"layer {depth}"),
            task.compute,
            task.observer,
            task.snapshots,
        )
        outputs = apply(layer, task.x, block_rows(setup.architecture))
        task = replace(task, x=outputs, layout=Layout.of_numbers(outputs.shape[1]))
    return history
