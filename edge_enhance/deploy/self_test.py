"""Every path that this machine offers: built, run, compared with the CPU's, and timed."""

from __future__ import annotations

import statistics
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable, Iterator, NamedTuple

import numpy as np
from PIL import Image

from ..backends.gpu.probe import NoGpuError, find_gpu
from ..backends.gpu.tensorrt import load_tensorrt
from ..backends.onnx_runtime import has_cuda
from ..enhancer import Enhancer
from ..errors import EnhanceError, reason
from ..frame import Frame, check_within_8k
from ..graphs.estimators import estimator_graph
from ..weights import BUNDLED, load_weights
from .checks import probe_frames
from .engine import Profile, build_engine
from .export import as_file

LARGEST_DIFFERENCE = 2
_ROUNDS, _LONGEST_SECONDS = 9, 3


class Trial(NamedTuple):
    model: str
    path: str
    codes: int | None = None
    """The largest difference from the CPU path."""
    milliseconds: tuple[float, ...] = ()
    """For RGB and for an NV12 stream, from host memory to host memory."""
    problem: str | None = None


def run_trials(size: tuple[int, int], tell: Callable[[str], None]) -> Iterator[Trial]:
    check_within_8k(*size, "the self-test")
    has_gpu = _present(find_gpu, NoGpuError)
    has_tensorrt = has_gpu and _present(load_tensorrt, EnhanceError)
    scenes = probe_frames(*size)
    with TemporaryDirectory() as folder:
        for model in BUNDLED:
            weights = load_weights(model)
            rgb = scenes["night" if weights.contract.scene == "night" else "reef"]
            with as_file(estimator_graph(weights)) as graph:
                paths: dict[str, Callable[[], Enhancer]] = {
                    "CPU": partial(Enhancer, model, device="cpu"),
                    "ONNX file": partial(Enhancer, graph, device="cuda" if has_cuda() and has_gpu else "cpu"),
                }
                if model == "u3lie":
                    paths["CPU, exact"] = partial(Enhancer, model, device="cpu", exact=True)
                for name in [name for name in paths if has_gpu and name.startswith("CPU")]:
                    paths[name.replace("CPU", "CUDA")] = partial(paths[name], device="cuda")  # type: ignore[call-arg]
                if has_tensorrt:
                    paths["TensorRT"] = partial(_built, model, Path(folder, f"{model}.plan"), tell)
                for name, make in paths.items():
                    yield _trial(model, name, make, rgb)


def _present(find: Callable[[], object], absence: type[Exception]) -> bool:
    """What is there but broken counts as present, so that its trials fail and say why."""
    try:
        find()
    except EnhanceError as error:
        return not isinstance(error, absence)
    return True


def _built(model: str, plan: Path, tell: Callable[[str], None]) -> Enhancer:
    build_engine(model, plan, Profile(), tell)
    return Enhancer(engine=plan)


def _trial(model: str, path: str, make: Callable[[], Enhancer], rgb: np.ndarray) -> Trial:
    try:
        ours = make()
        reference, nv12 = Enhancer(model, device="cpu", exact=ours.exact), _as_nv12(rgb)
        steps = ours.stream(), reference.stream()
        pairs = [(ours(rgb), reference(rgb))]
        for _ in range(2):
            pairs += zip(*(step(nv12).planes for step in steps))
        codes = max(int(abs(found.astype(np.int16) - wanted).max()) for found, wanted in pairs)
        calls = partial(ours, rgb, out=np.empty_like(rgb)), partial(steps[0], nv12, out=nv12.empty_like())
        problem = (
            f"differs from the CPU by more than {LARGEST_DIFFERENCE} codes" if codes > LARGEST_DIFFERENCE else None
        )
        return Trial(model, path, codes, tuple(_milliseconds(call) for call in calls), problem)
    except Exception as error:  # The report is for finding out what nobody foresaw.
        return Trial(model, path, problem=f"{type(error).__name__}: {reason(error)}")


def _as_nv12(rgb: np.ndarray) -> Frame:
    yuv = np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    return Frame([yuv[..., 0].copy(), yuv[::2, ::2, 1:].copy()], "nv12", matrix="bt601", full_range=True)


def _milliseconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _ROUNDS and sum(times) < _LONGEST_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
