import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from edge_enhance import Enhancer

# The first example of a format compiles its kernels.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def enhancer():
    return Enhancer()


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("EDGE_ENHANCE_DATA")
    if not folder:
        pytest.skip("set EDGE_ENHANCE_DATA to the data folder that docs/benchmarks.md describes")
    return Path(folder)


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in the test's folder."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "edge_enhance", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return [line for line in result.stderr.splitlines() if not line.startswith("Compiling")]

    return run
