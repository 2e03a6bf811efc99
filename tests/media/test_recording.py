"""What a live run leaves behind when it is killed, fills the disk or is started again."""

import csv
import os
import resource
import shutil
import signal
import threading
from contextlib import contextmanager
from itertools import cycle, islice

import av
import numpy as np
import pytest

from tests.media.clips import Replay, frames_of, walking
from tests.support import PORTRAIT
from trtface import TrtfaceError
from trtface.media.inputs.video import VideoFile
from trtface.media.job import Job

SUFFIXES = [".mp4", ".mov", ".mkv", ".webm", ".avi"]


def camera(count):
    return Replay(islice(cycle(walking(12, (192, 192))), count))


def record(detector, source, output, on_frame=lambda *_: None, **settings):
    return Job([source], output, **settings).run(detector, on_frame)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def playable_frames(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


@contextmanager
def disk_that_fills(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_files_of_a_running_recording_already_play(detector, tmp_path, suffix):
    """What is on the disk at any moment is what SIGKILL would leave."""

    def snapshot(frame, _):
        if frame.index == 39:
            shutil.copytree(tmp_path / "running", tmp_path / "killed")

    record(detector, camera(40), tmp_path / f"running/a{suffix}", snapshot, csv=tmp_path / "running/a.csv")
    assert sorted(path.name for path in (tmp_path / "killed").iterdir()) == sorted([f"a{suffix}", "a.csv"])
    assert len(frames_of(tmp_path / f"killed/a{suffix}")) >= 40 - 15
    assert [int(row["frame"]) for row in rows(tmp_path / "killed/a.csv")] == list(range(40))
    assert len(frames_of(tmp_path / f"running/a{suffix}")) == 40


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_full_disk_keeps_the_recording(detector, tmp_path, suffix):
    with disk_that_fills(60_000):
        summary = record(detector, camera(1000), tmp_path / f"a{suffix}")
    assert ["is kept" in str(error) for error in summary.errors] == [True]
    assert playable_frames(tmp_path / f"a{suffix}") >= max(summary.frames - 15, 10)


def test_a_full_disk_keeps_whole_rows_of_a_live_run_and_no_part_of_a_files(detector, clip, tmp_path):
    with disk_that_fills(700):
        summary = record(detector, camera(100), None, csv=tmp_path / "a.csv")
        with pytest.raises(TrtfaceError, match="would lack rows"):
            record(detector, clip, None, csv=tmp_path / "b.csv")
    assert len(rows(tmp_path / "a.csv")) == summary.frames - 1 > 0
    assert (tmp_path / "a.csv").read_bytes().endswith(b"\n")
    assert os.listdir(tmp_path) == ["a.csv"]


def test_a_restart_replaces_nothing(detector, tmp_path):
    outputs = {"csv": tmp_path / "a.csv", "crops": tmp_path / "crops"}
    record(detector, camera(3), tmp_path / "a.mp4", **outputs)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert record(detector, camera(2), tmp_path / "a.mp4", **outputs).written == [tmp_path / "a_0002.mp4"]
    assert all(path.read_bytes().startswith(content) for path, content in before.items())
    assert [row["frame"] for row in rows(tmp_path / "a.csv")] == list("01201")
    assert (
        sorted(name.split("-")[0] for name in os.listdir(tmp_path / "crops")) == ["stream0"] * 3 + ["stream0_0002"] * 2
    )


def test_a_table_with_other_columns_is_left_alone(detector, tmp_path):
    (tmp_path / "a.csv").write_text("name,age\n")
    assert len(rows(record(detector, camera(2), None, csv=tmp_path / "a.csv").table)) == 2
    assert (tmp_path / "a.csv").read_text() == "name,age\n"


def test_splitting_loses_no_frame_and_holds_no_more_files_or_threads(detector, tmp_path):
    held = {}

    def count(frame, _):
        held[frame.index] = len(os.listdir("/proc/self/fd")), threading.active_count()

    written = record(detector, camera(50), tmp_path / "a.mp4", count, split=1).written
    assert written == sorted(tmp_path.iterdir())
    for path in written:
        assert [frame.time for frame in VideoFile(path).frames()] == pytest.approx(np.arange(10) / 10)
    assert held[49][0] <= held[19][0] + 1  # the encoder's thread may be syncing
    assert held[49][1] <= held[19][1]
    with pytest.raises(TrtfaceError, match="live source"):
        Job([PORTRAIT], tmp_path / "a.jpg", split=1)


def test_a_camera_that_returns_at_another_size_gets_a_new_file(detector, tmp_path):
    written = record(detector, Replay([*walking(2, (160, 120)), *walking(3)]), tmp_path / "a.mp4").written
    assert [[image.shape[1] for image in frames_of(path)] for path in written] == [[160] * 2, [320] * 3]


def test_a_hangup_ends_a_recording_well(cli, tmp_path, monkeypatch):
    def hanging_up():
        yield from walking(3)
        signal.raise_signal(signal.SIGHUP)

    monkeypatch.setattr("trtface.media.inputs.naming._camera", lambda *_: Replay(hanging_up()))
    before = signal.signal(signal.SIGHUP, lambda *_: pytest.fail("the signal was not handled"))
    try:
        assert cli("detect", "0", "-o", tmp_path / "a.mp4").status == 0
    finally:
        signal.signal(signal.SIGHUP, before)
    assert len(frames_of(tmp_path / "a.mp4")) == 3
