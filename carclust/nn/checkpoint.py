"""Weights to and from the bytes of MindSpore's `.ckpt` files.

MindSpore only reads and writes paths, and replaces files unsafely. So it works in a scratch
folder, and the model folder handles the bytes like those of any other file.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from carclust.arrays import Arrays
from carclust.scratch import scratch_file_ending

CENTRES = "clustering.centres"


class StoredWeights(Mapping[str, NDArray[Any]]):
    """The autoencoder's weights in a checkpoint. MindSpore is imported when one is first used.

    The checkpoint's hash must have been checked: a malformed one can crash the process.
    """

    def __init__(self, content: bytes) -> None:
        self.content = content

    @property
    def centres(self) -> NDArray[Any]:
        """The ClusteringLayer's, which a trained model's checkpoint holds as well."""
        return self._arrays[CENTRES]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._arrays if name != CENTRES)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @cached_property
    def _arrays(self) -> Arrays:
        from carclust.nn.runtime import ms

        with scratch_file_ending(".ckpt") as path:
            path.write_bytes(self.content)
            return {name: p.asnumpy().copy() for name, p in ms.load_checkpoint(str(path)).items()}


def to_checkpoint(weights: Mapping[str, NDArray[Any]]) -> bytes:
    """The checkpoint that holds these weights."""
    if isinstance(weights, StoredWeights):
        return weights.content
    from carclust.nn.runtime import ms

    with scratch_file_ending(".ckpt") as path:
        ms.save_checkpoint(
            [{"name": n, "data": ms.Tensor(a)} for n, a in weights.items()], str(path)
        )
        return path.read_bytes()
