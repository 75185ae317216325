"""The C library and the GStreamer element, built as the manual says, beside the Python stream."""

import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from clips import plane_arrays, read_clip, write_clip
from hypothesis import given
from hypothesis import strategies as st
from scenes import day, night, random_frame, water

from edge_enhance import EnhanceError, Enhancer, Frame
from edge_enhance.deploy.library.binding import LibraryStream
from edge_enhance.media.codec_frames import converted
from edge_enhance.media.gstreamer.process import Process
from edge_enhance.media.gstreamer.video import to_buffer, to_frame

ROOT = Path(__file__).parent.parent
MODELS = ("u3lie", "recad-lite")
SIZE = (322, 182)
pytestmark = pytest.mark.skipif(
    not (hasattr(llvm, "create_pass_builder") and shutil.which("cc") and shutil.which("pkg-config")),
    reason="needs a current Numba, a C compiler and pkg-config",
)


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {', '.join(tools)}")


def run(*command, data=None, **environment):
    result = subprocess.run(list(map(str, command)), input=data, capture_output=True, env={**os.environ, **environment})
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def export(model, folder, *options):
    run(sys.executable, "-m", "edge_enhance", "export", model, "--format", "c", "-o", folder, *options)
    return folder


def build(source, folder, compiler=("cc",), packages=("edge_enhance",)):
    flags = run("pkg-config", "--cflags", "--libs", *packages, PKG_CONFIG_PATH=str(folder)).decode().split()
    run(*compiler, "-Wall", "-Werror", ROOT / source, *flags, "-o", folder / Path(source).stem)
    return folder / Path(source).stem


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return {model: export(model, tmp_path_factory.mktemp(model)) for model in MODELS}


@pytest.fixture(scope="module")
def folder(exports):
    return exports["u3lie"]


def model_of(exports, model):
    return exports[model] / "edge_enhance.model"


def film(model, name="nv12", size=SIZE, **tags):
    """A still scene under jitter and a blinking light, a pan, a cut, and a stretch that needs nothing."""
    paint, random = night if model == "u3lie" else water, np.random.default_rng(0)
    wide, frames = paint(size[0] + 40, size[1]), []
    scenes = [wide[:, max(0, 2 * index - 24) :][:, : size[0]] * random.normal(1, 0.03) for index in range(24)]
    for scene in scenes[4:8]:
        scene[20:36, 40:60] = 250
    scenes += [paint(*size, seed=3)[::-1]] * 6 + [day(*size)] * 2 + [scenes[0]] * 4
    for scene in scenes:
        rgb = Frame((scene + random.normal(0, 2, scene.shape)).clip(0, 255).astype(np.uint8), "rgb")
        frames.append(converted(rgb, name).copy_to(Frame.empty(*size, name, **tags)))
    return frames


def assert_same(found, expected):
    assert len(found) == len(expected)
    for index, pair in enumerate(zip(found, expected)):
        assert max(abs(a.astype(int) - b).max() for a, b in zip(*(one.planes for one in pair))) <= 1, index


def assert_filters_like_python(model, *command, **environment):
    frames = film(model)
    data = b"".join(plane.tobytes() for frame in frames for plane in frame.planes)
    found = np.frombuffer(run(*command, data=data, **environment), np.uint8).reshape(len(frames), -1)
    assert found.tobytes() != data
    assert_same([Frame.from_buffer(one, *SIZE, "nv12") for one in found], list(map(Enhancer(model).stream(), frames)))


@pytest.mark.parametrize("processor", ["avx512", "avx2", "baseline"])
@pytest.mark.parametrize("model", MODELS)
def test_the_c_example_gives_pythons_frames_on_each_processor(exports, model, processor):
    program = build("examples/c/raw_video.c", exports[model])
    assert_filters_like_python(model, program, *SIZE, EDGE_ENHANCE_PROCESSOR=processor)


