"""Bags, and the node under a real rclpy in the environment that EDGE_ENHANCE_ROS_PYTHON names."""

import io
import os
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scenes import night

from edge_enhance import Enhancer, Frame, InputError, TopicEnhancer
from edge_enhance.enhancer import Stream

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"


def padded(pixels):
    rows = pixels.reshape(len(pixels), -1).view(np.uint8)
    return np.pad(rows, ((0, 0), (0, 6)), constant_values=7)


def message(pixels, encoding, width, height, is_bigendian=0):
    header, rows = SimpleNamespace(stamp=SimpleNamespace(sec=1, nanosec=0)), padded(pixels)
    layout = {"width": width, "height": height, "step": rows.shape[1], "is_bigendian": is_bigendian}
    return SimpleNamespace(header=header, encoding=encoding, data=rows.ravel(), **layout)


def test_big_endian_and_nv12_images_keep_their_layout(enhancer):
    deep = night(40, 30).astype(np.uint16) * 257
    found = TopicEnhancer(enhancer)(message(deep.byteswap(), "rgb16", 40, 30, 1))
    assert (found.data == padded(enhancer(deep).byteswap()).ravel()).all()
    nv12 = np.vstack([night(40, 30)[..., 1] + 16, np.full((15, 40), 126, np.uint8)])
    expected = np.vstack([plane.reshape(-1, 40) for plane in enhancer(Frame.from_buffer(nv12, 40, 30, "nv12")).planes])
    assert (TopicEnhancer(enhancer)(message(nv12, "nv12", 40, 30)).data == padded(expected).ravel()).all()
    with pytest.raises(InputError, match="does not hold"):
        TopicEnhancer(enhancer)(message(nv12, "nv12", 40, 32))


def test_a_live_topic_goes_through_raw_and_marked_while_kernels_compile(enhancer, monkeypatch):
    picture, compiled, prepare = night(200, 120), threading.Event(), Stream.prepare
    enhance = TopicEnhancer(enhancer, live=True)
    monkeypatch.setattr(Stream, "prepare", lambda *arguments: compiled.wait() and prepare(*arguments))

    def pixels():
        return enhance(message(picture, "rgb8", 200, 120)).data.reshape(120, -1)[:, :600].reshape(picture.shape)

    for found in (pixels(), pixels()):
        assert (found[12:] == picture[12:]).all() and (found[:12] != picture[:12]).any()
    compiled.set()
    enhance._preparing["rgb24"].join()
    assert (pixels() == enhancer(picture)).all()


@pytest.mark.parametrize("strength", [2, -0.1, float("nan"), True, "full", None])
def test_a_wrong_strength_is_refused_and_changes_nothing(enhancer, strength):
    controls = TopicEnhancer(enhancer).controls
    with pytest.raises(InputError, match="from 0 to 1"):
        controls.strength = strength
    assert controls.strength == "auto"


def write_bag(path, storage):
    rosbag2, typesys = pytest.importorskip("rosbags.rosbag2"), pytest.importorskip("rosbags.typesys")
    store, jpeg = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE), io.BytesIO()
    Image.fromarray(night(65, 37)).save(jpeg, "JPEG", quality=95)
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        kinds = {"/cam": IMAGE, "/depth": IMAGE, "/heat": IMAGE, "/cam/compressed": COMPRESSED}
        topics = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()}
        own = writer.add_connection("/own", "boat/msg/Own", msgdef="uint8 value\n", rihs01="RIHS01_" + "1" * 64)
        for index in range(4):
            header = store.types["std_msgs/msg/Header"](
                store.types["builtin_interfaces/msg/Time"](9, index * 10**8), "eye"
            )
            rows, flat = padded(night(65, 37)), np.full(2 * 65 * 37, 3, np.uint8)
            messages = {
                "/cam": store.types[IMAGE](header, 37, 65, "rgb8", 0, rows.shape[1], rows.ravel()),
                "/depth": store.types[IMAGE](header, 37, 65, "16UC1", 0, 130, flat),
                "/heat": store.types[IMAGE](header, 37, 65, "mono16", 0, 130, flat),
                "/cam/compressed": store.types[COMPRESSED](header, "jpeg", np.frombuffer(jpeg.getvalue(), np.uint8)),
            }
            for topic, one in messages.items():
                writer.write(topics[topic], 1000 + index, store.serialize_cdr(one, kinds[topic]))
            writer.write(own, 1000 + index, b"\0\1\0\0" + bytes([index]))
    return store


def read_bag(path):
    from rosbags.rosbag2 import Reader

    with Reader(path) as reader:
        return sorted((one.topic, time, one.msgtype, one.digest, bytes(data)) for one, time, data in reader.messages())


@pytest.mark.parametrize(
    ("storage", "source", "target"), [("SQLITE3", "in", "in.enhanced"), ("MCAP", "in/in.mcap", "b.mcap")]
)
def test_a_bag_has_its_pictures_enhanced_and_all_else_copied(cli, tmp_path, storage, source, target):
    store = write_bag(tmp_path / "in", storage)
    arguments = ("run", source, *["-o", target] * (storage == "MCAP"))
    lines = cli(*arguments)
    assert any(line.startswith("note: /heat is copied as it is") for line in lines)
    before, after = read_bag(tmp_path / source), read_bag(tmp_path / target)
    assert [one[:4] for one in after] == [one[:4] for one in before]
    assert after[8:] == before[8:]
    step = Enhancer().stream()
    for index in range(4):
        raw, compressed = (store.deserialize_cdr(one[4], one[2]) for one in after[index:8:4])
        assert (raw.data == padded(step(night(65, 37), timestamp=index / 10)).ravel()).all()
        assert np.mean(Image.open(io.BytesIO(compressed.data))) == pytest.approx(step(night(65, 37)).mean(), abs=5)
        assert (raw.header.frame_id, compressed.header.stamp.nanosec) == ("eye", index * 10**8)
    assert "already exists" in cli(*arguments, status=1)[0]
    cli(*arguments, "--overwrite", "--topic", "/heat")
    assert {one[0] for one, other in zip(before, read_bag(tmp_path / target)) if one != other} == {"/heat"}
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(["in", target])


def test_a_bag_that_is_cut_off_or_a_wrong_output_leaves_all_as_it_was(cli, tmp_path):
    write_bag(tmp_path / "in", "MCAP")
    (tmp_path / "cut.mcap").write_bytes((tmp_path / "in/in.mcap").read_bytes()[:-99])
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    before = sorted(tmp_path.rglob("*"))
    cases = {
        "cut.mcap": "cannot be read",
        "in -o mine --overwrite": "more than a bag",
        "in --topic /no": "one of /cam,",
    }
    for arguments, expected in cases.items():
        (line,) = cli("run", *arguments.split(), status=1)
        assert expected in line
    assert sorted(tmp_path.rglob("*")) == before


def test_the_node(only_loopback):
    python = os.environ.get("EDGE_ENHANCE_ROS_PYTHON")
    if not python:
        pytest.skip("needs EDGE_ENHANCE_ROS_PYTHON, as .ci/run sets it up")
    environment = {**os.environ, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    command = [*only_loopback, python, Path(__file__).with_name("ros_check.py")]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
