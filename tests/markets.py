"""Small generated tables, already parsed, for the tests of profiles, drift and rivals."""

import numpy as np
import pandas as pd

from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan


def planned(frame, **extras):
    """The plan of a frame: floats are numbers, and `extras` gives a column other fields."""
    columns = []
    for name, cells in frame.items():
        fields = {"role": "number" if cells.dtype.kind in "fi" else "category"}
        fields |= extras.get(name, {})
        if fields["role"] == "category":
            fields["levels"] = tuple(cells.dropna().value_counts().index)
        columns.append(Column(name=name, reason="given", **fields))
    return Plan(columns=tuple(columns))


def parsed_by(plan, frame, names=None, unreadable=None):
    values = {}
    for column in plan.columns:
        cells = frame[column.name].reset_index(drop=True)
        if column.role == "category":
            unseen = sorted(set(cells.dropna()) - set(column.levels))
            cells = pd.Categorical(cells, [*column.levels, *unseen])
        values[column.name] = cells.astype(float) if column.role == "number" else cells
    titles = None if names is None else pd.Series(names, dtype="str")
    return Parsed(pd.DataFrame(values), unreadable or {}, titles)


def market(rows=600, seed=0):
    """Cars of three kinds, and the kind of each: cheap, family and a few luxury ones."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, rows, p=[0.55, 0.37, 0.08])

    def around(centres, spread):
        return np.array(centres)[kind] * random.lognormal(0, spread, rows)

    weight = around([2000, 2700, 3600], 0.07)
    frame = pd.DataFrame(
        {
            "price": around([7000, 15000, 90000], 0.2).round(),
            "weight": weight.round(),
            "gross weight": (weight * 1.3).round(),
            "power": around([70, 110, 300], 0.15).round(),
            "drive": np.where(kind == 2, "rwd", random.choice(["fwd", "4wd"], rows, p=[0.9, 0.1])),
            "brand": random.choice([f"make{i}" for i in range(12)], rows),
            "boot": np.where(kind == 2, np.nan, random.normal(400, 40, rows).round()),
        }
    )
    return frame, kind
