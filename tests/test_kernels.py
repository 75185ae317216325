import os
import subprocess
import sys
import weakref
from pathlib import Path

import numba
import numpy as np
import pytest
import reference
from hypothesis import example, given
from hypothesis import strategies as st
from scenes import random_frame

from edge_enhance import Enhancer, Frame
from edge_enhance.backends.estimators import NativeGrid
from edge_enhance.backends.onnx_files import open_graph
from edge_enhance.backends.passes import CpuPasses
from edge_enhance.formats import MATRICES
from edge_enhance.graphs.estimators import estimator_graph
from edge_enhance.kernels.layers import tensor_shapes
from edge_enhance.kernels.pixels import NO_MEMORY
from edge_enhance.kernels.ranks import ranked
from edge_enhance.kernels.threads import next_band
from edge_enhance.weights import ThumbnailRule, Weights, load_weights, save_weights

# One of each layout; the other formats differ from these only in order or depth.
LAYOUTS = ["rgb24", "bgr24", "rgba", "rgb48le", "gray", "ya8", "yuv420p", "nv12", "p010le", "yuyv422", "yuv422p10le"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Random weights use every tap and both signs of the map. Few cells make small frames cover every cell size."""
    random = np.random.default_rng(1)
    tensors = {name: random.normal(0, 0.33, shape).astype(np.float32) for name, shape in tensor_shapes().items()}
    path = tmp_path_factory.mktemp("model") / "random.safetensors"
    save_weights(path, Weights("u3lie", tensors, ThumbnailRule(16)))
    return path


def check(model, frame, exact, strength=1.0, out=None):
    expected = reference.enhance(load_weights(model), frame, exact, strength)
    check_codes(Enhancer(model, exact=exact, strength=strength)(frame, out=out), expected)


def check_codes(frame, expected):
    found = reference.components(frame)
    # Half a code is rounding. The rest is float32, and grows with the depth.
    tolerance = 0.5 + 0.02 * 2 ** (frame.pixel_format.bits - 8)
    for letter, values in expected.items():
        assert abs(found[letter] - values).max() <= tolerance, letter


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
@given(
    width=st.integers(1, 140),
    height=st.integers(1, 40),
    matrix=st.sampled_from(list(MATRICES)),
    full_range=st.booleans(),
    strength=st.floats(0.05, 1),
)
@example(width=1, height=1, matrix="bt709", full_range=False, strength=1)
@example(width=673, height=75, matrix="bt601", full_range=True, strength=1)
def test_kernels_match_the_reference(model, name, exact, width, height, matrix, full_range, strength):
    width += width % 2 * (name == "yuyv422")
    check(model, random_frame(name, width, height, matrix=matrix, full_range=full_range), exact, strength)


def check_grid(frame, cell):
    shape = (-(-frame.height // cell), -(-frame.width // cell), 12)
    grid, result = np.random.default_rng(cell).normal(0.2, 0.5, shape), frame.empty_like()
    CpuPasses(frame, result, 2).apply(grid.transpose(2, 0, 1).astype(np.float32, order="C"), cell, NO_MEMORY)
    check_codes(result, reference.transformed(frame, cell, lambda rgb, _: reference.apply_grid(grid, cell, rgb)))


@pytest.mark.parametrize("name", LAYOUTS)
@given(width=st.integers(1, 140), height=st.integers(1, 60), cell=st.sampled_from([4, 8, 16, 20, 240]))
def test_the_grid_kernel_matches_the_reference(name, width, height, cell):
    check_grid(random_frame(name, width + width % 2 * (name == "yuyv422"), height, matrix="bt709"), cell)


def test_the_grid_and_its_network_leave_no_seams():
    frame = random_frame("nv12", 661, 503)
    check_grid(frame, 48)
    weights, thumbnail = load_weights("recad-lite"), CpuPasses(frame, frame, 1).thumbnail(12)
    graph = open_graph(estimator_graph(weights), "the graph")
    assert abs(NativeGrid(weights, "").estimate(thumbnail, 1) - graph.estimate(thumbnail, 1)).max() < 1e-4


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", ["rgb24", "yuv420p"])
def test_tiles_and_threads_leave_no_seams(name, exact):
    check("u3lie", random_frame(name, 661, 1203), exact, 0.6)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", ["rgb24", "nv12", "yuv420p"])
@given(width=st.integers(1, 100), height=st.integers(1, 12), steps=st.tuples(*[st.sampled_from([1, 1, -1, 2])] * 3))
def test_any_strides_work_and_nothing_outside_is_written(model, name, exact, width, height, steps):
    frame = random_frame(name, width, height)

    def scattered():
        stores = [
            np.full([2 * size + 2 for size in plane.shape[:2]] + [2 * plane.shape[2]], 77, np.uint8)
            for plane in frame.planes
        ]
        if steps == (1, 1, 1):  # Dense pixels in padded rows: the direct loads and stores.
            stores = [np.ascontiguousarray(store[..., ::2]) for store in stores]
        views = [
            store[1:-1, 1:-1][:: steps[0], :: steps[1], :: steps[2]][tuple(map(slice, plane.shape))]
            for store, plane in zip(stores, frame.planes)
        ]
        return stores, Frame(views, name)

    stores, target = scattered()
    check(model, frame.copy_to(scattered()[1]), exact, out=target)
    for plane in target.planes:
        plane[:] = 77
    assert all((store == 77).all() for store in stores)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the narrower targets are x86 ones")
@pytest.mark.parametrize(
    ("processor", "features"), [("haswell", "+sse2,+sse4.2,+avx,+avx2,+fma"), ("nehalem", "+sse2,+sse4.2")]
)
def test_narrower_vectors_match_the_reference(processor, features):
    if "+avx2" in features and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    environment = {**os.environ, "NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "seams"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "5 passed" in result.stdout, result.stdout


_next_band = numba.njit(lambda counter, last, bands, rows: next_band(counter, last, bands, rows))


@given(bands=st.integers(1, 300), rows=st.sampled_from([4, 8, 12, 240]), turns=st.randoms())
def test_each_band_goes_to_exactly_one_thread(bands, rows, turns):
    counter, working, taken = np.zeros(1, np.int64), dict.fromkeys(range(3), -1), []
    while working:
        thread = turns.choice(list(working))
        band = _next_band(counter, working.pop(thread), bands, rows)
        if band < bands:
            working[thread] = band
            taken.append(band)
    assert sorted(taken) == list(range(bands))


def test_idle_threads_hold_no_frame():
    picture = np.full((1080, 1920, 3), 20, np.uint8)
    alive = weakref.ref(picture)
    Enhancer(threads=2)(picture)
    del picture
    assert alive() is None


_ranked = numba.njit(lambda values, rank: ranked(values, rank))


@given(st.lists(st.integers(-4, 4) | st.floats(-9, 9, width=32), min_size=1, max_size=60), st.integers(0, 59))
def test_a_rank_is_what_sorting_gives(values, rank):
    assert _ranked(np.array(values, np.float32), rank % len(values)) == sorted(values)[rank % len(values)]
