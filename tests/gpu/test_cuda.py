from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from scenes import day, night, random_frame, unchanged_exposure, water

from edge_enhance import Enhancer, Frame, InputError
from edge_enhance.backends.passes import CpuPasses
from edge_enhance.kernels.pixels import Memory
from edge_enhance.temporal.history import History


def assert_close(ours, theirs, codes=1):
    pairs = zip(ours.planes, theirs.planes) if isinstance(ours, Frame) else [(ours, theirs)]
    assert max(abs(a.astype(int) - b).max() for a, b in pairs) <= codes


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("name", ["rgb24", "bgra", "gray", "nv12", "yuv420p", "p010le", "yuyv422", "yuv444p10le"])
def test_each_pass_matches_the_cpu(name, mapped, sizes, monkeypatch):
    from edge_enhance.backends.gpu import passes

    monkeypatch.setattr(passes, "LEAST_BAND_PIXELS", 200)
    random = np.random.default_rng(0)
    for width, height in sizes:
        width += width % 2 * (name == "yuyv422") + -width % 4 * (name == "rgb24" and mapped)  # That goes as words.
        frame, cell = random_frame(name, width, height, matrix="bt709"), 8 if mapped else 132
        for transform_of in (
            lambda shape: random.uniform(-0.3, 0.1, (3, *shape)),
            lambda shape: random.normal(0.2, 0.4, (12, *shape)),
        ):
            ours, theirs = frame.empty_like(), frame.empty_like()
            on_gpu, on_cpu = passes.GpuPasses(frame, ours, mapped), CpuPasses(frame, theirs, 1)
            thumbnail = on_cpu.thumbnail(cell)
            assert abs(on_gpu.thumbnail(cell) - thumbnail).max() < 1e-4
            transform = transform_of(thumbnail.shape[1:]).astype(np.float32)
            for one in (on_gpu, on_cpu):
                one.apply(transform, cell, Memory(tuple(np.float32([0.1, 0, -0.1]))))
            assert_close(ours, theirs, 1 << frame.pixel_format.shift)


@pytest.mark.parametrize(("name", "channels"), [("rgb24", 3), ("nv12", 3), ("nv12", 12), ("gray", 3)])
def test_denoising_matches_the_cpu(name, channels, sizes):
    from edge_enhance.backends.gpu.passes import GpuPasses

    for width, height in sizes:
        still, random = random_frame(name, width + -width % 4, height), np.random.default_rng(0)
        values = [-0.1] * 3 if channels == 3 else (1.5 * np.eye(3, 4)).ravel()
        transform = np.tile(np.float32(values)[:, None, None], (1, -(-height // 8), -(-still.width // 8)))
        histories = None
        for index in range(3):
            frame = Frame([plane // 2 + random.integers(0, 6, plane.shape, np.uint8) for plane in still.planes], name)
            results = frame.empty_like(), frame.empty_like()
            both = GpuPasses(frame, results[0], False), CpuPasses(frame, results[1], 1)
            histories = histories or [History(one) for one in both]
            blends = [past.blend(one, unchanged_exposure(index > 0)) for one, past in zip(both, histories)]
            assert blends[0][3:] == pytest.approx(blends[1][3:], rel=0.05)
            assert bool(blends[0].kept) == bool(index)
            for one, past in zip(both, histories):
                one.apply(transform, 8, Memory(past=(past.store, blends[1])))
            assert_close(*results)


@pytest.mark.parametrize(
    ("model", "exact"), [("u3lie", False), ("u3lie", True), ("recad-lite", False), ("recad", False)]
)
def test_enhancers_match_the_cpu(model, exact, sizes):
    on_gpu, on_cpu = (Enhancer(model, exact=exact, device=device) for device in ("auto", "cpu"))
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    for size in sizes:
        picture = (night if model == "u3lie" else water)(*size)
        assert_close(on_gpu(picture), on_cpu(picture))


def test_streams_on_two_threads_match_the_cpu(sizes):
    on_gpu, on_cpu = Enhancer(device="cuda"), Enhancer(device="cpu")
    size = sizes[:3][-1]

    def last(enhance, seed):
        return [*map(enhance.stream(), [night(*size, seed), night(*size, seed) + 1])][-1]

    with ThreadPoolExecutor(2) as pool:
        for seed, result in enumerate(pool.map(last, [on_gpu] * 2, range(2))):
            assert_close(result, last(on_cpu, seed), 2)


def foreign(array, rows=slice(None), channels=slice(None)):
    """An object that offers only the interface, as PyCUDA's arrays do, over a view of a device array."""
    described = array.__cuda_array_interface__
    host = np.empty(described["shape"], described["typestr"])
    view = host[rows, :, channels]
    address = described["data"][0] + view.ctypes.data - host.ctypes.data
    seen = {
        "shape": view.shape,
        "typestr": view.dtype.str,
        "strides": view.strides,
        "data": (address, False),
        "version": 2,
    }
    return SimpleNamespace(__cuda_array_interface__=seen, owner=array)


def test_device_arrays_go_in_and_come_out_with_no_host_copy(sizes, monkeypatch):
    from numba import cuda

    from edge_enhance.backends.gpu.passes import GpuPasses

    on_gpu, on_cpu = Enhancer(device="cuda"), Enhancer(device="cpu")
    monkeypatch.setattr(GpuPasses, "_buffer", None)
    size = sizes[:3][-1]
    for scene in (night, day):
        rgba = np.dstack([scene(*size), day(*size)[..., :1]])
        array, out = cuda.to_device(rgba), cuda.to_device(np.zeros_like(rgba))
        assert_close(on_gpu(foreign(array)).copy_to_host(), on_cpu(rgba))
        target = foreign(out, channels=slice(3))
        assert on_gpu(foreign(array, slice(None, None, -1), slice(3)), out=target) is target
        assert_close(out.copy_to_host(), np.dstack([on_cpu(rgba[::-1, :, :3]), 0 * rgba[..., :1]]))
        on_gpu(array, out=array)
        assert_close(array.copy_to_host(), on_cpu(rgba))
    for call, message in (
        (lambda: on_cpu(array), "works on the CPU"),
        (lambda: on_gpu(array, out=rgba), "out is not"),
        (lambda: on_gpu(array, out=target), "must be a writable"),
        (lambda: on_gpu(array, out=foreign(array, slice(None, None, -1))), "overlaps"),
        (lambda: on_gpu(cuda.to_device(np.zeros((4, 4, 3), np.float32))), "float32 is not a picture"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_torch_tensors_stay_on_the_device(gpu):
    if gpu.name == "Simulator":
        pytest.skip("needs a real GPU")
    torch, picture = pytest.importorskip("torch"), night(1920, 1080)
    result = Enhancer(device="cuda")(torch.tensor(picture, device="cuda"))
    assert_close(torch.as_tensor(result, device="cuda").cpu().numpy(), Enhancer(device="cpu")(picture))
