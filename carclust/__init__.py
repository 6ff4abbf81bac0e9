"""Turn a product table into named segments.

The stages are functions with the command line's options as keywords, and `Clusterer` is a
scikit-learn style estimator. Each is imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from carclust.errors import CarclustError, InputError, QualityError, UsageError
from carclust.observer import Observer

if TYPE_CHECKING:
    from carclust.pipeline.clusterer import Clusterer
    from carclust.pipeline.stages.ask import ask
    from carclust.pipeline.stages.edit import merge, split
    from carclust.pipeline.stages.encode import encode
    from carclust.pipeline.stages.evaluate import evaluate
    from carclust.pipeline.stages.predict import predict
    from carclust.pipeline.stages.rollback import rollback, versions
    from carclust.pipeline.stages.run import run
    from carclust.pipeline.stages.similar import similar
    from carclust.pipeline.stages.staged import preprocess, pretrain, train
    from carclust.pipeline.stages.update import update

__all__ = [
    "CarclustError",
    "Clusterer",
    "InputError",
    "Observer",
    "QualityError",
    "UsageError",
    "ask",
    "encode",
    "evaluate",
    "merge",
    "predict",
    "preprocess",
    "pretrain",
    "rollback",
    "run",
    "similar",
    "split",
    "train",
    "update",
    "versions",
]

_MODULES = {
    "Clusterer": "clusterer",
    **dict.fromkeys(("preprocess", "pretrain", "train"), "stages.staged"),
    **dict.fromkeys(("split", "merge"), "stages.edit"),
    **{n: f"stages.{n}" for n in ("run", "predict", "evaluate", "similar", "update")},
    **{n: f"stages.{n}" for n in ("ask", "encode", "rollback")},
    "versions": "stages.rollback",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("carclust")
    if name not in _MODULES:
        raise AttributeError(f"module 'carclust' has no attribute {name!r}")
    return getattr(import_module(f"carclust.pipeline.{_MODULES[name]}"), name)
