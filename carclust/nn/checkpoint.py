"""Weights to and from MindSpore's `.ckpt` files."""

from pathlib import Path

from carclust.arrays import Arrays
from carclust.nn.runtime import ms, session
from carclust.settings import Compute


def save_checkpoint(weights: Arrays, path: Path, compute: Compute) -> None:
    """Write a new file. MindSpore replaces files unsafely, so `path` must be in a fresh folder."""
    with session(compute):
        ms.save_checkpoint(
            [{"name": n, "data": ms.Tensor(a)} for n, a in weights.items()], str(path)
        )
    path.chmod(path.parent.stat().st_mode & 0o666)  # MindSpore leaves it readable by its owner only


def load_checkpoint(path: Path, compute: Compute) -> Arrays:
    """Read a file whose hash has been checked: a malformed one can crash the process."""
    with session(compute):
        return {name: p.asnumpy().copy() for name, p in ms.load_checkpoint(str(path)).items()}
