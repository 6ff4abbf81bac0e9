"""Training the network of a very wide table on its principal components.

The first and last layers are linear in the features, so the projection folds into them: what is
stored is an ordinary network over every feature, and a step costs what it does on a narrow table.
"""

from dataclasses import dataclass, replace

import numpy as np

from carclust.arrays import Floats
from carclust.features.layout import Layout
from carclust.methods.base import FitInput
from carclust.methods.geometry import principal_axes, sample_rows
from carclust.nn.architecture import Network

WIDE = 600  # features
COMPONENTS = 96
JUDGED_ROWS = 1000


@dataclass(frozen=True)
class Reduction:
    """Maps a row x to `(x - mean) @ basis * scale`."""

    mean: Floats
    basis: Floats  # [features, components], orthonormal
    scale: float  # keeps the reconstruction loss, a mean over inputs, at the size that it had

    @classmethod
    def of(cls, task: FitInput, network: Network | None = None) -> "Reduction | None":
        """None unless the table is wide and the layers are carclust's own choice.

        The basis spans all that the `network` reads, so reducing it leaves its codes as they are.
        """
        settings, (rows, width) = task.settings, task.x.shape
        if width <= WIDE or settings.layers or settings.network != "dense":
            return None
        sample = task.x[sample_rows(rows, JUDGED_ROWS, 0)]
        basis = principal_axes(sample, COMPONENTS, rounds=1)
        if network:
            reads = network.weights["encoder.0.weight"].T.astype(np.float64)
            axes, strengths, _ = np.linalg.svd(reads - basis @ (basis.T @ reads), False)
            basis = np.hstack([basis, axes[:, strengths > 1e-4 * np.linalg.norm(reads)]])
        return cls(sample.mean(axis=0), basis.astype(np.float32), (COMPONENTS / width) ** 0.5)

    def task(self, task: FitInput) -> FitInput:
        x = (task.x @ self.basis - self.mean @ self.basis) * np.float32(self.scale)
        return replace(task, x=x, layout=Layout.of_numbers(x.shape[1]))

    def reduced(self, network: Network) -> Network:
        """The network over components."""
        into, back = self.basis * self.scale, self.basis.T / self.scale
        return _composed(network, back, self.mean, into, -self.mean @ into)

    def restored(self, network: Network) -> Network:
        """The network over features."""
        into, back = self.basis * self.scale, self.basis.T / self.scale
        return _composed(network, into, -self.mean @ into, back, self.mean)


def _composed(
    network: Network, before: Floats, offset: Floats, after: Floats, shift: Floats
) -> Network:
    """The autoencoder that maps x to `network(x @ before + offset) @ after + shift`."""
    weights, last = dict(network.weights), f"decoder.{len(network.architecture.layers)}"
    weights["encoder.0.bias"] = weights["encoder.0.bias"] + weights["encoder.0.weight"] @ offset
    weights["encoder.0.weight"] = weights["encoder.0.weight"] @ before.T
    weights[f"{last}.bias"] = weights[f"{last}.bias"] @ after + shift
    weights[f"{last}.weight"] = after.T @ weights[f"{last}.weight"]
    architecture = network.architecture.with_inputs(len(before))
    return Network(architecture, weights, network.history)
