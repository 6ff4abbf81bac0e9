"""Deep Embedded Clustering (Xie et al. 2016) and IDEC (Guo et al. 2017)."""

from typing import ClassVar

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import (
    Assigner,
    FitInput,
    FittedParams,
    Method,
    with_added_centres,
)
from carclust.methods.deep.assign import clustering_assigner
from carclust.methods.deep.images import ImageSetup
from carclust.methods.deep.pretraining import NETWORK_OPTIONS, pad_inputs, pretrain, scale_code
from carclust.methods.deep.reduction import Reduction
from carclust.methods.deep.self_training import self_train
from carclust.methods.deep.setup import TrainingSetup
from carclust.methods.geometry import cluster_means
from carclust.nn.architecture import Network
from carclust.nn.autoencoder import weights_of
from carclust.nn.build import restored_autoencoder
from carclust.nn.clustering import ClusteringLayer
from carclust.nn.inference import codes
from carclust.nn.runtime import session
from carclust.settings import Compute

CODE_RADIUS = 8.0  # the Student-t kernel is 1 wide: in a smaller code no row can be sure


class DEC(Method):
    """An encoder and a ClusteringLayer, trained on the clustering loss alone."""

    has_network = True
    options = NETWORK_OPTIONS | {
        *("init", "anchor_steps", "alpha", "balance", "update_interval", "tolerance"),
        *("shift", "rotation"),
    }
    rebuilds: ClassVar[bool] = False

    def pretrain(self, task: FitInput) -> Network:
        if reduction := Reduction.of(task):
            return reduction.restored(pretrain(setup_for(reduction.task(task))))
        return pretrain(setup_for(task))

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        setup, network = setup_for(task), network or self.pretrain(task)
        code = codes(network, task.x, task.compute)
        start = setup.start(k, code, start)
        if setup.settings.anchor_steps and network.architecture.kind == "dense":
            factor = CODE_RADIUS / max(float(np.sqrt(code.var(axis=0).sum())), 1e-2)
            network, code = scale_code(network, factor), code * factor
        return self._train(setup, network, cluster_means(code, start, k), start)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        assert previous.network is not None
        network = pad_inputs(previous.network, task.x.shape[1])
        code = codes(network, task.x, task.compute)
        centres = with_added_centres(previous.clusters["centres"], code, start)
        return self._train(setup_for(task), network, centres, start, centres_only)

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        return clustering_assigner(state, compute)

    def _train(
        self,
        setup: TrainingSetup,
        network: Network,
        centres: Floats,
        start: Ints,
        centres_only: bool = False,
    ) -> FittedParams:
        task = setup.task
        if reduction := Reduction.of(task, network):
            setup, network = setup_for(reduction.task(task)), reduction.reduced(network)
        with session(task.compute, network.architecture):
            autoencoder = restored_autoencoder(network)
            clustering = ClusteringLayer(centres, task.settings.alpha)
            history = self_train(setup, autoencoder, clustering, start, self.rebuilds, centres_only)
            trained = Network(network.architecture, weights_of(autoencoder))
            clusters = weights_of(clustering)
        trained = reduction.restored(trained) if reduction else trained
        constants = {"alpha": np.array(task.settings.alpha)}
        return FittedParams(clusters, constants, trained, history)


class IDEC(DEC):
    """DEC with the reconstruction loss kept, so that the code stays true to the rows."""

    options = DEC.options | {"gamma"}
    rebuilds = True


def setup_for(task: FitInput) -> TrainingSetup:
    """The setup of the task's network."""
    return TrainingSetup(task) if task.settings.network == "dense" else ImageSetup(task)
