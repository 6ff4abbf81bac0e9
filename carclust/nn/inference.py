"""Running a trained Cell over any number of rows."""

from collections.abc import Callable

from carclust.arrays import Floats
from carclust.nn.architecture import Network
from carclust.nn.blocks import block_rows, in_blocks
from carclust.nn.build import restored_autoencoder
from carclust.nn.runtime import ms, nn, session
from carclust.settings import Compute


def apply(cell: nn.Cell, x: Floats, block: int) -> Floats:
    """Return `cell(x)`, computed eagerly: a graph would take longer to compile than it saves."""
    return in_blocks(lambda rows: [cell(ms.Tensor.from_numpy(rows)).asnumpy()], x, block)[0]


def embedder(network: Network, compute: Compute) -> Callable[[Floats], Floats]:
    """The function that embeds rows with a network at rest."""
    with session(compute):
        encoder = restored_autoencoder(network).encoder

    def embed(x: Floats) -> Floats:
        with session(compute):
            return apply(encoder, x, block_rows(network.architecture))

    return embed


def codes(network: Network, x: Floats, compute: Compute) -> Floats:
    """Embed rows with a network at rest."""
    return embedder(network, compute)(x)
