"""Real product tables, with their publishers' categories."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import CACHE, DATA, PEERS

PEER = (PEERS, Path(__file__).with_name("catalogue_peers.py").absolute())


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

    def peer_labels(self, peer: str) -> np.ndarray | None:
        """The labels of "skrub" or "bertopic" at seed 0, cached; None without the peers."""
        cached, table = CACHE / f"{peer}-{self.name}.npy", CACHE / f"{self.name}.csv"
        if not cached.exists() and PEERS.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            self.cells.to_csv(table, index=False)
            subprocess.run(
                [*PEER, peer, table, str(self.k), cached], check=True, capture_output=True
            )
        return np.load(cached) if cached.exists() else None


def catalogues(kind: str | None = None) -> Iterator[Catalogue]:
    """The tables of one kind, or all."""
    index = json.loads((DATA / "catalogues" / "index.json").read_text())
    found = (Catalogue(name, entry["label"], entry["kind"]) for name, entry in index.items())
    return (table for table in found if kind in (None, table.kind))
