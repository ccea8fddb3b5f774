"""Hypothesis profiles: `quick` is seeded and is the default; `--hypothesis-profile=long` searches afresh."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from gpuarray.compiler.schedule import cache
from gpuarray.runtime import device

settings.register_profile("long", max_examples=2000, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", settings.get_profile("long"), max_examples=25, derandomize=True, database=None)
settings.load_profile("quick")

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it on import


def pytest_addoption(parser):
    parser.addoption("--sweep", action="store_true", help="run every case of the large sweeps, not a sample")
    parser.addoption("--slow", action="store_true", help="also run the tests that compile the most, as CI does")
    parser.addoption("--models", action="store_true", help="also run whole ONNX models, which it downloads")


def pytest_configure(config):
    config.addinivalue_line("markers", "models: runs only with --models")
    config.addinivalue_line("markers", "slow: runs only with --slow or --sweep")


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # or each collection would walk all the libraries that the tests import


@pytest.fixture(autouse=True)
def room_for_plans():
    """A full cache of plans empties itself, which must not happen while a test counts them."""
    for engine in list(device._engines.values()):
        if engine.plans is not None and engine.plans._nodes > cache._MAX_CACHED_NODES // 2:
            engine.plans = None


def pytest_runtest_setup(item):
    if item.get_closest_marker("models") and not item.config.getoption("models"):
        pytest.skip("needs --models")
    if item.get_closest_marker("slow") and not (item.config.getoption("slow") or item.config.getoption("sweep")):
        pytest.skip("needs --slow")
