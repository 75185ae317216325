import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import video_quality
from hypothesis import given
from hypothesis import strategies as st
from scenes import day, night, random_frame, unchanged_exposure
from video_quality import filmed

from edge_enhance import Enhancer, Frame, InputError, metrics
from edge_enhance.backends.passes import CpuPasses
from edge_enhance.kernels.pixels import Memory
from edge_enhance.media.stills import find_stills, read_rgb
from edge_enhance.temporal.history import History

SCENE = night(640, 360).astype(np.float32) + 3


def check_figures(figures):
    assert max(figures["flicker under jitter, still"], figures["flicker under jitter, panning"]) <= 0.5
    assert figures["step beside a blinking light"] <= 0.5
    assert figures["error 3 frames after a cut"] <= 3
    assert figures["dB gained, still"] >= 4
    assert figures["least dB gained, moving"] >= 0
    assert figures["least contrast kept"] >= 0.85


@pytest.mark.parametrize("exact", [False, True])
def test_video_quality_on_a_generated_scene(exact):
    check_figures(video_quality.measure(Enhancer(exact=exact), night(1920, 1080)))


def test_video_quality_on_real_pictures_and_clips(enhancer, data):
    check_figures(video_quality.measure(enhancer, read_rgb(find_stills(data / "night/test")[0])))
    for name in ("night/sequence", "video/underwater_reef.mp4"):
        assert video_quality.flicker_ratio(enhancer, video_quality.clip_frames(data / name)) <= 1


