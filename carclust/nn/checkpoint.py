"""Weights to and from the bytes of MindSpore's `.ckpt` files.

MindSpore only reads and writes paths, and replaces files unsafely. So it works in a scratch
folder, and the model folder handles the bytes like those of any other file.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carclust.arrays import Arrays
from carclust.files import writing
from carclust.nn.runtime import ms
from carclust.scratch import scratch_file


def to_checkpoint(weights: Arrays) -> bytes:
    """The checkpoint that holds these weights."""
    with _scratch() as path:
        ms.save_checkpoint(
            [{"name": n, "data": ms.Tensor(a)} for n, a in weights.items()], str(path)
        )
        return path.read_bytes()


def from_checkpoint(content: bytes) -> Arrays:
    """Read a checkpoint whose hash has been checked: a malformed one can crash the process."""
    with _scratch() as path:
        path.write_bytes(content)
        return {name: p.asnumpy().copy() for name, p in ms.load_checkpoint(str(path)).items()}


@contextmanager
def _scratch() -> Iterator[Path]:
    with scratch_file() as path, writing(path):
        yield path.with_suffix(".ckpt")
