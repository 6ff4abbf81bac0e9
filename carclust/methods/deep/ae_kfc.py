"""AE-KFC (Liu, Geng, Lu): kernel fuzzy c-means as an autoencoder's middle layer.

Reconstructed from the paper's prose. Weight decay and the kernel's width both depend on the scale
of the rows, so the network trains on standardised rows and is stored with that scaling folded in.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import UsageError
from carclust.features.layout import Layout
from carclust.methods.base import Assigner, FitInput, FittedParams, Method
from carclust.methods.deep.assign import kernel_assigner
from carclust.methods.deep.pretraining import NETWORK_OPTIONS, pad_inputs, pretrain
from carclust.methods.deep.setup import TrainingSetup
from carclust.methods.fuzzy.cmeans import CMeans, Stopping, memberships, total_variance
from carclust.methods.geometry import cluster_means, distance_costs, sample_rows
from carclust.nn.architecture import Network
from carclust.nn.autoencoder import weights_of
from carclust.nn.batches import BatchProvider, Inputs
from carclust.nn.build import restored_autoencoder
from carclust.nn.inference import apply, block_rows, codes
from carclust.nn.kernel_loss import KernelClusteringLoss
from carclust.nn.loop import train
from carclust.nn.runtime import session
from carclust.settings import Compute

PAPER = CMeans(fuzzifier=1.08, sigma=1.0)
DECAY = 5e-4  # lambda2 for each row, so that a long table is held as firmly as a short one
TRAINING_ROWS = 10_000
NARROWEST = 0.1  # a number with a smaller deviation is widened only as much as one with this
BETWEEN_STEPS = Stopping(steps=10, tolerance=1e-3)
DEFAULTS = {
    "layers": (),
    "noise": 0.1,
    "neighbour_weight": 0.0,
    "pretrain_steps": 300,
    "pretrain_batch_size": 256,
    "pretrain_learning_rate": 1e-2,
    "steps": 800,
    "batch_size": 256,
    "learning_rate": 1e-2,
    "gamma": 0.3,
    "update_interval": 20,
}


class AEKFC(Method):
    """Alternates kernel c-means on the codes with steps of the weights."""

    has_network = True
    options = NETWORK_OPTIONS - {"network", "neighbour_weight"} | {
        *("init", "gamma", "update_interval", "fuzzifier", "sigma", "weight_decay")
    }

    def pretrain(self, task: FitInput) -> Network:
        scaling = Standardising.of(task)
        return scaling.inverse.network(pretrain(_setup(task, scaling.rows(task.x))))

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        network = network or self.pretrain(task)
        if network.architecture.kind != "dense":
            raise UsageError("ae-kfc needs a dense network. Run pretrain --method ae-kfc first.")
        start = _setup(task, task.x).start(k, codes(network, task.x, task.compute), start)
        return _trained(task, network, PAPER.following(task.settings), start, k)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        assert previous.network is not None
        network = pad_inputs(previous.network, task.x.shape[1])
        model = CMeans.restore(previous.constants).following(task.settings)
        if not centres_only:
            return _trained(task, network, model, start, max(previous.k, start.max() + 1))
        code = codes(network, task.x, task.compute)
        centres = model.settle([code], previous.clusters["centres"], Stopping())
        return FittedParams({"centres": centres}, model.export(), network)

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        return kernel_assigner(state, compute)


@dataclass(frozen=True)
class Standardising:
    """The map from x to (x - shift) * factor."""

    shift: Floats
    factor: Floats

    @classmethod
    def of(cls, task: FitInput) -> "Standardising":
        """Centre the rows, even out the numbers' deviations, and make the total variance 1."""
        x, numbers = task.x, np.array(task.layout.kinds) == "number"
        factor = np.ones(x.shape[1], np.float32)
        if numbers.any():
            deviations = np.maximum((x.std(axis=0) / task.layout.weights)[numbers], NARROWEST)
            factor[numbers] = np.median(deviations) / deviations
        return cls(x.mean(axis=0), factor / total_variance(x * factor) ** 0.5)

    @property
    def inverse(self) -> "Standardising":
        return Standardising(-self.shift * self.factor, 1 / self.factor)

    def rows(self, x: Floats) -> Floats:
        return (x - self.shift) * self.factor

    def network(self, network: Network) -> Network:
        """The network that does for mapped rows what this one does for plain rows."""
        first, last = "encoder.0.", f"decoder.{len(network.architecture.layers)}."
        old = network.weights
        new = {
            first + "weight": old[first + "weight"] / self.factor,
            first + "bias": old[first + "bias"] + old[first + "weight"] @ self.shift,
            last + "weight": old[last + "weight"] * self.factor[:, None],
            last + "bias": self.rows(old[last + "bias"]),
        }
        return replace(network, weights={**old, **new})


class Alternation(BatchProvider):
    """Feeds u^m and the centres: the starting partition's at first, then kernel c-means's."""

    def __init__(
        self, setup: TrainingSetup, embed: Callable[[], Floats], model: CMeans, start: Ints, k: int
    ) -> None:
        super().__init__(len(start))
        self.setup, self.embed, self.model = setup, embed, model
        self.state["pull"] = np.eye(k, dtype=np.float32)[start]
        self.state["centres"] = cluster_means(embed(), start, k)

    def before_step(self, step: int) -> bool:
        if step and step % self.setup.settings.update_interval == 0:
            code, fuzzifier = self.embed(), self.model.fuzzifier
            centres = self.model.settle([code], self.state["centres"], BETWEEN_STEPS)
            membership = memberships(self.model.costs(distance_costs(code, centres)), fuzzifier)
            self.state |= {"pull": membership.T**fuzzifier, "centres": centres}
        return True

    def inputs(self, rows: Ints, random: np.random.Generator) -> Inputs:
        by_row = self.setup.task.x[rows], self.state["pull"][rows]
        return Inputs(by_row, (self.state["centres"],))


def _setup(task: FitInput, x: Floats) -> TrainingSetup:
    task = replace(task, x=x, layout=Layout.of_numbers(x.shape[1]))
    return TrainingSetup(task, DEFAULTS | {"code_size": min(x.shape[1], 10)})


def _trained(task: FitInput, network: Network, model: CMeans, start: Ints, k: int) -> FittedParams:
    """Train on a sample, and finish with kernel c-means on the final codes of every row."""
    assert model.sigma is not None
    scaling, rows = (
        Standardising.of(task),
        sample_rows(len(task.x), TRAINING_ROWS, task.compute.seed),
    )
    x = scaling.rows(task.x[rows])
    setup, lambda2 = _setup(task, x), task.settings.weight_decay
    decay = DECAY if lambda2 is None else lambda2 / len(task.x)
    schedule = setup.training_schedule()
    with session(task.compute, network.architecture):
        autoencoder = restored_autoencoder(scaling.network(network))
        embed = partial(apply, autoencoder.encoder, x, block_rows(network.architecture))
        provider = Alternation(setup, embed, model, start[rows], k)
        history = train(
            KernelClusteringLoss(autoencoder, model.sigma, setup.settings.gamma, decay),
            provider,
            replace(schedule, cooldown=schedule.steps // 4),
            task.compute,
            task.observer,
            task.snapshots,
        )
        network = scaling.inverse.network(Network(network.architecture, weights_of(autoencoder)))
    code = codes(network, task.x, task.compute)
    centres = model.settle([code], provider.state["centres"], Stopping())
    return FittedParams({"centres": centres}, model.export(), network, history)
