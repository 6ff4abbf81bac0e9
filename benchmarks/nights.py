"""Sixty nights of `update`: `python -m benchmarks.nights [generated] [listed] [--method NAME]`."""

import argparse
import logging
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

import carclust
from benchmarks.market import FAULTS, Market, generated_market, in_cents, listed_market
from benchmarks.measuring import Rows, print_parts
from carclust.methods.registry import METHODS

NIGHTS, CARS, ELECTRIC_CARS = 60, 1000, 150
SOLD, REPRICED = 0.01, 0.01  # of the stock, each night
INFLATION = 1.004  # a night, which a car's price catches up with when it is new or repriced
BAD = (5, 6, 12, 17, 23, 24, 33, 44, 45, 55)
FEW_IN_CENTS = (11, 32)  # 2% of prices: sound, and the next night tests what was learnt from it
ABSENT, ABSENT_SEGMENT = range(20, 28), 2
NEW_CARS, ELECTRIC = 14, 40  # the nights on which 20 cars at 0 km, and the electric ones, arrive


@dataclass(frozen=True)
class Night:
    number: int
    table: pd.DataFrame  # indexed by car
    fault: str | None = None


def nights(market: Market, first: pd.DataFrame, seed: int) -> Iterator[Night]:
    """Each night's export of the stock."""
    random, faults = np.random.default_rng(seed), cycle(FAULTS)
    stock, based, arrived = first.copy(), first["price"].copy(), len(first)
    for number in range(1, NIGHTS + 1):
        sold = stock.index[random.random(len(stock)) < SOLD]
        new = market.draw(len(sold), random)
        if number == NEW_CARS:
            new = pd.concat([new, market.draw(20, random).assign(km=0)])
        if number == ELECTRIC:
            new = pd.concat([new, market.draw_electric(ELECTRIC_CARS, random)])
        new.index = pd.RangeIndex(arrived, arrived := arrived + len(new))
        stock, based = pd.concat([stock.drop(sold), new]), pd.concat([based, new["price"]])
        priced = stock.index[random.random(len(stock)) < REPRICED].union(new.index)
        stock.loc[priced, "price"] = (based[priced] * INFLATION**number).round()
        table = stock.sample(frac=1, random_state=random)
        if number in BAD:
            yield Night(number, FAULTS[fault := next(faults)](table, random), fault)
        else:
            yield Night(number, in_cents(table, 0.02 * (number in FEW_IN_CENTS), random))


def follow(market: Market, method: str, seed: int) -> tuple[object, ...]:
    """Fit on the first night, update on every other, and score what was published."""
    shutil.rmtree("saves", ignore_errors=True)
    first = market.draw(CARS, np.random.default_rng([seed, 0])).reset_index(drop=True)
    carclust.run(first, k=market.k, method=method, seed=seed, scores=False)
    before = _labels(first)
    published = refused = 0
    added: list[int] = []
    for night in nights(market, first, seed):
        table = night.table
        if night.number in ABSENT and not night.fault:
            table = table[_labels(table) != ABSENT_SEGMENT]
        table.to_csv("night.csv", index=False)
        try:
            added += [night.number] * len(carclust.update("night.csv", seed=seed).added)
        except carclust.QualityError as error:
            if not night.fault:
                refused += 1
                print(f"night {night.number} refused: {error}", file=sys.stderr)
        else:
            if night.fault:
                published += 1
                print(f"night {night.number} published: {night.fault}", file=sys.stderr)
    after, shared = _labels(table), first.index.intersection(table.index)
    unchanged = shared[first["price"][shared] == table["price"][shared]]
    kept = before[unchanged] == after[unchanged]
    returned = kept[before[unchanged] == ABSENT_SEGMENT]
    electric = after[
        table.select_dtypes(exclude="number").isin(["electric", "Electric"]).any(axis=1)
    ]
    shares = (kept.mean(), returned.mean(), (electric == market.k).mean())
    return published, refused, ", ".join(map(str, added)) or "none", *(f"{s:.1%}" for s in shares)


def _labels(table: pd.DataFrame) -> pd.Series:
    return carclust.predict(table, allow_drift=True)["cluster"]


def _table(market: Market) -> Rows:
    yield (
        *("method", "bad published", "sound refused", "segments added on night"),
        *("unchanged kept", "absent kept", "electric in the new segment"),
    )
    for method in OPTIONS.method or METHODS:
        yield f"`{method}`", *follow(market, method, OPTIONS.seed)


def generated() -> Rows:
    """Five generated kinds of car"""
    return _table(generated_market())


def listed() -> Rows:
    """Real used-car listings"""
    return _table(listed_market())


if __name__ == "__main__":
    logging.getLogger("carclust").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser()
    parser.add_argument("--method", action="append", choices=METHODS)
    parser.add_argument("--seed", type=int, default=0)
    OPTIONS, parts = parser.parse_known_args()
    print_parts([generated, listed], parts)
