"""What `run` in this folder does inside its virtual machine, where /dev/video0 is the kernel's test camera."""

import math
import re
import subprocess
import time

import av
from stations import Run, wait_for

SMALL = ("--camera", 0, "--size", "320x180", "--fps", 5, "--no-eei", "--device", "cpu")


def control(setting):
    subprocess.run(["v4l2-ctl", "-d", "/dev/video0", "-c", setting], check=True)


def driver(action):
    with open(f"/sys/bus/platform/drivers/vivid/{action}", "w") as file:  # noqa: PTH123
        file.write("vivid.0")


def goes_on(run):
    frames = run.status()["frames"]
    wait_for(lambda: time.sleep(0.5) or run.status()["frames"] > frames + 5)


with Run("--camera", 0, "--strength", 0, "--no-eei", "-o", "preview") as run:
    granted = run.says(r"Reading /dev/video0 \((\d+x\d+) nv12 at (\d+) fps\)")
    print(granted[0])

listing = subprocess.check_output(["v4l2-ctl", "--list-formats-ext"], text=True).split("'NV12'")[1].split("[")[0]
sizes = re.findall(r"Size: Discrete (\S+)((?:\s+Interval.*)+)", listing)
smooth = [size for size, rates in sizes if max(map(float, re.findall(r"([\d.]+) fps", rates))) >= 24]
assert granted[1] == max(smooth, key=lambda size: math.prod(map(int, size.split("x")))), listing

with Run(*SMALL, "-o", "preview", "-o", "/run/flight.mkv") as run:
    print(run.says(r"Reading /dev/video0 \(320x180 nv12 at 5 fps\)")[0])
    goes_on(run)
    with Run(*SMALL) as second:
        assert (second.result(), len(second.lines)) == (1, 1), second.lines
        print(second.says("error: /dev/video0: another program is using it.*")[0])
    control("percentage_of_dropped_buffers=100")
    print(run.says(".*the camera sends nothing.*")[0])
    control("percentage_of_dropped_buffers=0")
    goes_on(run)
    control("disconnect=1")
    print(run.says(".*the camera is gone.*")[0])
    time.sleep(2)
    driver("unbind")
    driver("bind")
    goes_on(run)
    assert run.status()["signal_losses"] >= 2
    assert run.stop() == 0
    print(*run.lines[-3:], sep="\n")

with av.open("/run/flight.mkv") as recording:
    corners = [frame.to_ndarray(format="gray")[-9, 9] > 100 for frame in recording.decode(video=0)]
assert corners[0] and corners[-1] and not all(corners), "colour bars, and the card in between"
print("All camera checks passed")
