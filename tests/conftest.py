"""Fixtures shared by the whole suite."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import CARS, ROOT, invoke

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public tables. Tests that need it skip when it is absent."""
    folder = Path(os.environ.get("CARCLUST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set CARCLUST_DATA to the folder of public tables")
    return folder.resolve()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory, but for the bundled cars as `cars.csv`."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(CARS, "cars.csv")
    return tmp_path


@pytest.fixture(scope="session")
def default_run(tmp_path_factory):
    """A folder with the `saves` and `labels.csv` of a default run on the bundled cars."""
    folder = tmp_path_factory.mktemp("default")
    invoke("run", CARS, "-o", folder / "labels.csv", "--model", folder / "saves", "-q")
    return folder


@pytest.fixture
def fitted(here, default_run):
    """The working directory, with a copy of the default run in it."""
    shutil.copytree(default_run, here, dirs_exist_ok=True)
    return here
