"""The sample is uniform, seeded and the same however the table is stored."""

import numpy as np
import pandas as pd
import pytest

from carclust.observer import Silent
from carclust.settings import Reading
from carclust.tables import limits, sampling
from carclust.tables.read.source import open_table
from carclust.tables.sampling import sample_table

ROWS = 3000
FRAME = pd.DataFrame(
    {
        "row": np.arange(ROWS),
        "name": [f"model {number}" for number in range(ROWS)],
        "fuel": ["gas"] * (ROWS - 1) + ["hydrogen"],
        "doors": ["2", "4"] * (ROWS // 2),
    }
)


def draw(source, limit, seed=0, unseen=()):
    with open_table(source, Reading(), Silent()) as table:
        return sample_table(table, limit, seed, Silent(), unseen)


def numbers(sample):
    return [int(cell) for cell in sample.cells["row"].to_pylist()]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(limits, "batch_rows", lambda columns, row_bytes: 170)
    monkeypatch.setattr(limits, "batch_bytes", lambda columns: 5000)


def test_a_table_that_fits_comes_whole():
    sample = draw(FRAME, ROWS)
    assert (numbers(sample), sample.rows, sample.levels) == (list(range(ROWS)), ROWS, {})


def test_the_sample_is_in_order_and_spread_over_the_file():
    drawn = numbers(draw(FRAME, 900))
    assert len(drawn) == 900
    assert drawn == sorted(set(drawn))
    assert np.histogram(drawn, bins=3, range=(0, ROWS))[0] == pytest.approx([300] * 3, abs=45)


def test_only_the_seed_chooses_the_rows(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    FRAME.to_parquet(tmp_path / "t.parquet")
    FRAME.to_excel(tmp_path / "t.xlsx", index=False)
    drawn = numbers(draw(FRAME, 200))
    for source in [*tmp_path.iterdir(), FRAME.assign(fuel="diesel")]:
        assert numbers(draw(source, 200)) == drawn
    assert numbers(draw(FRAME, 200, seed=1)) != drawn


@pytest.mark.parametrize("limit", [50, ROWS - 1])
def test_a_level_in_the_last_row_is_known(limit):
    assert draw(FRAME, limit).levels == {"fuel": ["gas", "hydrogen"]}
    assert draw(FRAME, limit, unseen=["fuel"]).levels == {}


def test_the_sample_is_capped_by_cells_and_bytes(monkeypatch):
    assert sampling.MAX_SAMPLE_CELLS >= 70_000 * 785
    monkeypatch.setattr(sampling, "MAX_SAMPLE_CELLS", 4000)
    assert draw(FRAME, ROWS).cells.num_rows == 1000
    monkeypatch.setattr(sampling, "MAX_SAMPLE_BYTES", 10_000)
    sample = draw(FRAME, ROWS)
    assert 4000 < sample.cells.nbytes <= 10_000
    assert numbers(sample)[-1] > 0.9 * ROWS
