"""What users run today, for the peers' interpreter: `python speed_peers.py JOB TABLE`."""

import sys
from typing import Any

import pandas as pd

CYLINDERS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "twelve": 12}
BRANDS = {"porcshce": "porsche", "vokswagen": "volkswagen", "vw": "volkswagen"}
BRANDS |= {"Nissan": "nissan", "maxda": "mazda", "toyouta": "toyota"}


def cleaned(cars: pd.DataFrame) -> pd.DataFrame:
    """CarPrice's columns, prepared as the recipe does."""
    edges = [0, 169.29, 181.10, 192.91, 200.79, 999]
    return cars.drop(columns=["car_ID", "CarName", "carlength"]).assign(
        cylindernumber=cars["cylindernumber"].map(CYLINDERS),
        CarBrand=cars["CarName"].str.replace(" .*", "", regex=True).replace(BRANDS),
        CarSize=pd.cut(cars["carlength"], edges, labels=False),
    )


def encoder(table: pd.DataFrame) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    numbers = list(table.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    others = [name for name in table if name not in numbers]
    return make_column_transformer((MinMaxScaler(), numbers), (one_hot, others))


def clustpy(cars: pd.DataFrame) -> Any:
    from clustpy.deep import DEC

    table = cleaned(cars)
    return DEC(n_clusters=6).fit(encoder(table).fit_transform(table).astype("float32")).labels_


def clustpy_digits(pixels: pd.DataFrame) -> Any:
    from clustpy.deep import DEC

    return DEC(n_clusters=10).fit(pixels.to_numpy("float32")).labels_


def fit(cars: pd.DataFrame) -> Any:
    import joblib
    from sklearn.cluster import KMeans
    from sklearn.pipeline import make_pipeline

    table = cleaned(cars)
    model = make_pipeline(encoder(table), KMeans(6, n_init=10, random_state=0))
    labels = model.fit_predict(table)
    joblib.dump(model, "peer.joblib")
    return labels


def predict(cars: pd.DataFrame) -> Any:
    import joblib

    return joblib.load("peer.joblib").predict(cleaned(cars))


if __name__ == "__main__":
    cars = pd.read_csv(sys.argv[2])
    job = {job.__name__: job for job in (clustpy, clustpy_digits, fit, predict)}[sys.argv[1]]
    cars.assign(cluster=job(cars)).to_csv("peer.csv", index=False)
