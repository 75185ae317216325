"""The GPU path where there is no GPU: in Numba's simulator, on stand-ins for TensorRT and the driver, and compiled."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numba
import pytest
from onnx_models import write_overflowing
from PIL import Image
from scenes import night

TESTS = Path(__file__).parent
STAND_INS = TESTS / "stand_ins"
VERSIONS = ["8.5.2.2", "10.3.0", "11.4.0"]


def simulated(tensorrt=None, **settings):
    folders = [STAND_INS / "simulated", *[STAND_INS / "tensorrt_versions"] * bool(tensorrt)]
    named = {f"STAND_IN_{name.upper()}": str(value) for name, value in {"tensorrt": tensorrt, **settings}.items()}
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), "EDGE_ENHANCE_TEST_GPU": "1", **named}


def output_of(*command, environment):
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def gpu_tests(name, environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", TESTS / "gpu" / name]
    return output_of(*command, environment=environment)


def test_the_cuda_kernels_match_the_cpu_in_the_simulator():
    assert "26 passed, 1 skipped" in gpu_tests("test_cuda.py", simulated())


def test_the_example_that_keeps_frames_on_the_device():
    said = output_of(sys.executable, TESTS.parent / "examples/device_frames.py", "8", "6", environment=simulated())
    assert int(said.split("mean level")[1].split()[0]) > 20


@pytest.mark.parametrize("version", VERSIONS)
def test_engines_build_and_run_on_each_tensorrt(version):
    if (sys.version_info < (3, 9)) != version.startswith("8"):
        pytest.skip("8.5 goes with Python 3.8, as on a Xavier")
    assert "4 passed" in gpu_tests("test_engines.py", simulated(version, integrated="1" * version.startswith("8")))


@pytest.mark.parametrize("version", ["8.5", "10", "11"])
def test_the_stand_in_offers_only_names_that_tensorrt_has(version):
    if not os.environ.get("EDGE_ENHANCE_BINDINGS"):
        pytest.skip("set EDGE_ENHANCE_BINDINGS to a folder filled by .ci/tensorrt-bindings")
    folder = Path(os.environ["EDGE_ENHANCE_BINDINGS"], version)
    python, module = (folder / "python").read_text().strip(), next(folder.glob("*/tensorrt.so")).parent.name
    environment = {**os.environ, "PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(folder)}
    (line,) = output_of(python, STAND_INS / "compare_names.py", module, environment=environment).splitlines()
    assert line.startswith(version) and int(line.split()[-1]) > 70


@pytest.mark.parametrize("capability", [72, 87, 90])
def test_every_kernel_compiles_launches_and_assembles_without_float64(tmp_path, capability):
    toolkit = Path(sysconfig.get_path("purelib"), "nvidia", "cuda_nvcc" if capability == 72 else "cu13")
    if not ((toolkit / "bin/ptxas").exists() and shutil.which("gcc")):
        pytest.skip("needs gcc, and CUDA's compiler from the dev extra or from nvidia-cuda-nvcc-cu11")
    if numba.__version__.startswith("0.58") != (capability == 72):
        pytest.skip("sm_72 goes with Numba 0.58, as on a Xavier")
    driver = tmp_path / "libcuda.so.1"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", driver, STAND_INS / "driver.c"], check=True
    )
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_CAPABILITY": str(capability)}
    if capability == 72:
        (tmp_path / "nvvm/lib64").mkdir(parents=True)
        (tmp_path / "nvvm/lib64/libnvvm.so.4").symlink_to(toolkit / "nvvm/lib64/libnvvm.so")
        (tmp_path / "nvvm/libdevice").symlink_to(toolkit / "nvvm/libdevice")
        environment.update(CUDA_HOME=str(tmp_path), NUMBA_CUDA_DRIVER=str(driver))
    said = output_of(sys.executable, STAND_INS / "launch_kernels.py", tmp_path, environment=environment)
    assert "Running on the CPU, because the CUDA kernels on Stand-in differ" in said
    codes = list(tmp_path.glob("*.ptx"))
    assert {path.stem.split("-")[0] for path in codes} == {"apply", "sample", "copy", "estimate", "shrink"}
    for path in codes:
        assert ".f64" not in path.read_text()
        assemble = [toolkit / "bin/ptxas", "-v", f"-arch=sm_{capability}", path, "-o", tmp_path / "cubin"]
        assert " 0 bytes stack frame" in output_of(*assemble, environment=environment)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    Image.fromarray(night(16, 12)).save(folder / "a.png")
    profile = TESTS.parent / "engines/orin.toml"
    command = [sys.executable, "-m", "edge_enhance", "build", "u3lie", "--profile", profile, "-o", folder / "m.plan"]
    output_of(*command, environment=simulated("10.3.0"))
    return folder


def damaged(change, described=True):
    def damage(plan):
        plan.write_bytes(change(plan.read_bytes()))
        if not described:
            plan.with_name("m.plan.json").unlink()

    return damage


def redescribed(plan):
    plan.write_bytes(b"other")
    description = json.loads(plan.with_name("m.plan.json").read_text())
    description.update(bytes=5, sha256=hashlib.sha256(b"other").hexdigest())
    plan.with_name("m.plan.json").write_text(json.dumps(description))


SAME = simulated("10.3.0")


@pytest.mark.parametrize(
    ("damage", "environment", "message"),
    [
        (Path.unlink, None, "no such file"),
        (damaged(lambda plan: b""), None, "the file is empty"),
        (damaged(lambda plan: plan[:999]), None, "is cut short, at 999 of"),
        (damaged(lambda plan: plan[::-1]), None, "is damaged"),
        (lambda plan: plan.with_name("m.plan.json").write_text("[1"), None, "m.plan.json, is damaged"),
        (bool, None, "NVIDIA driver"),
        (bool, simulated(), "TensorRT is not installed"),
        (
            bool,
            simulated("11.4.0", capability=90),
            "for TensorRT 10.3.0, not 11.4.0 and compute capability 8.7, not 9.0",
        ),
        (redescribed, SAME, "Magic tag does not match"),
        (damaged(bytes, described=False), SAME, "m.plan.json, is missing"),
        (damaged(bytes, described=False), simulated("8.5.2.2"), "Serialized Engine Version: 10.3.0"),
        (damaged(lambda plan: plan[:999], described=False), SAME, "TensorRT crashes on it"),
    ],
)
def test_a_bad_plan_gets_one_line_with_the_command_to_rebuild(cli, tmp_path, built, damage, environment, message):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / "m.plan")
    (line,) = cli("run", "a.png", "--engine", "m.plan", status=1, env=environment)
    assert line.startswith("error: m.plan: ") and message in line
    assert "edge-enhance build " in line and line.endswith(" -o m.plan --overwrite")


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        ("u3lie", None, "m.plan: an engine is built on the GPU that will run it, but"),
        ("u3lie", simulated("10.3.0", fault="wrong"), "differs from the FP32 reference"),
        ("u3lie", simulated("10.3.0", fault="build"), "cannot build it (out of memory)"),
        ("u3lie", simulated("8.5.2.2", fault="parse"), "cannot read it (No importer registered for op)"),
        ("loud.onnx", SAME, "use --precision fp32"),
        (f"u3lie --profile {TESTS.parent}/engines/xavier.toml", SAME, "for compute capability 7.2"),
    ],
)
def test_a_failed_build_says_why_and_keeps_nothing(cli, tmp_path, arguments, environment, message):
    write_overflowing(tmp_path / "loud.onnx")
    assert message in cli("build", *arguments.split(), "-o", "m.plan", status=1, env=environment)[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["loud.onnx"]


def test_run_builds_once_for_each_tensorrt_and_never_falls_back_unannounced(cli, tmp_path, built):
    from edge_enhance.files import cache_root

    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/kernels").symlink_to(cache_root() / "kernels")

    def run(*arguments, version="10.3.0", **settings):
        environment = {**simulated(version, **settings), "EDGE_ENHANCE_CACHE": str(tmp_path / "cache")}
        return " ".join(cli("run", *(arguments or (built / "a.png", "-o", "b.png", "--overwrite")), env=environment))

    live = run("--demo", "--size", "16x12", "--frames", 2, build_seconds=100)
    assert "Until then" in live and "2 frames on the GPU, with own CUDA kernels" in live
    first, second = run(), run()
    assert "Building" in first and "Building" not in second
    assert "with TensorRT 10.3.0," in first and "with TensorRT 10.3.0," in second
    assert next((tmp_path / "cache/timings").iterdir()).read_bytes() == b"timed "
    failed = run(version="11.4.0", fault="build")
    assert "Going on with own CUDA kernels, without TensorRT" in failed and "out of memory" in failed


def doctor(*arguments, environment=None):
    return output_of(sys.executable, "-m", "edge_enhance", "doctor", *arguments, environment=environment)


def test_doctor_says_which_path_would_run_and_its_self_test_passes():
    report = doctor("--self-test", "--size", "320x180")
    assert "uses the CPU" in report and "Remedy: " in report and "libx264" in report
    assert ("nvenc" in report) == Path("/dev/nvidiactl").exists()
    assert report.count(" ms\n") == 7 and "Every path passed" in report
    assert "own CUDA kernels for u3lie" in doctor(environment=simulated())
    assert "TensorRT engines" in doctor(environment=SAME)


def test_doctor_reads_a_jetson(tmp_path, monkeypatch):
    from edge_enhance.deploy import board
    from edge_enhance.deploy.doctor import examine

    files = {
        "etc/nv_tegra_release": "# R35 (release), REVISION: 4.1, GCID: 33958178, BOARD: t186ref",
        "proc/device-tree/model": "Jetson-AGX\0",
        "dev/video0": "",
        "sys/class/video4linux/video0/name": "vi-output, imx219\n",
        "bin/nvpmodel": "#!/bin/sh\necho 'NV Power Mode: MODE_15W'; echo 2",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setattr(board, "_ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    found = {finding.topic: finding for finding in examine()}
    assert found["Board"].found == "Jetson-AGX, L4T 35.4.1"
    assert found["Power mode"].found == "MODE_15W" and "nvpmodel" in found["Power mode"].remedy
    assert found["Camera"].found.endswith("video0: vi-output, imx219")
