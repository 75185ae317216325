"""`calibrate`, EEI in `run`, and `evaluate`."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from clips import write_clip
from onnx_models import write_gamma
from PIL import Image
from scenes import day, night

from edge_enhance import Enhancer, metrics
from edge_enhance.files import cache_root
from edge_enhance.metrics import calibration
from edge_enhance.metrics.measuring import measure
from edge_enhance.metrics.model_cost import dark_frame

HOSTILE = "=1+1<img src=x onerror=\"document.title='hit'\">"


def own_cache(folder):
    """With the compiled kernels of the usual one."""
    folder.mkdir(exist_ok=True)
    (cache_root() / "kernels").mkdir(parents=True, exist_ok=True)
    (folder / "kernels").symlink_to(cache_root() / "kernels")
    return {**os.environ, "EDGE_ENHANCE_CACHE": str(folder)}


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("cache")
    command = [sys.executable, "-m", "edge_enhance", "calibrate", "--seconds", "1", "--parameters", data / "iqa"]
    result = subprocess.run(command, env=own_cache(folder), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "ONNX Runtime" in result.stderr and "3.50 M parameters" in result.stderr
    return folder


@pytest.fixture
def cache(calibrated, tmp_path):
    shutil.copytree(calibrated, tmp_path / "cache", symlinks=True)
    return {**os.environ, "EDGE_ENHANCE_CACHE": str(tmp_path / "cache")}


def reported(cli, tmp_path, environment, *more):
    arguments = more or ("--demo", "--size", "640x360", "--frames", 5, "-o", "a.mp4")
    lines = cli("run", *arguments, "--report", "r.json", "--overwrite", env=environment)
    return json.loads((tmp_path / "r.json").read_text())["eei"], lines[-1]


def test_a_run_reports_eei_with_its_factors_and_both_runtimes(cli, tmp_path, cache):
    index, line = reported(cli, tmp_path, cache)
    assert line.startswith("EEI ") and "own kernels on the CPU, against MobileNetV2 in ONNX Runtime" in line
    assert index["eei"] == pytest.approx(index["pi"] * (0.8 * index["tf"] + 0.1 * index["cf"] + 0.1 * index["rf"]))
    assert (index["model"]["parameters"], index["model"]["operations"]) == (1321, 1195 * 160 * 90)
    assert index["samples"] >= 1 and 1e9 < index["baseline"]["memory"] < 6e9 and 1e6 < index["model"]["memory"] < 3e8
    assert reported(cli, tmp_path, cache)[0]["model"] == index["model"]

    Image.fromarray(night(400, 300)).save(tmp_path / "a.png")
    index, _ = reported(cli, tmp_path, cache, "a.png", "--weights", "10:0:0")
    niqe = metrics.niqe(Enhancer()(night(400, 300)), params=tmp_path / "cache/parameters")
    assert (index["niqe"], index["efficiency"]) == pytest.approx((niqe, index["tf"]))


def test_without_parameters_or_a_score_there_is_a_factor_and_a_reason(cli, tmp_path, cache):
    Image.fromarray(np.zeros((300, 400, 3), np.uint8)).save(tmp_path / "a.png")
    index, line = reported(cli, tmp_path, cache, "a.png")
    assert (index["eei"], index["unscored_samples"]) == (None, 1) and "flat or too small" in line
    shutil.rmtree(tmp_path / "cache/parameters")
    index, line = reported(cli, tmp_path, cache, "a.png")
    assert index["eei"] is None and index["efficiency"] > 0 and "--parameters FOLDER" in line


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:60], "is damaged"),
        (lambda text: text.replace('"seconds": ', '"seconds": -'), "is damaged"),
        (lambda text: text.replace("ONNX Runtime ", "ONNX Runtime 0"), "is stale"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer"),
    ],
)
def test_a_stale_or_damaged_calibration_is_named_and_not_used(cli, tmp_path, cache, damage, message):
    (path,) = (tmp_path / "cache/calibrations").iterdir()
    path.write_text(damage(path.read_text()))
    index, line = reported(cli, tmp_path, cache)
    assert "efficiency" not in index and message in line and "run edge-enhance calibrate" in line


def test_another_power_mode_has_no_calibration(calibrated, monkeypatch):
    monkeypatch.setenv("EDGE_ENHANCE_CACHE", str(calibrated))
    assert calibration.load_calibration(False).parameters == 3_504_872
    monkeypatch.setattr(calibration.board, "jetson", lambda: "Jetson")
    monkeypatch.setattr(calibration.board, "power_mode", lambda: "MODE_15W")
    with pytest.raises(calibration.EnhanceError, match=r"no calibration for .* in power mode MODE_15W"):
        calibration.load_calibration(False)


def test_a_stored_calibration_of_format_one_opens_whole():
    path = Path(__file__).parent / "stored/calibration-v1.json"
    stored = json.loads(path.read_text())
    assert vars(calibration.read(path, stored["key"])) == stored["cost"]


@pytest.mark.parametrize("name", ["rgb24", "nv12", "yuyv422", "p010le", "yuv422p10le"])
def test_cost_is_measured_on_a_frame_that_the_night_model_works_on(enhancer, name):
    assert enhancer.changes(dark_frame(64, 48, name))


@dataclass
class Hungry:
    """Touches 100 bytes for each pixel, and is ended, as by the system, past `most` pixels."""

    most: int
    on_gpu = False

    def prepare(self, width, height):
        if width * height > self.most:
            os.kill(os.getpid(), 9)
        return lambda: lambda: np.ones(100 * width * height, np.uint8)


def test_memory_is_measured_in_a_fresh_process_and_tiles_take_over_when_it_runs_out():
    whole, tiled = (measure(Hungry(most), "", (2000, 1000), 0.1) for most in (2e6, 1e6))
    assert (whole.tiles, tiled.tiles, tiled.pixels) == (1, 4, 2e6)
    assert (whole.memory, tiled.memory) == pytest.approx((200e6, 50e6), rel=0.05)
    with pytest.raises(calibration.EnhanceError, match="runs out of memory"):
        measure(Hungry(0), "it", (2000, 1000), 0.1)


@pytest.fixture(scope="module")
def evaluated(calibrated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated")
    for part, scene in (("train/input", day), ("test/input", night), ("test/reference", day)):
        (folder / "set" / part).mkdir(parents=True)
        for seed, name in enumerate(("a", "b", HOSTILE)):
            Image.fromarray(scene(400, 300, seed)).save(folder / "set" / part / f"{name}.png")
    write_gamma(folder / f"{HOSTILE}.onnx", 0.5)
    command = [sys.executable, "-m", "edge_enhance", "evaluate", "u3lie", f"{HOSTILE}.onnx", "gamma", "clahe", "set"]
    environment = {**os.environ, "EDGE_ENHANCE_CACHE": str(calibrated)}
    result = subprocess.run(
        [*command, "--size", "640x360"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return folder / "evaluation", result.stdout


def test_evaluate_sets_every_model_beside_the_input(evaluated):
    folder, table = evaluated
    models = json.loads((folder / "evaluation.json").read_text())["models"]
    assert [one["model"] for one in models] == ["input", "u3lie", f"{HOSTILE}.onnx", "gamma", "clahe"]
    for one, enhance in zip(models, (lambda picture: picture, Enhancer())):
        scores = [metrics.psnr(enhance(night(400, 300, seed)), day(400, 300, seed)) for seed in range(3)]
        assert one["psnr"] == pytest.approx(np.mean(scores)) and f"{one['psnr']:.2f}"[:-1] in table
    assert all(
        one["eei"] == pytest.approx(one["pi"] * one["efficiency"]) and one["megabytes"] > 0 for one in models[1:]
    )
    summary, pictures = (
        list(csv.DictReader((folder / name).read_text().splitlines())) for name in ("summary.csv", "pictures.csv")
    )
    assert (len(pictures), summary[2]["model"], float(summary[1]["uiqm"])) == (
        15,
        f"'{HOSTILE}.onnx",
        models[1]["uiqm"],
    )


def test_the_page_works_in_a_browser_and_keeps_names_as_text(evaluated, browser, tmp_path):
    shutil.copy(evaluated[0] / "index.html", tmp_path)
    browser.get((tmp_path / "index.html").as_uri())
    pair, choice = browser.find_element("css selector", ".pair"), browser.find_element("tag name", "select")

    def brightness(slider_key):
        pair.find_element("tag name", "input").send_keys(slider_key)
        pair.screenshot(str(tmp_path / "shot.png"))
        return np.asarray(Image.open(tmp_path / "shot.png").convert("L"))[5:-5, 5:-5].mean()

    home, end, down = "\ue011", "\ue010", "\ue015"
    expected = [metrics.luma(one).mean() for one in (night(400, 300, 2), Enhancer()(night(400, 300, 2)))]
    assert [brightness(end), brightness(home)] == pytest.approx(expected, abs=3)
    choice.send_keys(down)
    assert brightness(home) == pytest.approx(metrics.luma((night(400, 300, 2) / 255) ** 0.5 * 255).mean(), abs=3)
    counts = [
        len(browser.find_elements("css selector", one)) for one in (".pair", "#speed circle", "#distributions .line")
    ]
    assert counts == [3, 3 * 4, 4 * 5]
    assert browser.title == "Evaluation on set" and HOSTILE in browser.find_element("tag name", "figcaption").text


def test_evaluate_needs_no_calibration_and_measures_a_clips_flicker_and_noise(cli, tmp_path):
    write_clip(tmp_path / "a.mp4", size=(192, 108))
    arguments, environment = ("evaluate", "u3lie", "a.mp4", "--size", "192x108"), own_cache(tmp_path / "cache")
    assert sum("run edge-enhance calibrate" in line for line in cli(*arguments, env=environment)) == 2
    before, after = json.loads((tmp_path / "evaluation/evaluation.json").read_text())["models"]
    assert after["flicker"] > 0 and after["noise"] > before["noise"] and after["fps"] > 0 and "eei" not in after
    assert "already exists" in cli(*arguments, env=environment, status=1)[0]
    assert "no such" in cli("evaluate", "u3lie", "nothing", "-o", "other", env=environment, status=1)[0]


def test_train_can_keep_the_epoch_with_the_lowest_eei(cli, tmp_path, cache):
    pytest.importorskip("torch")
    from edge_enhance.weights import load_weights

    for part in ("train", "val"):
        (tmp_path / "dark" / part).mkdir(parents=True)
        Image.fromarray(night(300, 200)).save(tmp_path / "dark" / part / "a.png")
    cli("train", "u3lie", "dark", "--epochs", 2, "--choose-by-eei", env=cache)
    path, params = tmp_path / "runs/u3lie/u3lie.safetensors", tmp_path / "cache/parameters"
    scores = [measure(Enhancer(path)(night(300, 200)), params) for measure in (metrics.niqe, metrics.brisque)]
    assert load_weights(path).training["validation_loss"] == pytest.approx(np.mean(scores))
