import itertools
import threading
from fractions import Fraction

import numpy as np
import pytest

from edge_enhance import Frame
from edge_enhance.media.source import Source
from edge_enhance.stream.live_pipeline import LivePipeline
from edge_enhance.stream.pipeline import Output, Pipeline


class Numbered(Source):
    name, rate = "numbers", Fraction(30)

    def __init__(self, numbers, live=False):
        super().__init__()
        self.numbers, self.live = numbers, live

    def frames(self):
        return (Frame.empty(2, 2, "rgb", timestamp=number) for number in self.numbers)


class Collector:
    def __init__(self, kind="file", on_write=None):
        self.kind, self.on_write, self.seen = kind, on_write, []

    def write(self, shot):
        frame = shot.frame
        if shot.before is None:
            return
        if self.on_write:
            self.on_write(frame)
        self.seen.append(frame.timestamp)


class Treatment:
    estimates = raw_frames = 0

    def __init__(self, enhance, prepare):
        self.enhance, self.prepare = enhance, prepare

    def __call__(self, frame):
        return self.enhance(frame)


def run(source, sinks, enhance=lambda frame: frame, limit=None, prepare=lambda _: None):
    outputs = [Output("test", sink.kind, sink.write) for sink in sinks]
    pipeline = (LivePipeline if source.live else Pipeline)(source, Treatment(enhance, prepare), outputs)
    pipeline.run(limit, lambda: None)
    return pipeline.summary


def test_a_file_loses_no_frame():
    sinks = [Collector(), Collector()]
    assert run(Numbered(range(2000)), sinks).dropped == 0
    assert sinks[0].seen == sinks[1].seen == list(range(2000))


def test_the_three_stages_work_at_once():
    together = threading.Barrier(3, timeout=20)
    met = []

    def meet(number, wanted):
        if number == wanted:
            met.append(together.wait())
        return number

    sink = Collector(on_write=lambda frame: meet(frame.timestamp, 0))
    run(Numbered(meet(number, 2) for number in range(3)), [sink], lambda frame: (meet(frame.timestamp, 1), frame)[1])
    assert sorted(met) == [0, 1, 2]


def test_the_newest_live_frame_wins_and_the_warm_up_frame_is_never_shown():
    taken, overtaken = threading.Semaphore(0), threading.Event()

    def numbers():
        for number in range(2):
            yield number
            assert taken.acquire(timeout=20)
        yield from range(2, 50)
        overtaken.set()

    def slow(frame):
        taken.release()
        assert overtaken.wait(20)
        return frame

    sink = Collector()
    assert run(Numbered(numbers(), live=True), [sink], slow, prepare=lambda _: taken.release()).dropped == 47
    assert sink.seen == [1, 49]


def test_a_stuck_viewer_does_not_hold_up_a_recording():
    done = threading.Event()
    viewer = Collector("viewer", on_write=lambda _: done.wait(20))
    recording = Collector(on_write=lambda frame: frame.timestamp == 0.099 and done.set())
    run(Numbered(np.arange(100) / 1000), [viewer, recording])
    assert recording.seen == list(np.arange(100) / 1000)
    assert len(viewer.seen) <= 2


@pytest.mark.parametrize("stage", ["source", "enhancer", "sink"])
def test_a_failure_in_any_stage_ends_all_of_them(stage):
    def check(where, value, number):
        if where == stage and number == 20:
            raise RuntimeError(where)
        return value

    source = Numbered(check("source", number, number) for number in itertools.count())
    sink = Collector(on_write=lambda frame: check("sink", frame, frame.timestamp))
    with pytest.raises(RuntimeError, match=stage):
        run(source, [sink], lambda frame: check("enhancer", frame, frame.timestamp))
    assert sink.seen == list(range(len(sink.seen)))
    assert len(sink.seen) <= 20
