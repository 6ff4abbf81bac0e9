"""The two convolutional autoencoders in PyTorch, for `benchmarks.images`, which runs this file.

Prints the number of weights and the median seconds of a step.
"""

import json
import statistics
import sys
import time
from itertools import pairwise

import torch
from torch import nn

CODE_SIZE = 10


def autoencoder(kind: str, layers: list[int], side: int) -> nn.Sequential:
    """Build from the outside in, each layer with its mirror."""
    encoder, decoder, channels = [], [], 1
    kernels = [5, 5, 3] if kind == "dcec" else [3, 3, 3]
    outermost = nn.Identity() if kind == "dcec" else nn.Sigmoid()
    for wider, kernel in zip(layers, kernels, strict=False):
        if kind == "dcec":
            encoder += [nn.Conv2d(channels, wider, kernel, 2, kernel // 2), nn.ReLU()]
            mirror = [nn.ConvTranspose2d(wider, channels, kernel, 2, kernel // 2, 1 - side % 2)]
        else:
            pooling = nn.MaxPool2d(2, ceil_mode=True)
            encoder += [nn.Conv2d(channels, wider, kernel, padding=1), pooling, nn.ReLU()]
            mirror = [nn.Upsample(side), nn.Conv2d(wider, channels, kernel, padding=1)]
        decoder = [*mirror, nn.ReLU() if decoder else outermost, *decoder]
        channels, side = wider, (side + 1) // 2
    encoder, decoder = [*encoder, nn.Flatten()], [nn.Unflatten(1, (channels, side, side)), *decoder]
    for outer, inner in pairwise([channels * side**2, *layers[len(kernels) :], CODE_SIZE]):
        encoder += [nn.Linear(outer, inner), nn.ReLU()]
        decoder = [nn.Linear(inner, outer), nn.ReLU(), *decoder]
    return nn.Sequential(*encoder[:-1], *decoder)  # the code is linear


def main(kind: str, layers: list[int], side: int, batch: int, steps: int) -> None:
    torch.set_num_threads(1)
    network, x = autoencoder(kind, layers, side), torch.rand(batch, 1, side, side)
    optimizer, seconds = torch.optim.Adam(network.parameters()), []
    for _ in range(steps):
        began = time.perf_counter()
        optimizer.zero_grad()
        nn.functional.mse_loss(network(x), x).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - began)
    print(json.dumps([sum(p.numel() for p in network.parameters()), statistics.median(seconds)]))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
