"""The package as users get it: built, installed elsewhere, without PyTorch, and with nowhere to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clips import read_clip

from edge_enhance.files import cache_root

ROOT = Path(__file__).parent.parent
# The product's own code runs with PyTorch missing and with Python's sockets refused.
GUARDED_MAIN = """
import sys
sys.modules["torch"] = sys.modules["cv2"] = None
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(f"used the network: {event}"))
import edge_enhance.cli
assert "site" in edge_enhance.cli.__file__
edge_enhance.cli.main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT / "edge_enhance", folder / "source/edge_enhance", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, folder / "source")
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", folder / "site", folder / "source"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder / "site"


def run(site, folder, arguments, **environment):
    kept = {name: value for name, value in os.environ.items() if name not in ("EDGE_ENHANCE_CACHE", "XDG_CACHE_HOME")}
    environment = {**kept, "PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1", **environment}
    environment = {name: value for name, value in environment.items() if value}
    command = [sys.executable, "-c", GUARDED_MAIN, *arguments.split()]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_it_runs_with_no_writable_home_and_writes_nothing_into_itself(site, tmp_path):
    before = set(site.rglob("*"))
    result = run(site, tmp_path, "run --demo --frames 3 -o demo.mp4", HOME=os.devnull)
    assert result.returncode == 0, result.stderr
    assert "EDGE_ENHANCE_CACHE" in result.stderr
    assert len(read_clip(tmp_path / "demo.mp4")[0]) == 3
    assert set(site.rglob("*")) == before
    assert {"preview.html", "u3lie.md", "shell.c", "edge_enhance.h"} <= {path.name for path in before}


def test_every_model_runs_and_exports_without_pytorch_or_the_network(site, tmp_path):
    cache = {"HOME": str(tmp_path), "EDGE_ENHANCE_CACHE": str(cache_root()), "ORT_DISABLE_TELEMETRY": ""}
    for model in ("recad", "recad-lite"):
        for command in (f"export {model} -o {model}.onnx", f"run --demo --frames 1 --model {model} -o {model}.png"):
            result = run(site, tmp_path, command, **cache)
            assert result.returncode == 0, result.stderr
    # ONNX Runtime's reporting starts by storing a device number in the home folder.
    assert {path.suffix for path in tmp_path.iterdir()} == {".onnx", ".png"}


def test_compiling_is_announced_only_on_a_cold_or_damaged_cache(site, tmp_path):
    def compiles():
        result = run(site, tmp_path, "run --demo --frames 1 -o a.png --overwrite", HOME=str(tmp_path))
        assert result.returncode == 0, result.stderr
        return "Compiling" in result.stderr

    assert [compiles(), compiles()] == [True, False]
    for path in list(tmp_path.rglob("*apply_*.nb?")):
        path.write_bytes(path.read_bytes()[:50])
    assert [compiles(), compiles()] == [True, False]


def test_training_without_pytorch_names_the_extra(site, tmp_path):
    result = run(site, tmp_path, "train u3lie .")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert ".[train]" in result.stderr


def test_a_warm_start_does_not_import_the_compiler():
    code = """import sys, numpy, edge_enhance
brightened = edge_enhance.Enhancer(device="cpu").stream()(numpy.full((48, 64, 3), 20, "uint8"))
print(brightened.min() > 20, "numba.np.arraymath" in sys.modules)"""
    said = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert said[1].split() == ["True", "False"]
