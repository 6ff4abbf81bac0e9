"""The rows as features, for those who run `model.onnx` themselves."""

from pathlib import Path
from typing import Any

import numpy as np

from carclust.arrays import Floats
from carclust.observer import Observer
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.settings import Reading
from carclust.tables.read.source import Source, open_table


def encode(
    table: Source, *, model: str | Path = "saves", observer: Observer | None = None, **options: Any
) -> Floats:
    """The float32 matrix that the published model's network takes, one row for each of the table's.

    The table is not checked for drift.
    """
    reading, stored = ParsedOptions(options, Reading).reading, SavedModel.published(model)
    with open_table(table, reading, observer or Observer(), input_columns(stored.plan)) as opened:
        source = RowSource(stored.plan, stored.encoder, opened, reading)
        return np.concatenate([rows.x for rows in source.encoded(None)], dtype=np.float32)
