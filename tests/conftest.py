"""Hypothesis profiles: `quick` is seeded and is the default; `--hypothesis-profile=long` searches afresh."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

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


def pytest_runtest_setup(item):
    if item.get_closest_marker("models") and not item.config.getoption("models"):
        pytest.skip("needs --models")
    if item.get_closest_marker("slow") and not (item.config.getoption("slow") or item.config.getoption("sweep")):
        pytest.skip("needs --slow")
