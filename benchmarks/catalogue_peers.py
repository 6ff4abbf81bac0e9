"""Run by the peers' interpreter: `python catalogue_peers.py skrub|bertopic TABLE K LABELS.npy`."""

import sys

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans


def skrub(table: pd.DataFrame, k: int) -> np.ndarray:
    """skrub's TableVectorizer with its defaults and scaled numbers, then k-means."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from skrub import TableVectorizer

    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    x = TableVectorizer(numeric=numbers, datetime="drop").fit_transform(table)
    return KMeans(k, n_init=10, random_state=0).fit_predict(x.fillna(0))


def bertopic(table: pd.DataFrame, k: int) -> np.ndarray:
    """BERTopic with all-MiniLM-L6-v2 and k-means, on the columns of several varied words."""
    from bertopic import BERTopic
    from umap import UMAP

    words = table.select_dtypes(exclude="number").fillna("").astype(str)
    wordy = words.apply(lambda cells: cells.str.count(r"[A-Za-z]{3,}(?: |$)").mean() > 1)
    texts = words.loc[:, wordy & (words.nunique() > len(words) / 4)].agg(" ".join, axis=1)
    model = BERTopic(
        embedding_model="sentence-transformers/all-MiniLM-L6-v2",
        umap_model=UMAP(
            n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=0
        ),
        hdbscan_model=KMeans(k, n_init=10, random_state=0),
    )
    return np.array(model.fit_transform(texts.tolist())[0])


if __name__ == "__main__":
    peer, source, k, target = sys.argv[1:]
    np.save(target, {"skrub": skrub, "bertopic": bertopic}[peer](pd.read_csv(source), int(k)))
