"""The parts of the live path that need no peer."""

import socket
import struct
from contextlib import closing
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import random_frame

from edge_enhance import InputError
from edge_enhance.formats import FORMATS
from edge_enhance.media.addresses import hide_passwords, parse_address
from edge_enhance.media.live import rtp
from edge_enhance.media.live.camera import choose_mode
from edge_enhance.media.live.feed import Wanted
from edge_enhance.media.live.rtsp import Backlog
from edge_enhance.media.live.udp import UdpFeed
from edge_enhance.media.live.v4l2 import Mode
from edge_enhance.media.packets import Packet
from edge_enhance.stream.marks import card, marked

START = b"\0\0\0\1"


def datagrams(frames, sequence, ticks, sender=7):
    """H.264 frames, each a list of units, in packets of at most 20 bytes."""
    for index, units in enumerate(frames):
        payloads = []
        for unit in units:
            pieces = [unit[at : at + 18] for at in range(1, len(unit), 18)]
            flags = [128 * (at == 0) | 64 * (at == len(pieces) - 1) | unit[0] & 31 for at in range(len(pieces))]
            payloads += [unit] if len(unit) < 20 else [bytes([0x7C, f]) + one for f, one in zip(flags, pieces)]
        numbers = [(96 + 128 * (at == len(payloads) - 1), (sequence + at) % 2**16) for at in range(len(payloads))]
        sequence, time = sequence + len(payloads), (ticks + 3000 * index) % 2**32
        yield [struct.pack(">BBHII", 128, *first, time, sender) + one for first, one in zip(numbers, payloads)]


def assembled(assembler, packets, arrived=0.0):
    return [frame for data in packets for frame in assembler.add(rtp.parse(data), arrived)]


@given(st.lists(st.binary(min_size=1, max_size=90), min_size=2, max_size=9), st.integers(-30, 0), st.randoms())
def test_rtp_frames_come_whole_with_their_last_packet_in_any_order(bodies, near_the_wrap, random):
    frames = [[b"\x67sps", b"\x65" + bodies[0]], *([b"\x61" + body, b"\x61" + body[::-1]] for body in bodies[1:])]
    assembler = rtp.Assembler()
    for index, packets in enumerate(datagrams(frames, near_the_wrap, 1000 * near_the_wrap)):
        packets += random.sample(packets, 1)
        (found,) = assembled(assembler, random.sample(packets, len(packets)) if index else packets)
        assert found[:4] == ("h264", START + START.join(frames[index]), pytest.approx(index / 30), index == 0)


def test_rtp_loss_costs_one_unit_and_a_second_sender_waits_its_turn():
    frames, assembler = [[b"\x67a"], [b"\x61" + bytes(60), b"\x61b"], [b"\x61c"]], rtp.Assembler()
    first, second, third = datagrams(frames, 5, 0)
    (other,) = datagrams([[b"\x67z"]], 900, 900, sender=8)
    found = assembled(assembler, [*first, *other, second[0], *second[2:], *third])
    assert [frame.data[5:] for frame in found] == [b"a", b"b", b"c"]
    assert [frame.data[5:] for frame in assembled(assembler, other, arrived=1)] == [b"z"]


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from([0x78, 0x7C, 0x62, 0x60, 0x40]), st.binary(max_size=9))))
def test_damaged_rtp_never_raises_or_grows(pieces):
    assembler = rtp.Assembler()
    for number, first, rest in pieces:
        data = struct.pack(">BBHII", 128 + 7 * number, 96, number, number // 3, 1) + bytes([first, 1]) + rest
        for frame in assembler.add(rtp.parse(data), 0) if rtp.parse(data) else ():
            assert len(frame.data) < 40 * len(pieces)


@pytest.mark.parametrize(
    ("pace", "stall", "expected"), [(1.0, 0, False), (1.005, 0, False), (1, 1.5, False), (1.2, 0, True)]
)
def test_a_link_that_falls_ever_further_behind_is_noticed(pace, stall, expected):
    backlog, sent = Backlog(), np.arange(0, 600, 0.1)
    arrivals = np.where((sent > 10) & (sent < 10 + stall), 10 + stall, sent * pace)
    assert any(backlog.is_too_long(Packet("h264", b"", a, False, 50 + b)) for a, b in zip(sent, arrivals)) == expected


WEBCAM = [
    Mode(code, width, width * 9 // 16, Fraction(rate))
    for code, width, rate in [
        *(("YUYV", 640, 30), ("YUYV", 1920, 5), ("YUYV", 3840, 1), ("H264", 1920, 30), ("GREY", 3840, 30)),
        *(("MJPG", 640, 30), ("MJPG", 1920, 60), ("MJPG", 1920, 30), ("MJPG", 3840, 30), ("MJPG", 7680, 30)),
    ]
]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (Wanted(), ("MJPG", 3840, 2160, 30)),
        (Wanted((640, 400)), ("YUYV", 640, 360, 30)),
        (Wanted((1920, 1080)), ("MJPG", 1920, 1080, 30)),
        (Wanted(rate=Fraction(60)), ("MJPG", 1920, 1080, 60)),
    ],
)
def test_a_cameras_mode(wanted, expected):
    assert choose_mode(WEBCAM, wanted, "camera") == expected