@pytest.mark.parametrize(
    ("name", "tags", "options"),
    [
        ("rgb24", {}, {}),
        ("bgr24", {}, {"denoise": False}),
        ("yuv420p", {"matrix": "bt709", "full_range": True}, {"strength": 0.6}),
    ],
)
@pytest.mark.parametrize("model", MODELS)
def test_each_format_and_setting_in_place(exports, folder, model, name, tags, options):
    frames, ours = (
        film(model, name, (641, 480), **tags),
        LibraryStream(folder / "libedge_enhance.so", model_of(exports, model), **options),
    )
    theirs = Enhancer(model, strength=options.get("strength", "auto")).stream(denoise=options.get("denoise", True))
    for index, frame in enumerate(frames):
        frame.timestamp = index / 20 + 5 * (index > 15)
    expected = list(map(theirs, frames))
    assert_same([ours(frame, frame) for frame in frames], expected)


@pytest.mark.parametrize("model", MODELS)
@given(sizes=st.lists(st.tuples(st.integers(1, 300), st.integers(1, 70)), min_size=1, max_size=2))
def test_any_size_and_a_change_of_size(exports, model, sizes):
    ours, theirs = (
        LibraryStream(exports[model] / "libedge_enhance.so", strength=0.7),
        Enhancer(model, strength=0.7).stream(),
    )
    frames = [random_frame("nv12", *size) for size in sizes for _ in range(2)]
    assert_same(list(map(ours, frames)), list(map(theirs, frames)))


@needs("nm", "readelf")
def test_it_is_small_and_holds_nothing_of_python(folder):
    library = folder / "libedge_enhance.so"
    assert library.stat().st_size < 10**6
    assert not re.search(rb"Py|[Nn]umba|NRT", run("nm", "-D", library))
    assert all(line.split()[2].startswith(b"ee_") for line in run("nm", "-D", "--defined-only", library).splitlines())
    needed = set(re.findall(rb"NEEDED.*\[(\w+)", run("readelf", "-d", library)))
    assert needed <= {b"libc", b"libm", b"libdl", b"libpthread"}


@needs("valgrind")
@pytest.mark.parametrize("model", MODELS)
def test_valgrind_is_clean_and_frames_allocate_nothing(exports, folder, model, tmp_path):
    program, counts = build("tests/library_check.c", folder, ("cc", "-Wno-unused-value")), set()
    # Before 3.23, Valgrind does not know one encoding of AVX's vmovq.
    processor = "avx2" if run("valgrind", "--version") >= b"valgrind-3.23" else "baseline"
    for frames in (2, 3):
        log = f"--log-file={tmp_path / 'log'}"
        strict = ("--error-exitcode=1", "--leak-check=full", "--partial-loads-ok=no", "--trace-syscalls=yes")
        run("valgrind", log, *strict, program, model_of(exports, model), frames, EDGE_ENHANCE_PROCESSOR=processor)
        said = (tmp_path / "log").read_text()
        counts.add((re.search(r"total heap usage: (\S+)", said)[1], said.count("sys_mmap")))
    assert len(counts) == 1
    run(program, model_of(exports, model), 2)  # Valgrind cannot run AVX-512.


@needs("qemu-x86_64")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="is for x86")
@pytest.mark.parametrize(("cpu", "expected"), [("Haswell", b"avx2\n"), ("Nehalem", b"baseline\n")])
def test_an_older_processor_gets_its_own_code(folder, cpu, expected):
    program = build("tests/library_check.c", folder, ("cc", "-Wno-unused-value"))
    assert run("qemu-x86_64", "-cpu", cpu, program, folder / "edge_enhance.model", 1) == expected


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_the_arm_build_gives_pythons_frames_on_an_old_glibc(exports, tmp_path):
    arm = export("u3lie", tmp_path, "--target", "aarch64")
    versions = re.findall(rb"GLIBC_(\S+?)\b\)?\s", run("aarch64-linux-gnu-objdump", "-T", arm / "libedge_enhance.so"))
    assert set(versions) == {b"2.17"}
    old, compiler = os.environ.get("EDGE_ENHANCE_OLD_SYSROOT"), ["aarch64-linux-gnu-gcc"]
    compiler += [f"--sysroot={old}", f"-B{old}/usr/lib64", f"-L{old}/usr/lib64", f"-Wl,-rpath-link,{old}/lib64"] * bool(
        old
    )
    program = build("examples/c/raw_video.c", arm, compiler)
    for model, cpu in zip(MODELS, ("cortex-a72", "cortex-a76")):
        emulator = ("qemu-aarch64", "-cpu", cpu, "-L", old or "/usr/aarch64-linux-gnu")
        assert_filters_like_python(model, *emulator, program, *SIZE, model_of(exports, model))


