"""The methods by name. Each is imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from carclust.errors import UsageError, suggest

if TYPE_CHECKING:
    from carclust.methods.base import Method

METHODS = {
    "idec": "deep.dec:IDEC",
    "dec": "deep.dec:DEC",
    "kmeans": "kmeans:KMeans",
    "gmm": "gmm:GaussianMixture",
    "fcm": "fuzzy.fcm:FCM",
    "kernel-fcm": "fuzzy.fcm:KernelFCM",
    "ae-kfc": "deep.ae_kfc:AEKFC",
    "multiview-fcm": "multiview.method:MultiviewFCM",
}


def require_method(name: str) -> None:
    """Refuse an unknown name, without importing any method."""
    if name not in METHODS:
        raise UsageError(
            f"Unknown method {name!r}; choose from {', '.join(METHODS)}.{suggest(name, METHODS)}"
        )


def method_named(name: str) -> "Method":
    """Return the method that `--method NAME` means."""
    require_method(name)
    module, _, kind = METHODS[name].partition(":")
    method: Method = getattr(import_module(f"carclust.methods.{module}"), kind)()
    return method
