"""The losses. An objective is a Cell that maps a batch to (total, named parts)."""

from carclust.nn.autoencoder import Autoencoder
from carclust.nn.clustering import ClusteringLayer, squared_distances
from carclust.nn.runtime import ms, nn, ops

Losses = tuple[ms.Tensor, tuple[ms.Tensor, ...]]
_TINY = 1e-12


def reconstruction_loss(rebuilt: ms.Tensor, clean: ms.Tensor) -> ms.Tensor:
    """The squared error, as a mean over rows and features."""
    return ops.L2Loss()(rebuilt - clean) * (2.0 / clean.size)  # L2Loss is half the sum of squares


def clustering_loss(p: ms.Tensor, q: ms.Tensor) -> ms.Tensor:
    """KL(p || q), summed over clusters and averaged over rows: the DEC paper's equation 2."""
    return ops.KLDivLoss("sum")(ops.log(q + _TINY), p) * (1.0 / p.shape[0])


def neighbour_loss(code: ms.Tensor, partners: ms.Tensor, own: ms.Tensor) -> ms.Tensor:
    """Pull row i towards `partners[own[i]]` and push it from the rest, under a Student-t kernel."""
    closeness = ops.inv(squared_distances(code, partners, plus=1.0))  # [rows, partners]
    odds = ops.ReduceSum(keep_dims=True)(closeness, 1) / ops.GatherD()(closeness, 1, own[:, None])
    return ops.ReduceMean()(ops.log(odds))


class AutoencoderLoss(nn.Cell):
    """What shapes the code without knowing k: reconstruction, and keeping neighbours together.

    Its inputs are the corrupted rows, the rows to rebuild and, with a neighbour weight, each row's
    index among the partners and the partners themselves. It also returns the code.
    """

    def __init__(self, autoencoder: Autoencoder, rebuild: float, neighbour: float) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self.rebuild = float(rebuild)
        self.neighbour = float(neighbour)
        self.parts = ("reconstruction",) * (rebuild > 0) + ("neighbours",) * (neighbour > 0)

    def construct(
        self, noisy: ms.Tensor, clean: ms.Tensor, *neighbours: ms.Tensor
    ) -> tuple[ms.Tensor, tuple[ms.Tensor, ...], ms.Tensor]:
        if self.neighbour > 0:
            both = self.autoencoder.encoder(ops.cat((noisy, neighbours[1])))
            code, partners = ops.split(both, [noisy.shape[0], neighbours[1].shape[0]])
        else:
            code = partners = self.autoencoder.encoder(noisy)
        total = 0.0
        parts: tuple[ms.Tensor, ...] = ()
        if self.rebuild > 0:
            error = reconstruction_loss(self.autoencoder.decoder(code), clean)
            total, parts = total + self.rebuild * error, parts + (error,)  # noqa: RUF005
        if self.neighbour > 0:
            error = neighbour_loss(code, partners, neighbours[0])
            total, parts = total + self.neighbour * error, parts + (error,)  # noqa: RUF005
        return total, parts, code


class PretrainingLoss(nn.Cell):
    """The objective of pretraining."""

    def __init__(self, shaping: AutoencoderLoss) -> None:
        super().__init__()
        self.shaping = shaping
        self.parts = shaping.parts

    def construct(self, *batch: ms.Tensor) -> Losses:
        total, parts, _ = self.shaping(*batch)
        return total, parts


class SelfTrainingLoss(nn.Cell):
    """The objective of DEC and IDEC: gamma KL(p || q), plus whatever `shaping` still weighs."""

    def __init__(self, shaping: AutoencoderLoss, clustering: ClusteringLayer, gamma: float) -> None:
        super().__init__()
        self.shaping = shaping
        self.clustering = clustering
        self.gamma = float(gamma)
        self.parts = ("clustering", *shaping.parts)

    def construct(self, p: ms.Tensor, *batch: ms.Tensor) -> Losses:
        total, parts, code = self.shaping(*batch)
        divergence = clustering_loss(p, self.clustering(code))
        return total + self.gamma * divergence, (divergence,) + parts  # noqa: RUF005
