"""Run by the peers' interpreter: `python quality_peers.py PEER TABLE.npz LABELS.npy`."""

import sys

import numpy as np


def k_prototypes(table: np.lib.npyio.NpzFile, k: int) -> np.ndarray:
    """k-prototypes, which is k-means without categories and k-modes without numbers."""
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes
    from sklearn.cluster import KMeans

    numbers, codes = table["numbers"], table["codes"]
    if not codes.size:
        return KMeans(k, n_init=10, random_state=0).fit_predict(numbers)
    if not numbers.size:
        return KModes(k, random_state=0).fit_predict(codes)
    categorical = list(range(codes.shape[1]))
    model = KPrototypes(k, random_state=0)
    return model.fit_predict(np.hstack([codes, numbers]), categorical=categorical)


def clustpy(name: str, table: np.lib.npyio.NpzFile, k: int) -> np.ndarray:
    """ClustPy's DEC or IDEC with its defaults."""
    from clustpy import deep

    x = table["x"].astype(np.float32)
    return getattr(deep, name)(n_clusters=k, random_state=0).fit(x).labels_


if __name__ == "__main__":
    peer, source, target = sys.argv[1:]
    table = np.load(source)
    k = int(table["k"])
    labels = k_prototypes(table, k) if peer == "k-prototypes" else clustpy(peer, table, k)
    np.save(target, labels)
