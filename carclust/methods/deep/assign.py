"""Labelling rows with a trained network."""

from carclust.arrays import Floats
from carclust.methods.base import Assigner, Assignment, FittedParams
from carclust.methods.fuzzy.cmeans import CMeans
from carclust.nn.build import restored_autoencoder
from carclust.nn.clustering import ClusteringLayer
from carclust.nn.inference import apply, block_rows
from carclust.nn.runtime import session
from carclust.settings import Compute


def clustering_assigner(state: FittedParams, compute: Compute) -> Assigner:
    """The encoder, then the ClusteringLayer."""
    assert state.network is not None
    block = block_rows(state.network.architecture)
    with session(compute):
        encoder = restored_autoencoder(state.network).encoder
        clustering = ClusteringLayer(state.clusters["centres"], float(state.constants["alpha"]))

    def assign(x: Floats) -> Assignment:
        with session(compute):
            code = apply(encoder, x, block)
            return Assignment(code, apply(clustering, code, 4 * block))  # codes are narrow

    return assign


def kernel_assigner(state: FittedParams, compute: Compute) -> Assigner:
    """The encoder, then kernel c-means."""
    assert state.network is not None
    model, block = CMeans.restore(state.constants), block_rows(state.network.architecture)
    with session(compute):
        encoder = restored_autoencoder(state.network).encoder

    def assign(x: Floats) -> Assignment:
        with session(compute):
            return model.assign(apply(encoder, x, block), state.clusters["centres"])

    return assign
