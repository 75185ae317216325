import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import day, night, random_frame

from edge_enhance import Enhancer, Frame, InputError
from edge_enhance.formats import FORMATS
from edge_enhance.metrics import luma, psnr


def test_night_is_brightened_and_the_input_is_untouched(enhancer):
    picture = night()
    assert 70 < luma(enhancer(picture)).mean() < 150
    assert (picture == night()).all()


@pytest.mark.parametrize("exact", [False, True])
def test_daylight_stays_as_it_is(exact):
    picture = day()
    assert (Enhancer(exact=exact)(picture) == picture).all()
    picture[:, :106] //= 10
    assert psnr(Enhancer(exact=exact)(picture)[:, 106:], picture[:, 106:]) >= 40


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("size", [(64, 64), (480, 640), (2160, 3840)])
def test_a_covered_lens_stays_dark(size, exact):
    noise = np.random.default_rng(0).normal(4, 2, (*size, 3)).round().clip(0).astype(np.uint8)
    assert luma(Enhancer(exact=exact)(noise)).mean() <= 30


def test_lamps_stay_white(enhancer):
    picture = night()
    picture[40:60, 40:60] = picture[100, 200] = 255
    assert (enhancer(picture)[picture == 255] == 255).all()


def test_dusk_passes_without_a_switch(enhancer):
    means = [luma(enhancer((day() * share).round().astype(np.uint8))).mean() for share in np.linspace(1, 0.05, 201)]
    assert abs(np.diff(means)).max() <= 3
    assert min(means) > 60


@pytest.mark.parametrize("name", FORMATS)
def test_zero_strength_changes_nothing(name):
    frame = random_frame(name, 34, 5, timestamp=1.5)
    result = Enhancer(strength=0)(frame)
    assert (result.format, result.tags) == (name, frame.tags)
    assert all((a == b).all() and not np.shares_memory(a, b) for a, b in zip(frame.planes, result.planes))


def test_arrays_keep_their_shape_and_type(enhancer):
    for picture in (night()[..., 0], night()[..., :1], night().astype(np.uint16) * 257):
        result = enhancer(picture)
        assert (result.shape, result.dtype) == (picture.shape, picture.dtype)


@pytest.mark.parametrize("exact", [False, True])
def test_out_may_be_the_picture_or_overlap_it(exact):
    enhance, picture = Enhancer(exact=exact), night(700, 600)
    expected = enhance(picture)
    assert enhance(picture, out=picture) is picture
    assert (picture == expected).all()
    store = np.concatenate([night(700, 600), picture[:3]])
    assert (enhance(store[:-3], out=store[3:]) == expected).all()


@pytest.mark.parametrize("exact", [False, True])
def test_out_needs_no_frame_sized_memory(exact):
    enhance, picture = Enhancer(exact=exact), np.tile(night(), (12, 12, 1))
    out = enhance(picture)
    tracemalloc.start()
    enhance(picture, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < picture.nbytes / 8


@pytest.mark.parametrize("exact", [False, True])
def test_threads_share_an_enhancer(exact):
    enhance = Enhancer(exact=exact)
    pictures = [night(500 + 50 * seed, 700, seed) for seed in range(6)]
    expected = [enhance(picture) for picture in pictures]
    with ThreadPoolExecutor(6) as pool:
        assert all((a == b).all() for a, b in zip(pool.map(enhance, pictures * 5), expected * 5))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_enhancer_pickles_and_works_after_a_fork(enhancer):
    picture = night(1280, 720)
    expected = enhancer(picture)
    assert pickle.loads(pickle.dumps(enhancer)).fingerprint == enhancer.fingerprint
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(enhancer, (picture,)).get(60) == expected).all()


def test_a_fixed_correction_is_one_curve_for_all_pictures(enhancer):
    pictures = [night(seed=1), night(97, 51, seed=2) // 2, day()]
    fixed = enhancer.fixed(pictures[:2])
    before, after = (np.concatenate([one.ravel() for one in group]) for group in (pictures, map(fixed, pictures)))
    assert len(set(zip(before, after))) == len(set(before))
    assert luma(fixed(pictures[0])).mean() > 70
    assert fixed.fingerprint != enhancer.fingerprint


def test_a_frame_wraps_a_padded_buffer_without_copying(enhancer):
    memory = bytearray(64 * 15)
    frame = Frame.from_buffer(memory, 50, 10, "nv12", strides=[64, 64])
    source = random_frame("nv12", 50, 10)
    enhancer(source, out=frame)
    assert (np.frombuffer(memory, np.uint8).reshape(15, 64)[:10, :50] == enhancer(source).planes[0][..., 0]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Enhancer()(np.zeros((4, 4, 3), np.float32)), "float32 is not a picture"),
        (lambda: Enhancer()(np.zeros((3, 8, 8), np.uint8)), r"shape \(3, 8, 8\)"),
        (lambda: Enhancer()(np.zeros((1, 8, 8, 3), np.uint8)), "not a picture"),
        (lambda: Enhancer()(np.zeros((0, 8, 3), np.uint8)), "no pixels"),
        (lambda: Enhancer()([[1, 2]]), "not list"),
        (lambda: Enhancer()(np.broadcast_to(np.uint8(0), (20_000, 20_000, 3))), "250 megapixels"),
        (lambda: Enhancer()(night(), out=night(8, 8)), "same size"),
        (lambda: Enhancer()(night(8, 8), out=np.broadcast_to(np.uint8(0), (8, 8, 3))), "read-only"),
        (lambda: Enhancer(strength=1.5), "from 0 to 1"),
        (lambda: Enhancer(strength=float("nan")), "from 0 to 1"),
        (lambda: Enhancer(device="cuda"), "cannot be 'cuda': .*NVIDIA driver"),
        (lambda: Enhancer("other"), "no such model"),
        (lambda: Frame.from_buffer(bytes(10), 8, 8, "nv12"), "does not hold"),
        (lambda: Frame.from_buffer(bytes(999), 8, 8, "rgb", strides=[8]), "strides"),
        (lambda: Frame([np.zeros((8, 8), np.uint8)] * 3, "i420"), "must have shape"),
        (lambda: Frame(night(), "cmyk"), "unknown pixel format"),
    ],
)
def test_bad_input_is_refused_in_one_line(call, message):
    with pytest.raises(InputError, match=message) as caught:
        call()
    assert "\n" not in str(caught.value)


def test_a_large_results_memory_is_reused_only_when_no_view_of_it_is_left():
    enhance, picture = Enhancer(strength=0), np.full((3000, 4000, 3), 7, np.uint8)
    corner = enhance(picture)[:2, :2].T
    picture += 1
    second = enhance(picture)
    assert (corner == 7).all() and (second == 8).all()
    address = second.ctypes.data
    del second
    assert enhance(picture).ctypes.data == address
    assert len(pickle.dumps(enhance)) < 10**6
