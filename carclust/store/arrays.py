"""Named arrays to and from the bytes of an `.npz` file, with no pickle."""

from io import BytesIO

import numpy as np

from carclust.arrays import Arrays


def to_npz(arrays: Arrays) -> bytes:
    """The file that holds these arrays."""
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_npz(content: bytes) -> Arrays:
    """The arrays in a file."""
    with np.load(BytesIO(content), allow_pickle=False) as archive:
        return dict(archive)
