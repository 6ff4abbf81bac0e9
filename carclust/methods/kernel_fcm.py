"""Fuzzy c-means through a Gaussian kernel, under which far rows hardly move a centre."""

from carclust.arrays import Floats
from carclust.methods.fcm import FCM
from carclust.methods.fuzzy import spread


class KernelFCM(FCM):
    """FCM with the cost 1 - K in place of the squared distance."""

    options = FCM.options | {"sigma"}

    def sigma(self, x: Floats) -> float:
        """The rows' root mean squared distance from their mean."""
        return spread(x) ** 0.5
