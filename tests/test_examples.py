import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from clips import write_clip
from PIL import Image
from scenes import night

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name, *arguments, prefix=(), **environment):
    command = [*prefix, sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=400)


def test_detector(tmp_path):
    pytest.importorskip("cv2")
    lines = run("detector.py", write_clip(tmp_path / "a.mp4", (320, 180))).stdout.splitlines()
    assert [int(line.split()[-2]) > int(line.split()[0]) for line in lines] == [True] * 12


def test_ray_archive_on_a_local_cluster(tmp_path, enhancer, only_loopback):
    pytest.importorskip("ray")
    (tmp_path / "archive/day 1").mkdir(parents=True)
    for seed in range(4):
        Image.fromarray(night(seed=seed)).save(tmp_path / f"archive/day 1/{seed}.png")
    (tmp_path / "archive/bad.jpg").write_text("words")
    # Without this file, Ray asks cloud metadata addresses where it is running.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    private = {"RAY_ADDRESS": "local", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    result = run(
        "ray_archive.py",
        tmp_path / "archive",
        tmp_path / "results",
        prefix=only_loopback,
        HOME=str(tmp_path),
        **private,
    )
    assert result.returncode == 1
    assert "bad.jpg: not a JPEG" in result.stderr
    for seed in range(4):
        assert (np.asarray(Image.open(tmp_path / f"results/day 1/{seed}.png")) == enhancer(night(seed=seed))).all()
