"""Real product tables, with their publishers' categories."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA


@dataclass
class Catalogue:
    """One table. `kind` is "text" or "specs"."""

    name: str
    label: str
    kind: str

    @property
    def path(self) -> Path:
        return DATA / "catalogues" / f"{self.name}.csv.gz"

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.read_csv(self.path, dtype=str, keep_default_na=False)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every cell as typed, without the categories."""
        return self.frame.drop(columns=self.label)

    @cached_property
    def names(self) -> pd.Series:
        return self.frame[self.label].str.strip()

    @property
    def truth(self) -> np.ndarray:
        return pd.factorize(self.names)[0]

    @property
    def k(self) -> int:
        return self.names.nunique()


def catalogues(kind: str | None = None) -> Iterator[Catalogue]:
    """The tables of one kind, or all."""
    index = json.loads((DATA / "catalogues" / "index.json").read_text())
    found = (Catalogue(name, entry["label"], entry["kind"]) for name, entry in index.items())
    return (table for table in found if kind in (None, table.kind))
