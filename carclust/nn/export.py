"""The encoder and the ClusteringLayer as an ONNX graph, by MindSpore's own exporter."""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message_factory

from carclust.arrays import Floats
from carclust.nn.architecture import Network
from carclust.nn.build import restored_autoencoder
from carclust.nn.clustering import ClusteringLayer
from carclust.nn.graph import INPUT, OUTPUTS
from carclust.nn.runtime import exported_to_onnx, ms, nn

# The fields of onnx.proto that are edited here, as (number, type), with lists in brackets. Protobuf
# keeps all the others as they are. Importing the `onnx` package would take longer than the export.
_SCHEMA = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {
        "nodes": (1, "[Node]"),
        "name": (2, "string"),
        "inputs": (11, "[Value]"),
        "outputs": (12, "[Value]"),
    },
    "Node": {"inputs": (1, "[string]"), "outputs": (2, "[string]")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor": (1, "Tensor")},
    "Tensor": {"shape": (2, "Shape")},
    "Shape": {"axes": (1, "[Axis]")},
    "Axis": {"length": (1, "int64"), "name": (2, "string")},
}


class _Labeller(nn.Cell):
    def __init__(self, encoder: nn.Cell, clustering: ClusteringLayer) -> None:
        super().__init__()
        self.encoder, self.clustering = encoder, clustering

    def construct(self, x: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
        code = self.encoder(x)  # [rows, code_size]
        return code, self.clustering(code)  # [rows, k]


def to_onnx(network: Network, centres: Floats, alpha: float | None) -> bytes:
    """The graph of the encoder, and of the ClusteringLayer if there is an `alpha` for one."""

    def build() -> tuple[nn.Cell, ms.Tensor]:
        cell = restored_autoencoder(network).encoder
        if alpha is not None:
            cell = _Labeller(cell, ClusteringLayer(centres, alpha))
        return cell, ms.Tensor(np.zeros((2, network.architecture.inputs), np.float32))

    return _for_any_rows(exported_to_onnx(build))


def _for_any_rows(content: bytes) -> bytes:
    """The exporter fixes the number of rows and makes names up. Free the one, and set the other."""
    model = _model_class().FromString(content)
    model.graph.name, renamed = "carclust", {}
    values = [*model.graph.inputs, *model.graph.outputs]
    for value, name in zip(values, (INPUT, *OUTPUTS), strict=False):
        renamed[value.name], value.name = name, name
        rows = value.type.tensor.shape.axes[0]
        rows.Clear()
        rows.name = "rows"
    for node in model.graph.nodes:
        for names in (node.inputs, node.outputs):
            names[:] = [renamed.get(name, name) for name in names]
    return model.SerializeToString()


@cache
def _model_class() -> Any:
    file, field = descriptor_pb2.FileDescriptorProto(name="m"), descriptor_pb2.FieldDescriptorProto
    scalars = {"string": field.TYPE_STRING, "int64": field.TYPE_INT64}
    for message, fields in _SCHEMA.items():
        declared = file.message_type.add(name=message).field
        for name, (number, written) in fields.items():
            kind = written.strip("[]")
            declared.add(
                name=name,
                number=number,
                label=field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED,
                type=scalars.get(kind, field.TYPE_MESSAGE),
                type_name=None if kind in scalars else kind,
            )
    return message_factory.GetMessages([file])["Model"]
