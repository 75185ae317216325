"""The underwater models, through the public calls."""

import json
import threading

import numpy as np
import pytest
import video_quality
import water_quality
from clips import read_clip
from onnx_models import write_mixer
from scenes import day, unchanged_exposure, water
from test_stream import check_figures as check_video_figures

from edge_enhance import Enhancer, InputError, metrics
from edge_enhance.media.scenery import reef
from edge_enhance.media.stills import find_stills, read_rgb
from edge_enhance.temporal.grid import IDENTITY, SteadyGrid


@pytest.fixture(scope="module", params=["recad", "recad-lite"])
def enhance(request):
    return Enhancer(request.param)


def test_the_bundled_models_meet_their_figures_on_held_out_data(enhance, data):
    figures = water_quality.measure(enhance, data)
    least = {"recad": (23.5, 0, 20), "recad-lite": (26, 0.88, 21)}[enhance.model]
    assert all(figures[name] >= bound for name, bound in zip(("lsui dB", "lsui SSIM", "uieb dB"), least)), figures
    assert figures["dB lost at full size"] <= 0.5
    assert figures["least line contrast"] >= 0.95
    assert figures["surfacing dB"] >= 30


def test_water_loses_its_cast_and_haze_and_air_is_left_alone(enhance):
    before, after = water(), enhance(water())
    assert np.ptp(after.mean((0, 1))) < np.ptp(before.mean((0, 1))) * 0.7
    assert metrics.luma(after).std() > 1.3 * metrics.luma(before).std()
    air = day() // 2 + np.random.default_rng(0).integers(0, 110, (23, 40, 1), np.uint8).repeat(8, 0).repeat(8, 1)[:180]
    assert not enhance.changes(air)
    assert np.array_equal(enhance(air), air)


def test_open_water_stays_blue_and_quiet_and_a_covered_lens_dark(enhance):
    figures = water_quality.open_water(enhance)
    assert figures["open water, blue over red"] > 0
    assert figures["open water, red noise gain"] <= 5
    assert metrics.luma(enhance(np.random.default_rng(0).integers(1, 8, (360, 640, 3), np.uint8))).mean() <= 30


def test_strength_blends_with_the_picture(enhance):
    none, half, full = (Enhancer(enhance.model, strength=share)(water()).astype(float) for share in (0, 0.5, 1))
    unclipped = (full > 0) & (full < 255)
    assert np.array_equal(none, water())
    assert abs(half - (none + full) / 2)[unclipped].max() <= 1


def test_a_fixed_correction_treats_a_colour_alike_everywhere(enhance):
    fixed, picture = enhance.fixed(water(seed=seed) for seed in range(3)), water(seed=9)
    assert np.array_equal(fixed(picture)[::-1, :100], fixed(picture[::-1, :100]))
    assert metrics.psnr(fixed(picture), enhance(picture)) > metrics.psnr(picture, enhance(picture)) + 5


def test_recad_in_tiles_is_near_its_default_path_and_lite_has_no_full_size():
    picture = water(900, 200)
    assert metrics.psnr(Enhancer("recad", exact=True)(picture), Enhancer("recad")(picture)) > 24
    with pytest.raises(InputError, match="no full-size form"):
        Enhancer("recad-lite", exact=True)


def test_video_quality_on_real_pictures_and_the_reef_clip(enhance, data):
    check_video_figures(video_quality.measure(enhance, read_rgb(find_stills(data / "underwater-4k")[0])))
    assert (
        video_quality.flicker_ratio(enhance, video_quality.clip_frames(data / "video/underwater_reef.mp4")[:120]) <= 1
    )


def test_video_quality_on_the_painted_reef():
    check_video_figures(video_quality.measure(Enhancer("recad-lite"), np.asarray(reef(np.random.default_rng(0)))))


def test_key_frames_are_few_repeatable_and_also_at_cuts(tmp_path):
    frames = video_quality.filmed([water().astype(np.float32)] * 20 + [water(seed=1)[::-1].astype(np.float32)] * 2)
    for enhance in (Enhancer("recad"), Enhancer(write_mixer(tmp_path / "m.onnx"))):
        steps = enhance.stream(denoise=False), enhance.stream(denoise=False)
        first, second = (list(map(step, frames)) for step in steps)
        assert np.array_equal(first, second)
        assert steps[0].estimates == 5
        assert np.array_equal(first[20], enhance(frames[20]))


class GatedEstimator:
    """Gives a grid that adds the thumbnail's mean green, when it is let."""

    def __init__(self):
        self.allowed, self.grid = threading.Semaphore(0), SteadyGrid(live=True, slow=True)

    def __call__(self, thumbnail):
        assert self.allowed.acquire(timeout=20)
        return np.tile(IDENTITY + np.float32([0, 0, 0, thumbnail[1].mean()] * 3)[:, None, None], (1, 4, 4))

    def finish_one(self):
        self.allowed.release()
        self.grid._job.result()

    def offset(self, picture):
        thumbnail = np.ascontiguousarray(picture.transpose(2, 0, 1) / np.float32(255))
        grid = self.grid.follow(thumbnail, 1.0, unchanged_exposure(), self)
        return None if grid is None else float(grid[3].mean())


def test_a_live_stream_never_waits_blends_estimates_in_and_drops_a_stale_one_at_a_cut():
    slow, blue = GatedEstimator(), water(32, 32)
    brighter, green = blue + 8, (blue * (1, 1.3, 0.4)).astype(np.uint8)
    assert [slow.offset(blue) for _ in range(3)] == [None] * 3
    slow.finish_one()
    offsets = [slow.offset(brighter) for _ in range(10)]
    slow.finish_one()
    offsets += [slow.offset(brighter) for _ in range(150)]
    assert [offsets[0], offsets[-1]] == pytest.approx([one[..., 1].mean() / 255 for one in (blue, brighter)], abs=1e-3)
    assert np.diff(offsets).max() < 0.15 * 8 / 255

    assert slow.offset(green) is None
    slow.finish_one()
    assert slow.offset(green) is None
    slow.finish_one()
    assert slow.offset(green) == pytest.approx(green[..., 1].mean() / 255, abs=1e-3)
    slow.finish_one()


def test_the_demo_dives_and_reports_its_estimates(cli, tmp_path):
    lines = cli(
        "run", "--demo", "--model", "recad", "--size", "320x180", "--frames", 12, "-o", "a.mp4", "--report", "r.json"
    )
    assert len(read_clip(tmp_path / "a.mp4")[0]) == 12
    estimates = json.loads((tmp_path / "r.json").read_text())["estimates"]
    assert 2 <= estimates <= 12
    assert f"; {estimates} estimates, " in lines[0]