def test_the_denoising_kernel_matches_the_reference():
    frames = filmed(
        SCENE[:64, index // 3 :][:, :200] + 40 * (np.arange(200) // 9 == index)[:, None] for index in range(6)
    )
    result = np.empty_like(frames[0])
    each = [CpuPasses(Frame(picture, "rgb"), Frame(result, "rgb"), 1) for picture in frames]
    history, past, amount = History(each[0]), 0, -0.2
    for index, (picture, passes) in enumerate(zip(frames, each)):
        blend = history.blend(passes, unchanged_exposure(index > 0))
        passes.apply(np.full((3, 16, 50), amount, "f4"), 4, Memory((np.float32(0.1),) * 3, (history.store, blend)))
        past = reference.denoise(past, picture.astype(float), blend)
        expected = past / 255 * 1.1
        for _ in range(8):
            expected = expected + amount * (expected**2 - expected)
        assert abs(result - expected * 255).max() < 0.65


@pytest.mark.parametrize("name", ["i420", "nv12", "yuyv", "p010", "gray"])
def test_yuv_and_grey_are_denoised_and_steadied(name):
    enhancer = Enhancer(strength=0.6)

    def film(gain, sigma, seed):
        frame, random = Frame.empty(640, 360, name, full_range=False), np.random.default_rng(seed)
        layout = frame.pixel_format
        for plane, kind in zip(frame.planes, layout.planes):
            values = np.full(plane.shape, 128 + 3 * gain)
            lumas = [at for at, letter in enumerate(kind.pattern) if letter == "Y"]
            values[..., lumas] = 16 + gain * SCENE[..., 1].reshape(360, -1, len(lumas)) if lumas else 0
            codes = (values + random.normal(0, sigma, plane.shape)) * 2 ** (layout.bits - 8)
            plane[:] = codes.round().astype(layout.dtype) << layout.shift
        return frame

    def luma(frame):
        return reference.components(frame)["Y"]

    truth = luma(enhancer(film(1, 0, 0)))
    frames = [film(1 + 0.05 * (seed % 2), 2, seed) for seed in range(13)]
    streamed, single = ([luma(one) for one in map(call, frames)] for call in (enhancer.stream(), enhancer))
    assert (streamed[-1] - truth).std() < (single[-1] - truth).std() / 1.6
    wobbles = [abs(np.diff([one.mean() for one in results[4:]], 2)).mean() for results in (streamed, single)]
    assert wobbles[0] < wobbles[1] / 2


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", ["rgb24", "yuv420p"])
@given(width=st.integers(1, 90), height=st.integers(1, 30))
def test_a_frame_of_any_size_that_repeats_comes_out_as_a_single_call_gives_it(name, exact, width, height):
    enhance, frame = Enhancer(exact=exact, strength=0.7), random_frame(name, width, height)
    for result in map(enhance.stream(), [frame] * 3):
        assert all(abs(a.astype(int) - b).max() <= 1 for a, b in zip(result.planes, enhance(frame).planes))


def test_a_faint_walker_is_kept_in_luma_alone(enhancer):
    class Grey:
        def __init__(self, call):
            self.call = call

        def __call__(self, rgb):
            return self.call(rgb[..., 1:2]).repeat(3, 2)

        def stream(self):
            return Grey(self.call.stream())

    assert min(video_quality.ghost(Grey(enhancer), night(1920, 1080), speed) for speed in (1, 8)) >= 0.85


def test_hunting_exposure_is_damped_by_time_not_by_frame_count():
    # The automatic strength makes up for most of it even frame by frame, which would hide a fault here.
    enhancer, swings = Enhancer(strength=0.6), []
    for rate in (20, 60):
        times, step = np.arange(3 * rate) / rate, enhancer.stream(denoise=False)
        frames = filmed(SCENE * (1 + 0.1 * np.sin(2 * np.pi * time)) for time in times)
        swings.append(np.ptp([step(frame, timestamp=time).mean() for frame, time in zip(frames, times)][rate:]))
    assert max(swings) < np.ptp([enhancer(frame).mean() for frame in frames]) / 2
    assert swings[0] == pytest.approx(swings[1], rel=0.3)


def test_a_moving_lamp_leaves_no_trail(enhancer):
    scenes = [SCENE.copy() for _ in range(12)]
    for index, scene in enumerate(scenes):
        scene[100:116, 20 * index :][:, :16] = 255
    frames = filmed(scenes)
    behind = np.s_[90:126, 100:210]
    error = list(map(enhancer.stream(), frames))[-1][behind].astype(int) - enhancer(frames[-1])[behind]
    assert abs(error.reshape(36, -1, 10, 3).mean((0, 2, 3))).max() < 3


def test_history_has_more_than_eight_bits(enhancer):
    frames = filmed([SCENE[..., 1:2] / 4 + 2] * 8, 1, grey=True)
    enhance = enhancer.fixed(frames[:1])
    assert len(np.unique(list(map(enhance.stream(), frames))[-1])) > 4 * len(np.unique(enhance(frames[-1])))


def test_daylight_is_untouched_at_once(enhancer):
    step = enhancer.stream()
    for picture in (night(), night()):
        step(picture)
    assert all((step(frame) == frame).all() for frame in filmed([day()] * 3))


@pytest.mark.parametrize("change", ["size", "gap", "backwards", "daylight between"])
def test_the_past_is_forgotten_when_it_no_longer_applies(enhancer, change):
    step, frames = enhancer.stream(), filmed([SCENE] * 4)
    for index, frame in enumerate(frames[:3]):
        step(frame, timestamp=10 + index / 30)
    if change == "daylight between":
        step(day(640, 360))
    last = frames[3][:-2] if change == "size" else frames[3]
    assert (step(last, timestamp={"gap": 20, "backwards": 0}.get(change)) == enhancer(last)).all()


def test_streams_on_two_threads_do_not_affect_each_other(enhancer):
    def play(frames):
        return np.array(list(map(enhancer.stream(), frames)))

    clips = [filmed([SCENE * gain] * 20) for gain in (0.5, 1)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(play, clips))
    assert all((found == play(clip)).all() for found, clip in zip(together, clips))


@pytest.mark.parametrize("exact", [False, True])
def test_a_stream_works_in_place(exact):
    one, other = (Enhancer(exact=exact).stream() for _ in range(2))
    assert all((one(frame) == other(frame, out=frame)).all() for frame in filmed([SCENE] * 3))


def test_a_stream_that_starts_by_day_has_nothing_to_compile_at_night():
    code = """
import numpy, numba.core.dispatcher, edge_enhance
step = edge_enhance.Enhancer().stream()
step(numpy.full((40, 60, 3), 200, "uint8"))
del numba.core.dispatcher.Dispatcher.compile
assert all(step(numpy.full((40, 60, 3), 9, "uint8")).mean() > 12 for _ in range(3))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_timestamp_must_be_finite(enhancer):
    with pytest.raises(InputError, match="timestamp"):
        enhancer.stream()(night(), timestamp=float("nan"))


def test_flicker_ignores_a_steady_ramp():
    assert metrics.flicker(np.full((16, 16, 3), level, np.uint8) for level in (0, 10, 20, 30)) == 0
    assert metrics.flicker(np.full((16, 16, 3), level, np.uint8) for level in (10, 12, 10)) == 4
