"""Labelling rows with a trained network, through its exported graph or in MindSpore.

MindSpore is imported only by the functions that need it: it takes longer than most batches do.
"""

from dataclasses import replace

from carclust.arrays import Floats
from carclust.errors import InputError, UsageError
from carclust.methods.base import Assigner, Assignment, FittedParams
from carclust.nn.blocks import block_rows
from carclust.nn.graph import Graph
from carclust.settings import Compute


def graph_of(state: FittedParams) -> Graph | None:
    """The state's graph, unless its weights or centres have changed since the export."""
    network = state.network
    if network and network.graph and network.graph.holds(network.weights, _centres(state)):
        return network.graph
    return None


def with_graph(state: FittedParams) -> FittedParams:
    """The state with its network exported. The exporter garbles the convolutional ones."""
    network = state.network
    if network is None or network.architecture.kind != "dense" or graph_of(state):
        return state
    from carclust.nn.export import to_onnx

    alpha = float(state.constants["alpha"]) if "alpha" in state.constants else None
    try:
        graph = Graph(to_onnx(network, _centres(state), alpha), network.weights, _centres(state))
    except RuntimeError:  # such as over ONNX's 2 GB: the fit is sound, and MindSpore can label
        return state
    return replace(state, network=replace(network, graph=graph))


def graph_assigner(state: FittedParams, compute: Compute) -> Assigner | None:
    """The exported graph, or None where the method's own assigner must label."""
    if state.network is None or compute.runtime == "mindspore":
        return None
    graph, block = graph_of(state), block_rows(state.network.architecture)
    if graph is None or compute.device != "cpu":
        if compute.runtime == "auto":
            return None
        if graph:
            raise UsageError("--runtime onnx runs on the CPU. Leave out --runtime or --device.")
        raise InputError(
            "--runtime onnx needs model.onnx, which convolutional networks and folders of format 1 "
            "lack. Leave the option out."
        )

    def assign(x: Floats) -> Assignment:
        code, *membership = graph.run(x, block)
        return Assignment(code, membership[0]) if membership else _by_kernel(state, code)

    return assign


def clustering_assigner(state: FittedParams, compute: Compute) -> Assigner:
    """The encoder, then the ClusteringLayer."""
    from carclust.nn.clustering import ClusteringLayer
    from carclust.nn.inference import apply, embedder
    from carclust.nn.runtime import session

    assert state.network is not None
    embed, block = embedder(state.network, compute), block_rows(state.network.architecture)
    with session(compute):
        clustering = ClusteringLayer(_centres(state), float(state.constants["alpha"]))

    def assign(x: Floats) -> Assignment:
        with session(compute):
            code = embed(x)
            return Assignment(code, apply(clustering, code, 4 * block))  # codes are narrow

    return assign


def kernel_assigner(state: FittedParams, compute: Compute) -> Assigner:
    """The encoder, then kernel c-means."""
    from carclust.nn.inference import embedder

    assert state.network is not None
    embed = embedder(state.network, compute)
    return lambda x: _by_kernel(state, embed(x))


def _by_kernel(state: FittedParams, code: Floats) -> Assignment:
    from carclust.methods.fuzzy.cmeans import CMeans

    return CMeans.restore(state.constants).assign(code, _centres(state))


def _centres(state: FittedParams) -> Floats:
    return state.clusters["centres"]
