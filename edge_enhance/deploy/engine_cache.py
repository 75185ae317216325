"""On a GPU with TensorRT, `run --model` builds its engine once and keeps it in the user's cache."""

from __future__ import annotations

import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Callable, Iterator

from ..enhancer import Enhancer
from ..errors import EnhanceError, reason
from ..files import cache_root


@contextmanager
def cached_engine(enhancer: Enhancer, tell: Callable[[str], None], *, wait: bool) -> Iterator[None]:
    """Give `enhancer` its engine. Unless told to `wait`, it works without one until that is built.

    The build has a process of its own, so that neither its crash nor its memory can take the picture with it.
    """
    process = None
    if enhancer.wants_engine and find_spec("tensorrt"):
        try:
            process = _start(enhancer, tell, wait)
        except (EnhanceError, OSError) as error:
            tell(f"Going on with {enhancer.runtime}, without TensorRT: {reason(error)}")
    if process is None:
        yield
        return
    stopped = threading.Event()

    def adopt() -> None:
        lines = process.communicate()[1].splitlines()
        try:
            if process.returncode:
                raise EnhanceError(lines[-1] if lines and process.returncode > 0 else "the build crashed")
            enhancer.use_engine(_plan_path(enhancer))
            tell(f"Now running with {enhancer.runtime}.")
        except EnhanceError as error:
            if not stopped.is_set():
                tell(f"Going on with {enhancer.runtime}, without TensorRT: {error}")

    watcher = threading.Thread(target=adopt, name="engine")
    watcher.start()
    try:
        if wait:
            watcher.join()
        yield
    finally:
        stopped.set()
        process.kill()
        watcher.join()


def _plan_path(enhancer: Enhancer) -> Path:
    """The model's fingerprint covers its thumbnail rule, and so the plan's shapes."""
    from .engine import machine_key

    return cache_root() / "engines" / f"{enhancer.model_fingerprint[:16]}-{machine_key()}.plan"


def _start(enhancer: Enhancer, tell: Callable[[str], None], wait: bool) -> subprocess.Popen[str] | None:
    from .engine import range_option

    plan = _plan_path(enhancer)
    with suppress(EnhanceError):  # Missing or damaged, it is built again.
        enhancer.use_engine(plan)
        return None
    plan.parent.mkdir(parents=True, exist_ok=True)
    meanwhile = "" if wait else f" Until then, the network runs with {enhancer.runtime}."
    tell(f"Building a TensorRT engine, once. This takes minutes, and up to half an hour on a Jetson.{meanwhile}")
    options = range_option(enhancer.model_range)
    command = [sys.executable, "-m", "edge_enhance", "build", f"--output={plan}", "--overwrite", *options]
    return subprocess.Popen(
        [*command, "--", enhancer.model], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    )
