"""Random shifts and rotations of a batch of images."""

import numpy as np

from carclust.arrays import Floats


def perturbed(images: Floats, shift: float, rotation: float, random: np.random.Generator) -> Floats:
    """Move each of [count, height, width] by up to `shift` pixels and `rotation` degrees."""
    angles = random.uniform(-rotation, rotation, len(images))
    return moved(images, random.uniform(-shift, shift, (len(images), 2)), angles)


def moved(images: Floats, shifts: Floats, angles: Floats) -> Floats:
    """Shift each image by (down, across), then turn it anticlockwise about the frame's centre.

    Interpolation is bilinear. What comes in from outside is the image's background, taken to be
    the median of its border.
    """
    count, height, width = images.shape
    radians = np.radians(angles, dtype=np.float32)[:, None, None]
    cosine, sine = np.cos(radians), np.sin(radians)
    centre = np.array([height - 1, width - 1]) / 2
    down, across = (np.indices((height, width)) - centre[:, None, None]).astype(np.float32)
    origin = (centre + 1 - shifts).astype(np.float32).T[..., None, None]  # in the framed image
    y = np.clip(cosine * down + sine * across + origin[0], 0, height + 1)
    x = np.clip(cosine * across - sine * down + origin[1], 0, width + 1)

    top, left = np.floor(y), np.floor(x)
    stride, pixels = width + 3, _framed(images).ravel()
    corner = (top * stride + left).astype(np.intp)
    corner += np.arange(count)[:, None, None] * (height + 3) * stride
    x -= left
    upper = _between(pixels.take(corner), pixels[1:].take(corner), x)
    lower = _between(pixels[stride:].take(corner), pixels[stride + 1 :].take(corner), x)
    return _between(upper, lower, y - top)


def _framed(images: Floats) -> Floats:
    """Add one line of background above and to the left, and two below and to the right."""
    count, height, width = images.shape
    border = np.hstack([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]])
    framed = np.empty((count, height + 3, width + 3), np.float32)
    framed[:] = np.median(border, axis=1)[:, None, None]
    framed[:, 1:-2, 1:-2] = images
    return framed


def _between(start: Floats, end: Floats, share: Floats) -> Floats:
    return start + (end - start) * share
