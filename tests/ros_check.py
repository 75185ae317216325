"""A camera and a viewer around the installed node. `test_ros.py` runs this where rclpy is."""

import io
import signal
import subprocess
import sys
import time
from array import array
from pathlib import Path

import numpy as np
import PIL.Image
import rclpy
from rclpy.parameter import Parameter
from rclpy.parameter_client import AsyncParameterClient
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from edge_enhance import Enhancer

NODE = Path(sys.executable).with_name("enhance")
DARK = np.random.default_rng(0).integers(5, 30, (37, 65, 3), np.uint8)
ROWS = np.pad(DARK.reshape(37, -1), ((0, 0), (0, 5)))
rclpy.init()
tester = rclpy.create_node("tester")


def exchange(message, source, target):
    """Each try is stamped long after the last, so that it is enhanced as a single picture."""
    answers, deadline = [], time.monotonic() + 100
    camera = tester.create_publisher(type(message), source, qos_profile_sensor_data)
    viewer = tester.create_subscription(type(message), target, answers.append, qos_profile_sensor_data)
    message.header.frame_id, message.header.stamp.nanosec, first = "eye", 123, message.header.stamp.sec
    while not any(answer.header.stamp.sec > first for answer in answers):
        assert time.monotonic() < deadline
        message.header.stamp.sec += 10
        camera.publish(message)
        rclpy.spin_once(tester, timeout_sec=0.2)
    tester.destroy_subscription(viewer)
    assert (answers[-1].header.frame_id, answers[-1].header.stamp.nanosec) == ("eye", 123)
    return answers[-1]


def once_started(pixels):
    """While the node compiles, its pictures are raw below their mark."""
    deadline = time.monotonic() + 100
    while ((found := pixels())[12:] == DARK[12:]).all():
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def set_parameter(name, value):
    client = AsyncParameterClient(tester, "edge_enhance")
    assert client.wait_for_services(60)
    future = client.set_parameters([Parameter(name, value=value)])
    rclpy.spin_until_future_complete(tester, future, timeout_sec=60)
    return future.result().results[0].successful


def check_raw():
    def pixels():
        answer = exchange(image, "/cam", "/image_enhanced")
        return np.frombuffer(answer.data, np.uint8).reshape(37, answer.step)[:, :195].reshape(DARK.shape)

    image = Image(height=37, width=65, encoding="rgb8", step=200, data=array("B", ROWS.tobytes()))
    assert (once_started(pixels) == Enhancer()(DARK)).all()
    assert set_parameter("strength", 0.3) and not set_parameter("strength", 2.0)
    assert (pixels() == Enhancer(strength=0.3)(DARK)).all()
    assert set_parameter("bypass", True)
    assert (pixels()[12:] == DARK[12:]).all()
    image.encoding = "bayer_rggb8"
    assert (pixels() == DARK).all()


def check_compressed():
    def pixels():
        answer = exchange(image, "/cam/compressed", "/image_enhanced/compressed")
        return np.asarray(PIL.Image.open(io.BytesIO(answer.data)))

    file = io.BytesIO()
    PIL.Image.fromarray(DARK).save(file, "PNG")
    image = CompressedImage(format="png", data=array("B", file.getvalue()))
    assert (once_started(pixels) == Enhancer("recad-lite", strength=1)(DARK)).all()


for check, settings in ((check_raw, []), (check_compressed, ["compressed:=true", "model:=recad-lite", "strength:=1"])):
    options = [word for setting in settings for word in ("-p", setting)]
    with subprocess.Popen([NODE, "--ros-args", "-r", "image:=/cam", *options]) as node:
        try:
            check()
        finally:
            node.send_signal(signal.SIGINT)
    assert node.returncode == 0

refusal = subprocess.run([NODE, "--ros-args", "-p", "engine:=missing.plan"], capture_output=True, text=True)
assert refusal.returncode == 1 and refusal.stderr.startswith("error: missing.plan"), refusal.stderr