def test_a_bayer_camera_is_sent_to_the_csi_source():
    with pytest.raises(InputError, match="raw Bayer data; on a Jetson run csi://0"):
        choose_mode([Mode("RG10", 1920, 1080, Fraction(30))], Wanted(), "camera")


@pytest.mark.parametrize(
    "text",
    [
        *(f"rtsp://me:{password}@host/a" for password in ("SECRET", "a@SECRET", "a/SECRET#", "a SECRET", "SECRET:")),
        "rtsp://host/user=me&password=SECRET&channel=1",
        "gst:rtspsrc location=rtsp://host user-pw='a SECRET'",
    ],
)
def test_no_form_of_password_is_shown(text):
    assert "SECRET" not in hide_passwords(text)
    assert "host" in hide_passwords(text)


def test_a_usage_error_does_not_quote_a_password(cli):
    said = "".join(cli("run", "a", "rtsp://me:SECRET@localhost/a", status=2))
    assert "***" in said and "SECRET" not in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("srt://localhost:1", "not supported here; use rtsp://"),
        ("rtp://5600", "has no port; write it like"),
        ("rtp://localhost:99999", "its host or port cannot be read"),
        ("rtp://localhost:1?localaddr=x", "not an address of that kind"),
        ("rtsp://me:a/SECRET@localhost/a", "%2F"),
        ("rtsp:///a", "not an address of that kind"),
    ],
)
def test_a_wrong_url_names_its_remedy(text, message):
    with pytest.raises(InputError, match=message) as error:
        parse_address(text, ("rtsp", "rtp"))
    assert "SECRET" not in str(error.value)


def test_a_port_in_use_and_a_loop_each_get_one_line(cli):
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        url = f"rtp://:{holder.getsockname()[1]}"
        with pytest.raises(InputError, match="the port is in use; stop the program"), closing(
            UdpFeed(parse_address(url, ("rtp",)), Wanted())
        ):
            pass
    assert cli("run", url, "-o", url, status=1) == [f"error: {url}: is the input's own port; give the output another"]


@pytest.mark.parametrize("name", FORMATS)
def test_marks_show_in_every_format_and_size_and_leave_the_frame_alone(name):
    for size in ((2, 1), (322, 181)):
        frame = random_frame(name, *size)
        before = [plane.copy() for plane in frame.planes]
        raw, lost = marked(frame, "RAW").planes[0], card(frame, "NO SIGNAL").planes[0]
        assert all((plane == copy).all() for plane, copy in zip(frame.planes, before))
        assert (raw[:12] != before[0][:12]).any() and (raw[12:] == before[0][12:]).all()
    assert len(np.unique(lost[:60], axis=1)[0]) == 1 < len(np.unique(lost[90], axis=0))
