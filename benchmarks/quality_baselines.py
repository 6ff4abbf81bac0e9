"""What carclust is compared with, on tables prepared as their users would prepare them."""

import hashlib
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import minmax_scale, scale

from benchmarks import measuring
from benchmarks.measuring import CACHE

CLUSTPY_ROWS = 2500


@dataclass
class Labelled:
    """A table whose last column, `label`, holds the known classes."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.read_csv(self.path, keep_default_na=False, na_values=[""])

    @cached_property
    def truth(self) -> np.ndarray:
        return pd.factorize(self.frame["label"])[0]

    @property
    def k(self) -> int:
        return int(self.truth.max()) + 1

    @cached_property
    def categories(self) -> pd.DataFrame:
        """The columns that are not numbers, without those that name the rows."""
        words = self.frame.drop(columns="label").select_dtypes(exclude="number")
        return words.loc[:, words.nunique() < len(words) / 2].astype("str")

    def numbers(self, scaler: Callable[[np.ndarray], np.ndarray] = scale) -> np.ndarray:
        numbers = self.frame.drop(columns="label").select_dtypes("number")
        filled = numbers.fillna(numbers.median()).to_numpy(float)
        return scaler(filled) if filled.size else filled

    def matrix(self, scaler: Callable[[np.ndarray], np.ndarray] = scale) -> np.ndarray:
        """Scaled numbers and one-hot categories."""
        levels = [pd.get_dummies(column).to_numpy(float) for _, column in self.categories.items()]
        return np.hstack([self.numbers(scaler), *levels])


def _kmeans(x: np.ndarray, k: int, seed: int) -> np.ndarray:
    return KMeans(k, n_init=10, random_state=seed).fit_predict(x)


def _spectral(table: Labelled, seed: int) -> np.ndarray:
    model = SpectralClustering(
        table.k, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # about graphs in several parts
        return model.fit_predict(table.matrix())


BASELINES: dict[str, Callable[[Labelled, int], np.ndarray]] = {
    "k-means, z": lambda table, seed: _kmeans(table.matrix(), table.k, seed),
    "k-means, MinMax": lambda table, seed: _kmeans(table.matrix(minmax_scale), table.k, seed),
    "mixture": lambda t, seed: GaussianMixture(t.k, random_state=seed).fit_predict(t.matrix()),
    "spectral": _spectral,
}
PEERS = ("k-prototypes", "DEC", "IDEC")


def k_by_silhouette(table: Labelled, ks: range) -> int:
    """The k at which k-means on z-scores has the best silhouette."""
    x = table.matrix()
    rows = min(len(x), 2000)
    return max(
        ks, key=lambda k: silhouette_score(x, _kmeans(x, k, 0), sample_size=rows, random_state=0)
    )


def peer_labels(peer: str, table: Labelled) -> np.ndarray | None:
    """A peer's labels at seed 0, cached; None if the table is too long or the peer is absent."""
    digest = hashlib.sha256(table.path.read_bytes()).hexdigest()[:16]
    cached = CACHE / f"{peer}-{digest}.npy"
    too_long = peer != "k-prototypes" and len(table.frame) >= CLUSTPY_ROWS
    if not cached.exists() and not too_long and measuring.PEERS.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        codes = [pd.factorize(column)[0] for _, column in table.categories.items()]
        with tempfile.NamedTemporaryFile(suffix=".npz") as given:
            arrays = {"x": table.matrix(), "numbers": table.numbers(), "codes": np.array(codes).T}
            np.savez(given.name, k=table.k, **arrays)
            script = Path(__file__).with_name("quality_peers.py")
            command = [measuring.PEERS, script, peer, given.name, cached]
            subprocess.run(command, check=True, capture_output=True)
    return np.load(cached) if cached.exists() else None
