"""These tests run on a GPU, by tests/gpu/run, or in Numba's simulator, by tests/test_without_gpu.py."""

import os

import pytest

from edge_enhance.backends.gpu.probe import find_gpu


@pytest.fixture(autouse=True)
def gpu():
    if not os.environ.get("EDGE_ENHANCE_TEST_GPU"):
        pytest.skip("run tests/gpu/run on a machine with a GPU")
    return find_gpu()


@pytest.fixture
def sizes(gpu):
    """The simulator takes a Python thread for each of a GPU's."""
    return [(29, 21)] if gpu.name == "Simulator" else [(1, 1), (29, 21), (1918, 1078), (3840, 2160), (701, 9001)]
