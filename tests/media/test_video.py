"""Clips as phones save them, read and written."""

import json

import av
import cv2
import numpy as np
import pytest

import trtface
from tests.media.clips import beep_time, frames_of, walking, walking_face, write_clip
from tests.support import PORTRAIT, assert_finds
from trtface import TrtfaceError

UNEVEN = [0, 33, 67, 200, 233, 250, 600, 633, 700, 1000, 1033, 1100]
CLIPS = {
    "plain.mp4": {},
    "uneven.mp4": {"times": UNEVEN, "sound": "aac"},
    "late.mkv": {"times": [500 + time for time in UNEVEN]},
    "ten-bit.MOV": {"pix_fmt": "yuv420p10le", "sound": "pcm_s16le"},
    "ä b:c.webm": {"codec": "libvpx-vp9", "sound": "libopus"},
    "old.avi": {"codec": "mpeg4"},
    "broadcast.ts": {"sound": "aac"},
}


def read(detector, path):
    pairs = list(detector.stream(path))
    return [frame for frame, _ in pairs], [faces for _, faces in pairs]


@pytest.mark.parametrize("name", CLIPS)
@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_every_frame_its_time_and_the_sound_are_kept(detector, model, tmp_path, name, suffix):
    source = write_clip(tmp_path / name, walking(), **CLIPS[name])
    times = np.array(CLIPS[name].get("times", range(0, 480, 40))) / 1000
    frames, found = read(detector, source)
    assert [frame.time for frame in frames] == pytest.approx(times - times[0], abs=0.001)
    for index, faces in enumerate(found):
        assert_finds(faces, walking_face(index))
        assert (frames[index].index, frames[index].source, faces.ids.tolist()) == (index, str(source), [0])

    trtface.process(source, output := tmp_path / f"out{suffix}", model=model, backend="cpu")
    copies, _ = read(detector, output)
    assert [frame.time for frame in copies] == pytest.approx(times - times[0], abs=0.002)
    assert cv2.absdiff(copies[5].image, frames[5].image)[200:].mean() < 5  # the colours, below the face
    assert b"48.8584" not in output.read_bytes()
    if "sound" in CLIPS[name]:
        assert beep_time(output) == pytest.approx(beep_time(source), abs=0.03)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_rotation_tag_is_obeyed_once(detector, model, tmp_path, turns, mirrored):
    upright = walking(3)
    stored = [np.rot90(image[:, ::-1] if mirrored else image, -turns) for image in upright]
    source = write_clip(tmp_path / "a.mp4", stored, rotation=90 * turns, mirrored=mirrored)
    trtface.process(source, tmp_path / "b.mp4", model=model, backend="cpu")
    for path in (source, tmp_path / "b.mp4"):
        assert cv2.absdiff(read(detector, path)[0][0].image, upright[0]).mean() < 8


def test_an_odd_size_is_kept(detector, model, tmp_path):
    source = write_clip(tmp_path / "a.mp4", walking(3, (321, 241)), pix_fmt="yuv444p")
    trtface.process(source, tmp_path / "b.mkv", model=model, backend="cpu")
    assert [frame.image.shape for frame in read(detector, tmp_path / "b.mkv")[0]] == [(241, 321, 3)] * 3


def test_a_raw_stream_and_a_file_with_no_suffix(detector, tmp_path, clip):
    raw = write_clip(tmp_path / "a.h264", walking(5))
    assert np.diff([frame.time for frame in read(detector, raw)[0]]) == pytest.approx([0.04] * 4)
    (tmp_path / "download").write_bytes(clip.read_bytes())
    assert len(read(detector, tmp_path / "download")[0]) == 12


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_clip_that_is_cut_short_fails_and_leaves_no_copy(cli, tmp_path, name):
    noisy = [
        image + np.random.default_rng(index).integers(0, 9, image.shape, np.uint8)
        for index, image in enumerate(walking(30))
    ]
    source = write_clip(tmp_path / name, noisy)
    assert len(frames_of(source)) == 30
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 4 // 5])
    result = cli("detect", source, "-o", tmp_path / "out.mp4")
    assert result.status == 1
    assert name in result.err
    assert list(tmp_path.iterdir()) == [source]


def test_sound_alone_is_no_video(detector, tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("aac", 48_000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.int16), "s16", "mono")
        silence.sample_rate = 48_000
        container.mux([*stream.encode(silence), *stream.encode(None)])
    with pytest.raises(TrtfaceError, match="holds no video"):
        read(detector, tmp_path / "a.mp4")


def test_json_lines_of_a_video_have_a_time_and_ids(cli, clip):
    lines = list(map(json.loads, cli("detect", clip, "--json").out.splitlines()))
    assert [(line["frame"], line["time"], line["faces"][0]["id"]) for line in lines] == [
        (index, pytest.approx(0.04 * index), 0) for index in range(12)
    ]


def test_several_videos_run_together_with_ids_of_their_own(detector, clip, tmp_path):
    short = write_clip(tmp_path / "short.mp4", walking(2))
    results = list(detector.stream([clip, short]))
    assert [(frame.source, frame.index) for frame, _ in results[:5]] == [
        (str(path), index) for index in range(3) for path in (clip, short)
    ][:5]
    assert [faces.ids.tolist() for _, faces in results] == [[0]] * 14


def test_a_programs_own_frames_may_share_one_buffer(detector):
    def reusing():
        buffer = np.empty((240, 320, 3), np.uint8)
        for buffer[:] in walking(6):
            yield buffer

    for source in (reusing(), walking(6)):
        found = [faces for _, faces in detector.stream(source)]
        assert len(found) == 6
        for index, faces in enumerate(found):
            assert_finds(faces, walking_face(index), 0.75)


def test_leaving_a_stream_early_stops_its_threads(detector, clip):
    import threading

    before = threading.active_count()
    for _ in detector.stream(clip):
        break
    assert threading.active_count() == before


@pytest.mark.parametrize("keyword", ["model", "calib", "search_model"])
def test_process_never_writes_over_the_detectors_files(tmp_path, keyword):
    (kept := tmp_path / "mine").write_text("precious")
    with pytest.raises(TrtfaceError, match="also an input"):
        trtface.process(PORTRAIT, csv=kept, **{keyword: kept})
    assert kept.read_text() == "precious"


@pytest.mark.parametrize("keywords", [{"timeout": 0}, {"reconnects": -1}, {"reconnects": "3"}])
def test_process_checks_its_patience(keywords):
    with pytest.raises(TrtfaceError, match=next(iter(keywords))):
        trtface.process(PORTRAIT, **keywords)
