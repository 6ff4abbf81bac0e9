"""Write a small model folder for each kind of method, in the current format."""

from pathlib import Path

import numpy as np
import pandas as pd

import carclust
from carclust.store.manifest import FORMAT
from tests.support import groups

SMALL = {"layers": [16], "code_size": 3}
IMAGES = {"image_shape": "6x6", "code_size": 3, "shift": 0.5}
KINDS = {
    "idec": ("products", {"k": "2..4", **SMALL}),
    "ae-kfc": ("products", {"method": "ae-kfc"}),
    **{name: ("products", {"method": name}) for name in ("kmeans", "gmm", "fcm", "kernel-fcm")},
    "multiview-fcm": ("products", {"method": "multiview-fcm"}),
    "dcec": ("images", {"network": "dcec", "layers": [4, 4], "method": "dec", **IMAGES}),
    "dcnn": ("images", {"network": "dcnn", "layers": [4, 16, 8], **IMAGES}),
}


def products():
    """Rows with a name, units, a date, a category, prose and a blank."""
    table = groups([30, 24, 18])
    words = ["small light cheap city", "roomy safe family estate", "fast loud costly sports"]
    table["weight"] = table["weight"].map("{} kg".format).mask(table.index == 5)
    return table.assign(
        name=[f"model {i}" for i in table.index],
        launched=pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index * 9, "D"),
        review=[
            f"a {words[g]} car that we drove for {i} days" for i, g in enumerate(table["group"])
        ],
    )


def images():
    """A bright row, column or block on noise."""
    group = np.repeat([0, 1, 2], [30, 24, 18])
    pixels = np.random.default_rng(0).integers(0, 40, (len(group), 6, 6))
    pixels[group == 0, 1], pixels[group == 1, :, 4], pixels[group == 2, 3:, :3] = 255, 255, 255
    return pd.DataFrame(pixels.reshape(-1, 36)).add_prefix("p").assign(group=group)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT}")
    folder.mkdir()
    products().to_csv(folder / "products.csv", index=False)
    images().to_csv(folder / "images.csv", index=False)
    for name, (table, options) in KINDS.items():
        model, options = folder / name, {"k": 3, "label": "group", "keep": "group", **options}
        carclust.run(folder / f"{table}.csv", model / f"{table}-labels.csv", model=model, **options)
        (model / ".carclust.lock").unlink(missing_ok=True)
