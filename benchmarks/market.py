"""A seeded stock of cars that changes from night to night, and the faults of its export."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.measuring import DATA

Random = np.random.Generator

# share, price, power, weight, length, engine size, seats, share of diesels
_KINDS = {
    "city": (0.30, 9_000, 70, 980, 3650, 1.1, 4, 0.05),
    "family": (0.30, 18_000, 125, 1380, 4500, 1.7, 5, 0.4),
    "van": (0.17, 24_000, 135, 2000, 5150, 2.2, 7, 0.9),
    "luxury": (0.13, 55_000, 280, 1850, 5000, 3.2, 5, 0.3),
    "sports": (0.10, 62_000, 380, 1420, 4350, 3.8, 2, 0.0),
    "electric": (0.0, 52_000, 330, 2350, 4800, np.nan, 5, 0.0),
}
_BRANDS = ["Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple"]


@dataclass(frozen=True)
class Market:
    """Where cars come from. Every table has the columns `price` and `km`."""

    k: int
    draw: Callable[[int, Random], pd.DataFrame]
    draw_electric: Callable[[int, Random], pd.DataFrame]


def generated_market() -> Market:
    """Five kinds of car that overlap at their edges. The sixth is an electric SUV."""
    shares = [kind[0] for kind in _KINDS.values()]
    return Market(
        5,
        lambda rows, random: _cars(random.choice(len(shares), rows, p=shares), random),
        lambda rows, random: _cars(np.full(rows, len(shares) - 1), random),
    )


def listed_market() -> Market:
    """Real used-car listings, which form one cloud with no gaps. The electric SUVs are made up."""
    cars = pd.read_csv(DATA / "products" / "used_cars_cardekho.csv").dropna().drop_duplicates()
    cars = cars.rename(columns={"selling_price": "price", "KM_driven": "km"})
    cars = cars.drop(columns=["name", "Torque/Rpm"])
    for name in ("Mileage", "Engine", "Max_power"):
        cars[name] = pd.to_numeric(cars[name].str.split().str[0], errors="coerce")

    def draw(rows: int, random: Random) -> pd.DataFrame:
        return cars.sample(rows, random_state=random).astype({"price": float})

    def draw_electric(rows: int, random: Random) -> pd.DataFrame:
        typical = {"price": 2_500_000, "km": 15_000, "Max_power": 200, "Mileage": 35}
        numbers = {n: (v * random.lognormal(0, 0.1, rows)).round() for n, v in typical.items()}
        alike = {"Fuel": "Electric", "Transmission": "Automatic", "year": 2020, "Seats": 7.0}
        return draw(rows, random).assign(**numbers, **alike, Engine=np.nan)

    return Market(6, draw, draw_electric)


def _cars(kinds: np.ndarray, random: Random) -> pd.DataFrame:
    _, price, power, weight, length, engine, seats, diesel = np.array([*_KINDS.values()])[kinds].T

    def around(typical: np.ndarray | float, spread: float, digits: int = 0) -> np.ndarray:
        return (typical * random.lognormal(0, spread, len(kinds))).round(digits)

    fuel = np.where(random.random(len(kinds)) < diesel, "diesel", "petrol")
    columns = {
        "price": around(price, 0.2),
        "km": around(60_000, 0.6),
        "power": around(power, 0.15),
        "weight": around(weight, 0.08),
        "length": around(length, 0.04),
        "engine": around(engine, 0.15, 1),
        "seats": seats,
        "fuel": np.where(np.isnan(engine), "electric", fuel),
        "brand": random.choice(_BRANDS, len(kinds)),
    }
    return pd.DataFrame(columns)


def in_cents(table: pd.DataFrame, share: float, random: Random) -> pd.DataFrame:
    """The table with this share of its prices times 100."""
    return table.assign(price=table["price"] * np.where(random.random(len(table)) < share, 100, 1))


FAULTS: dict[str, Callable[[pd.DataFrame, Random], pd.DataFrame]] = {
    "the cheapest eighth": lambda table, _: table.nsmallest(len(table) // 8, "price"),
    "15% of prices in cents": lambda table, random: in_cents(table, 0.15, random),
    "every price in cents": lambda table, random: in_cents(table, 1, random),
    "price and km swapped": lambda table, _: table.assign(price=table["km"], km=table["price"]),
    "a header and no rows": lambda table, _: table[:0],
}