def test_a_stored_model_opens_and_a_damaged_one_is_named(folder, tmp_path):
    library, data = folder / "libedge_enhance.so", (ROOT / "tests/stored/library-v1.model").read_bytes()
    assert LibraryStream(library, ROOT / "tests/stored/library-v1.model")(Frame(night(), "rgb")).planes[0].mean() > 50
    flipped = data[:99] + bytes([data[99] ^ 1]) + data[100:]
    damage = {b"": "damaged", data[:-9]: "damaged", flipped: "damaged", data[:8] + b"\2" + data[9:]: "newer"}
    for content, message in damage.items():
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(EnhanceError, match=message):
            LibraryStream(library, tmp_path / "model")
    with pytest.raises(EnhanceError, match="cannot be opened"):
        LibraryStream(library, tmp_path / "missing")


def test_export_refuses_another_model_and_keeps_what_exists(cli, folder):
    assert "the C library runs u3lie and recad-lite" in cli("export", "recad", "--format", "c", "-o", "a", status=1)[0]
    assert "already exists" in cli("export", "u3lie", "--format", "c", "-o", folder, status=1)[0]


@needs("cmake", "c++")
@pytest.mark.skipif(not Path("/usr/include/opencv4/opencv2/core.hpp").exists(), reason="needs OpenCV's headers")
def test_the_cpp_example_builds_with_cmake(folder, tmp_path):
    run("cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, f"-Dedge_enhance_DIR={folder}")
    run("cmake", "--build", tmp_path)
    assert [float(line.split()[-1]) > 30 for line in run(tmp_path / "opencv_frames").splitlines()] == [True] * 5


@pytest.fixture(scope="module")
def plugin(folder):
    if not shutil.which("make") or subprocess.run(["pkg-config", "gstreamer-video-1.0"]).returncode:
        pytest.skip("needs make and GStreamer's headers")
    run("make", "-C", ROOT / "integrations/gstreamer", f"LIBRARY={folder}", "CFLAGS=-Werror")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GST_PLUGIN_PATH", str(folder / "gstreamer"))
        yield


@pytest.mark.parametrize("model", MODELS)
def test_the_element_gives_pythons_frames_and_times_through_renegotiation(plugin, exports, model):
    frames = film(model, matrix="bt601") + film(model, "yuv420p", (321, 99), matrix="bt709", full_range=True)[:9]
    frames += film(model, "bgr24", (201, 99))[:5]
    for index, frame in enumerate(frames):
        frame.timestamp = index / 32
    process = Process("test", ["edgeenhance", f"model={model_of(exports, model)}"], takes=True, gives=True)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(lambda: [to_frame(buffer, "test") for buffer in process.read()])
        for frame in frames:
            process.write(to_buffer(frame, Fraction(32)))
        process.finish()
    assert_same(reading.result(), list(map(Enhancer(model).stream(), frames)))
    assert [one.tags for one in reading.result()] == [one.tags for one in frames]


def test_the_element_honours_a_decoders_strides_and_yv12(plugin, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", (322, 182))
    frames = [Frame(plane_arrays(one), "i420", matrix="bt601", timestamp=one.time) for one in read_clip(clip)[0]]
    for between in ("identity", "videoconvert ! video/x-raw,format=YV12"):
        pipeline = f"filesrc location={clip} ! qtdemux ! avdec_h264 ! {between} ! edgeenhance ! videoconvert"
        process = Process("test", [*pipeline.split(), "!", "video/x-raw,format=I420"], gives=True)
        assert_same([to_frame(buffer, "test") for buffer in process.read()], list(map(Enhancer().stream(), frames)))


def test_the_elements_strength_and_bypass_change_while_it_plays(plugin, folder):
    full, bypassed, part, none = map(
        int, run(build("tests/element_check.c", folder, packages=["gstreamer-1.0"])).split()
    )
    assert full > part > none == bypassed == 12


def test_the_gst_launch_example(plugin, tmp_path):
    run(ROOT / "examples/gstreamer.sh", write_clip(tmp_path / "a.mp4"), tmp_path / "b.mp4")
    assert [plane_arrays(one)[0].mean() > 60 for one in read_clip(tmp_path / "b.mp4")[0]] == [True] * 12
