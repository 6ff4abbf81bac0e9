"""How big each segment is in units sold, and in revenue."""

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.plan import Plan
from carclust.insight.wording import price_column


def volumes_of(plan: Plan, values: pd.DataFrame) -> Floats | None:
    """Each row's units sold, with a blank or negative cell as 0; None if no row sold any."""
    if plan.volume is None or plan.volume not in values:
        return None
    volumes = np.nan_to_num(values[plan.volume].to_numpy(float)).clip(0, 1e100)
    return volumes if volumes.any() else None


class Sales:
    """Each segment's totals, added up batch by batch."""

    def __init__(self, plan: Plan, k: int) -> None:
        self._plan, self._price = plan, price_column(plan) if plan.volume else None
        self._volume, self._revenue = np.zeros(k), np.zeros(k)

    def add(self, values: pd.DataFrame, labels: Ints) -> None:
        """Count parsed rows. A label of -1 is unplaced, and a row with no price has no revenue."""
        if (volumes := volumes_of(self._plan, values)) is None:
            return
        placed, k = labels >= 0, len(self._volume)
        self._volume += np.bincount(labels[placed], volumes[placed], k)
        if self._price:
            prices = np.nan_to_num(values[self._price.name].to_numpy(float)).clip(0, 1e100)
            self._revenue += np.bincount(labels[placed], (volumes * prices)[placed], k)

    def of(self, segment: int) -> dict[str, float]:
        """The fields of a `Segment` that the totals give."""
        found = {}
        for name, totals in (("volume", self._volume), ("revenue", self._revenue)):
            if totals.any():
                found[name] = float(totals[segment])
                found[f"{name}_share"] = float(totals[segment] / totals.sum())
        return found
