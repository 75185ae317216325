import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from edge_enhance import Enhancer
from edge_enhance.files import cache_root

# A calibration in the user's own cache would add EEI to every run.
if not os.environ.get("EDGE_ENHANCE_CACHE"):
    os.environ["EDGE_ENHANCE_CACHE"] = str(cache_root() / "tests")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# These tests pin the CPU's results. tests/gpu/run sets the variable, and tests the GPU against them.
if not os.environ.get("EDGE_ENHANCE_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

# A shell's background job ignores Ctrl-C, and so would every command that a test starts and then interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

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


@pytest.fixture
def only_loopback():
    """Goes before a command whose servers are to be kept to itself."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs a private network namespace")
    return prefix


@pytest.fixture
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-background-networking", *(["no-sandbox"] * (os.geteuid() == 0))):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver
