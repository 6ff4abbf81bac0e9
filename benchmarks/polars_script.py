"""The fastest thing that a user would write: `python polars_script.py fit|predict TABLE`."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

job, path = sys.argv[1:]
cars = pl.read_csv(path)
if job == "fit":
    from sklearn.cluster import KMeans

    kept = cars.drop("car_ID", "CarName")
    ranges = {c.name: (c.min(), c.max()) for c in kept if c.dtype.is_numeric()}
    levels = {c.name: c.unique().to_list() for c in kept if not c.dtype.is_numeric()}
else:
    ranges, levels, centres = json.loads(Path("polars.json").read_text())

scaled = [(pl.col(name) - low) / (high - low) for name, (low, high) in ranges.items()]
flags = [(pl.col(name) == v).alias(f"{name}={v}") for name, found in levels.items() for v in found]
x = cars.select(scaled + flags).cast(pl.Float32).to_numpy()

if job == "fit":
    centres = KMeans(6, random_state=0).fit(x[:50_000]).cluster_centers_.tolist()
    Path("polars.json").write_text(json.dumps([ranges, levels, centres]))
c = np.float32(centres)
cars.with_columns(cluster=((c * c).sum(1) - 2 * x @ c.T).argmin(1)).write_csv("peer.csv")
