"""Generated tables, written once into the working directory. No two of their rows are alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measuring import CARPRICE, DATA
from carclust.tables.write.output import open_output

CHUNK = 250_000
UNITS = {"price": " USD", "curbweight": " lb", "horsepower": " hp", "peakrpm": " rpm"}
UNITS |= dict.fromkeys(("wheelbase", "carlength", "carwidth", "carheight"), " in")
UNITS |= dict.fromkeys(("citympg", "highwaympg"), " mpg")


def cars(rows: int, units: bool = False) -> Path:
    """CarPrice's rows drawn at random, each measurement moved by about 3%."""
    path = Path(f"cars-{rows}{'-units' * units}.csv")
    if path.exists():
        return path
    source, random = pd.read_csv(CARPRICE), np.random.default_rng(rows)
    with open_output(path) as output:
        for start in range(0, rows, CHUNK):
            count = min(CHUNK, rows - start)
            table = source.iloc[random.integers(len(source), size=count)].copy()
            for name in source.select_dtypes("number").columns.drop(["car_ID", "symboling"]):
                moved = table[name] * random.normal(1, 0.03, count)
                table[name] = moved.round(0 if source[name].dtype.kind == "i" else 2)
            table["car_ID"] = np.arange(start, start + count) + 1
            columns = {name: pa.array(table[name]) for name in table}
            for name, unit in UNITS.items() if units else ():
                columns[name] = pc.binary_join_element_wise(columns[name].cast("string"), unit, "")
            output.write(pa.table(columns).combine_chunks().to_batches()[0])
    return path


def products(rows: int, numbers: int, categories: int) -> Path:
    """Seven overlapping groups, with skewed numbers, 12-level categories and 1% blank cells."""
    path, random = Path(f"products-{rows}-{numbers}.csv"), np.random.default_rng(numbers)
    group = random.integers(7, size=rows)
    values = np.exp(
        random.normal(4, 0.5, (7, numbers))[group] + random.normal(0, 0.3, (rows, numbers))
    )
    values[random.random(values.shape) < 0.01] = np.nan
    columns = {"name": pa.array([f"item {i:x}" for i in range(rows)])}
    columns |= {f"m{i}": pa.array(v.round(2), from_pandas=True) for i, v in enumerate(values.T)}
    levels = pa.array([f"kind {letter}" for letter in "abcdefghijkl"])
    for i in range(categories):
        columns[f"c{i}"] = levels.take((group * (i + 1) + random.poisson(0.7, rows)) % len(levels))
    with open_output(path) as output:
        output.write(pa.record_batch(columns))
    return path


def titles(rows: int) -> Path:
    """Distinct titles, each a real one from PriceRunner with a model number, and a price."""
    path, random = Path(f"titles-{rows}.csv"), np.random.default_rng(rows)
    real = pd.read_csv(DATA / "catalogues" / "pricerunner.csv.gz")["Product Title"]
    drawn = real.iloc[random.integers(len(real), size=rows)].reset_index(drop=True)
    table = pd.DataFrame({"title": drawn + pd.Series(range(rows)).map(" m{:x}".format)})
    table.assign(price=random.lognormal(5, 1, rows).round(2)).to_csv(path, index=False)
    return path
