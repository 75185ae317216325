"""`Enhancer`: the public object. It joins an estimator and a transform."""

from __future__ import annotations

import copy
import hashlib
import math
from contextlib import nullcontext
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, ContextManager, Iterable, TypeVar

import numpy as np

from . import __version__
from .backends import choice
from .backends.estimators import NativeCurve
from .backends.frames import as_frame, format_of, host_frames, is_on_gpu
from .backends.passes import CpuPasses, Passes
from .backends.spare_frames import SpareFrames
from .errors import InputError
from .frame import Frame
from .kernels.following import at_strength
from .kernels.night import night_strength
from .kernels.pixels import NO_MEMORY
from .kernels.threads import usable_cores
from .kernels.water import water_strength
from .temporal.grid import IDENTITY, SteadyGrid
from .temporal.state import StreamState

Picture = TypeVar("Picture")
"""A NumPy array, a `Frame`, or an array on the GPU."""
_AUTOMATIC = {"night": night_strength, "water": water_strength, "any": lambda _: 1.0}


class Enhancer:
    """Enhances night or underwater pictures. Calls are thread-safe and keep no memory of each other.

    `model` is a bundled model's name, a weights file or an ONNX file; `engine` is a TensorRT plan instead. `exact`
    runs the network on every pixel instead of on a thumbnail. `strength` is "auto", or from 0 (untouched) to 1 (the
    model's full effect). `threads` defaults to the cores that this process may use. `model_range` is black and white
    to someone else's model.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        engine: str | Path | None = None,
        exact: bool = False,
        strength: float | str = "auto",
        device: str = "auto",
        threads: int | None = None,
        model_range: tuple[float, float] | None = None,
    ) -> None:
        self.strength = checked_strength(strength)
        _check_settings(device, threads, model_range)
        if engine is not None and (model is not None or exact or device == "cpu"):
            raise InputError("an engine is one model, for thumbnails, on a GPU; leave out the model, exact and the CPU")
        self.model = str(next(name for name in (engine, model, "u3lie") if name is not None))
        self.exact, self.model_range, self._threads = exact, model_range, threads
        self.is_engine = engine is not None
        """Whether `model` names a plan."""
        self._spares = SpareFrames()
        self._fixed: np.ndarray | None = None
        chosen = choice.choose(self.model, self.is_engine, exact, device, self._thread_count(), model_range)
        self._estimator, self._gpu, self._full_size = chosen
        self.contract = self._estimator.contract
        self.maker = partial(Enhancer, model, engine=engine, exact=exact, strength=strength, device=self.device)
        """Makes a twin of this enhancer, also in another process."""
        self.maker.keywords.update(threads=threads, model_range=model_range)

    @property
    def device(self) -> str:
        """Where the passes over all pixels run: "cpu" or "cuda"."""
        return "cpu" if self._gpu is None else "cuda"

    @property
    def runtime(self) -> str:
        """What runs the network."""
        return self._estimator.runtime

    @property
    def scene(self) -> str:
        """What the model is for: "night", "water" or "any"."""
        return self.contract.scene

    @property
    def fingerprint(self) -> str:
        """Equal for two enhancers only if they give the same pictures."""
        fixed = b"" if self._fixed is None else self._fixed.tobytes()
        settings = f"{__version__} {self.exact} {self.strength} ".encode()
        return hashlib.sha256(settings + self._estimator.identity + fixed).hexdigest()

    @property
    def model_fingerprint(self) -> str:
        """The same for the network alone."""
        return hashlib.sha256(__version__.encode() + self._estimator.identity).hexdigest()

    @property
    def wants_engine(self) -> bool:
        """Whether the network would run in a TensorRT plan, given one. RECAD-lite's is quicker where it is."""
        is_small = not self.exact and self.contract.output in ("curve", "picture")
        return self._gpu is not None and is_small and not self.runtime.startswith("TensorRT")

    def use_engine(self, engine: str | Path) -> None:
        """From the next call on, run the network in this plan, built from the same model. Streams go on unbroken."""
        from .backends.plans import open_plan

        estimator = open_plan(Path(engine))
        if estimator.contract != self.contract or self.exact:
            raise InputError(f"{engine}: does not fit {self.model}; build it from that model, and leave out exact")
        self._estimator = estimator
        self.maker = partial(Enhancer, engine=engine, strength=self.strength, threads=self._threads)

    def fixed(self, pictures: Iterable[np.ndarray | Frame]) -> Enhancer:
        """An enhancer that gives every pixel of every picture one correction: the typical one for `pictures`.

        A point on the ground then looks the same in each photograph, as photogrammetry needs.
        """
        if self.contract.output == "frame":
            raise InputError(f"{self.model}: a whole graph has no correction to fix; export it without --whole")
        is_curve, found = self.contract.output == "curve", []
        for picture in pictures:
            thumbnail = self._thumbnail_of(picture)
            transform = self._transform(thumbnail, self._strength(thumbnail))
            # The curve moves mid-tones most, so their amounts count most.
            mid_tones = thumbnail * (1 - thumbnail) + 1e-6
            found.append(np.average(transform, weights=mid_tones) if is_curve else transform.mean((1, 2)))
        if not found:
            raise InputError("a fixed correction needs pictures to measure; give at least one")
        fixed = copy.copy(self)
        typical = np.full(3, np.median(found)) if is_curve else np.mean(found, 0)
        fixed.exact, fixed._full_size, fixed._fixed = False, None, typical.round(4).astype(np.float32)[:, None, None]
        return fixed

    def __call__(self, picture: Picture, *, out: Picture | None = None) -> Picture:
        """Enhance an RGB, RGBA or grey array, or a `Frame`, into a new one or into `out`, which may be itself."""
        return self._call(picture, out, None, None)

    def stream(self, *, denoise: bool = True, live: bool = False) -> Stream:
        """The same call for one camera or clip: steady over time and, unless turned off, with less noise.

        A `live` stream never waits for a network that makes pictures. That runs beside it, as fast as it can.
        """
        return Stream(self, denoise, live)

    def changes(self, picture: np.ndarray | Frame) -> bool:
        """False if a call would return the pixels as they are, as in daylight."""
        if self._fixed is not None:
            return bool((self._fixed != self._neutral).any())
        return self._strength(self._thumbnail_of(picture)) > 0

    def _call(self, picture: Any, out: Any, state: StreamState | None, timestamp: float | None) -> Any:
        with self._device_errors():
            source, target, result = self._frames(picture, out)
            passes = self._passes(source, target)
            if state is not None:
                state.advance(passes, source.timestamp if timestamp is None else timestamp)
            if self.strength == 0 or (self._fixed is not None and not self.changes(source)):
                passes.copy()
            elif self._fixed is not None:
                self._apply_fixed(passes, self._fixed, state)
            elif self._full_size is not None:
                self._run_full_size(passes, target)
            elif self.contract.output == "curve":
                self._apply_curve(passes, state)
            else:
                self._apply_grid(passes, state)
        return result

    def _apply_curve(self, passes: Any, state: StreamState | None) -> None:
        is_needed = state is not None or self.strength == "auto" or not self.exact
        thumbnail = self._thumbnail(passes) if is_needed else np.empty(0)
        thumbnail = thumbnail if state is None else state.steady_thumbnail(thumbnail)
        strength = self._strength(thumbnail)
        if state is not None and self.strength == "auto":
            strength = state.steady_strength(strength)
        if not strength:
            passes.copy()
            return
        memory = NO_MEMORY if state is None else state.curve_memory(passes, strength)
        estimator = self._estimator  # Another thread may put an engine in its place.
        if self.exact and isinstance(estimator, NativeCurve):
            passes.run_network(estimator.packed, strength, memory)
        elif self._gpu is not None and isinstance(estimator, NativeCurve):
            passes.run_estimator(estimator.packed, thumbnail, strength, self._cell(passes), memory)
        else:
            passes.apply(self._transform(thumbnail, strength), self._cell(passes), memory)

    def _apply_grid(self, passes: Passes, state: StreamState | None) -> None:
        thumbnail = self._thumbnail(passes)
        strength = self._strength(thumbnail)
        if state is not None:
            grid = state.steady_grid(thumbnail, strength, self._estimate)
        else:
            grid = self._transform(thumbnail, strength) if strength else None
        if grid is None:
            passes.copy()
        else:
            memory = NO_MEMORY if state is None else state.grid_memory(passes)
            passes.apply(grid, self._cell(passes) * self._estimator.cells, memory)

    def _apply_fixed(self, passes: Passes, transform: np.ndarray, state: StreamState | None) -> None:
        memory, cell = NO_MEMORY, self._cell(passes)
        if state is not None:
            memory = state.curve_memory(passes, self._strength(state.steady_thumbnail(self._thumbnail(passes))))
        passes.apply(
            np.tile(transform, (1, -(-passes.source.height // cell), -(-passes.source.width // cell))), cell, memory
        )

    def _run_full_size(self, passes: Passes, target: Frame) -> None:
        thumbnail = self._thumbnail(passes)
        strength = self._strength(thumbnail)
        if strength:
            self._full_size.enhance(passes.source, target, thumbnail, strength)
        else:
            passes.copy()

    def _frames(self, picture: Any, out: Any) -> tuple[Any, Any, Any]:
        """The source, the target, and what the call returns."""
        if is_on_gpu(picture):
            if self._gpu is None or self._full_size is not None:
                raise InputError("the picture is on the GPU, but this enhancer works on the CPU; copy it to the host")
            from .backends.gpu.device_frames import device_frames

            return device_frames(picture, out)
        return host_frames(picture, out, self.exact, self._spares)

    def _passes(self, source: Any, target: Any) -> Passes:
        if self._gpu is None or self._full_size is not None:
            return CpuPasses(source, target, self._thread_count())
        from .backends.gpu.passes import GpuPasses

        return GpuPasses(source, target, self._gpu.integrated, self._thread_count())

    def _device_errors(self) -> ContextManager[None]:
        if self._gpu is None:
            return nullcontext()
        from .backends.gpu.memory import gpu_errors

        return gpu_errors()

    @property
    def _neutral(self) -> Any:
        return np.float32(0) if self.contract.output == "curve" else IDENTITY

    def _estimate(self, thumbnail: np.ndarray) -> np.ndarray:
        return self._estimator.estimate(thumbnail, self._thread_count())

    def _transform(self, thumbnail: np.ndarray, strength: float) -> np.ndarray:
        transform = self._estimate(thumbnail)
        if self.contract.output != "curve":
            transform = np.ascontiguousarray(transform)
            at_strength(transform, strength, transform)
        else:
            transform *= np.float32(strength)
        return transform

    def _cell(self, passes: Passes) -> int:
        return self.contract.thumbnail.cell(passes.source.width, passes.source.height)

    def _thumbnail(self, passes: Passes) -> np.ndarray:
        return passes.thumbnail(self._cell(passes))

    def _thumbnail_of(self, picture: np.ndarray | Frame) -> np.ndarray:
        frame = as_frame(picture)
        return self._thumbnail(CpuPasses(frame, frame, self._thread_count()))

    def _strength(self, thumbnail: np.ndarray) -> float:
        if self.strength != "auto":
            return float(self.strength)
        return 1.0 if self.contract.output == "frame" else _AUTOMATIC[self.scene](thumbnail)

    def _thread_count(self) -> int:
        # Counted at each call, because a pickled enhancer may wake up on another machine.
        return self._threads or usable_cores()


class Stream:
    """Made by `Enhancer.stream`. Use each from one thread at a time; streams do not affect each other."""

    def __init__(self, enhancer: Enhancer, denoise: bool, live: bool) -> None:
        self._enhancer, self._denoise = enhancer, denoise
        self._makes_pictures = enhancer.contract.output == "picture" and not enhancer.exact
        self._grid = SteadyGrid(live=live and self._makes_pictures, slow=enhancer.scene == "any")
        self._state = StreamState(denoise, self._grid)
        self._prepared: set[str] = set()

    def __call__(self, picture: Picture, *, timestamp: float | None = None, out: Picture | None = None) -> Picture:
        """`timestamp` is in seconds. It defaults to the frame's own, or to 1/30 s after the last call."""
        self.prepare(format_of(picture))
        return self._enhancer._call(picture, out, self._state, timestamp)

    @property
    def estimates(self) -> int | None:
        """How often a network that makes pictures has run. None for the others, which keep up with every frame."""
        return self._grid.estimates if self._makes_pictures else None

    def prepare(self, format: str) -> None:
        """Load or compile every kernel for a pixel format. The first call does this itself, and is then late.

        Daylight uses few of them, and compiling the rest at dusk would freeze the picture in flight.
        """
        if format in self._prepared or self._enhancer.strength == 0 or self._enhancer._full_size is not None:
            return
        full, flat = copy.copy(self._enhancer), Frame.empty(2, 2, format)
        state = StreamState(self._denoise, SteadyGrid(live=False, slow=True))
        for plane in flat.planes:
            plane.fill(128)
        strengths: tuple[float | str, ...] = (1, 1, "auto")
        for strength in strengths:
            full.strength = strength
            full._call(flat, None, state, None)
        self._prepared.add(format)


def checked_strength(value: Any) -> float | str:
    if value == "auto" or (isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1):
        return value
    raise InputError(f"the strength cannot be {value!r}; give 'auto' or a number from 0 to 1")


def _check_settings(device: Any, threads: Any, model_range: Any) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device cannot be {device!r}; use 'auto', 'cpu' or 'cuda'")
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise InputError(f"the thread count cannot be {threads!r}; give a whole number of at least 1")
    is_pair = isinstance(model_range, tuple) and len(model_range) == 2 and all(isinstance(x, Real) for x in model_range)
    if model_range is not None and not (is_pair and -math.inf < model_range[0] < model_range[1] < math.inf):
        raise InputError(f"the model's range cannot be {model_range!r}; give black and white, such as (-1, 1)")
