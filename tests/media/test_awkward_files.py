"""Animations, and video as recorders, broadcasters and phones really write it."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from PIL import Image, ImageSequence

from tests.media.clips import frames_of, walking, walking_face, write_clip
from trtface import TrtfaceError
from trtface.media.inputs.video import VideoFile
from trtface.media.job import Job


def copy(detector, source, output, **settings):
    assert not Job([source], output, **settings).run(detector, lambda *_: None).errors
    return output


def beeps(path):
    """When each begins, in seconds after the first picture."""
    with av.open(str(path)) as container:
        start = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        loud = [sound.time - start for sound in container.decode(audio=0) if abs(sound.to_ndarray()).max() > 0.1]
    return [time for time, before in zip(loud, [-1, *loud], strict=False) if time - before > 0.2]


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png", ".tif"])
def test_every_frame_of_an_animation_is_hidden(detector, tmp_path, suffix):
    first, *others = (Image.fromarray(image[..., ::-1]) for image in walking(3, (200, 200)))
    first.save(source := tmp_path / f"a{suffix}", save_all=True, append_images=others, duration=[50, 200, 80], loop=2)
    with Image.open(copy(detector, source, tmp_path / f"b{suffix}", blur_style="solid")) as hidden:
        assert (hidden.n_frames, hidden.info.get("loop")) == (3, None if suffix == ".tif" else 2)
        for index, picture in enumerate(ImageSequence.Iterator(hidden)):
            assert np.asarray(picture.crop(tuple(walking_face(index)[0])).convert("L")).max() < 20
            assert picture.info.get("duration") == (None if suffix == ".tif" else [50, 200, 80][index])
    assert len(frames_of(copy(detector, source, tmp_path / "b.mp4"))) == 3
    with pytest.raises(TrtfaceError, match="all the frames"):
        Job([source], tmp_path / "b.jpg")


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize("second_begins", [0, 60_000])
def test_joined_recordings_keep_their_sound_in_step(detector, tmp_path, suffix, second_begins):
    part = write_clip(tmp_path / "part.ts", walking(25, (96, 64)), sound="aac")
    with av.open(str(part)) as source, av.open(str(tmp_path / "later.ts"), "w") as later:
        streams = [later.add_stream_from_template(each) for each in source.streams]
        for packet in (each for each in source.demux() if each.size):
            packet.pts, packet.dts = packet.pts + 90 * second_begins, packet.dts + 90 * second_begins
            packet.stream = streams[packet.stream.index]
            later.mux(packet)
    (joined := tmp_path / "a.ts").write_bytes(part.read_bytes() + (tmp_path / "later.ts").read_bytes())
    output = copy(detector, joined, tmp_path / f"b{suffix}")
    times = [frame.time for frame in VideoFile(output).frames()]
    assert (len(times), times[25]) == (50, pytest.approx(1, abs=0.1))
    assert beeps(output) == pytest.approx([0.5, times[25] + 0.5], abs=0.04)


def test_lost_packets_cost_only_their_own_moment(detector, tmp_path):
    data = write_clip(tmp_path / "whole.ts", walking(25, (96, 64)), sound="aac").read_bytes()
    packets = [data[start : start + 188] for start in range(0, len(data), 188)]
    sound = [index for index, packet in enumerate(packets) if packet[1:3] == b"\x01\x00"]  # none begins a payload
    del packets[sound[len(sound) // 2]]
    (tmp_path / "a.ts").write_bytes(b"".join(packets))
    assert len(frames_of(output := copy(detector, tmp_path / "a.ts", tmp_path / "b.mp4"))) == 25
    assert beeps(output) == pytest.approx([0.5], abs=0.04)


def test_a_video_that_grows_is_written_at_its_largest_size(detector, tmp_path):
    large = walking(3)
    small = [cv2.resize(image, (160, 120), interpolation=cv2.INTER_AREA) for image in large]
    parts = [write_clip(tmp_path / "part.h264", frames).read_bytes() for frames in (small, large, small)]
    (tmp_path / "a.h264").write_bytes(b"".join(parts))
    frames = list(VideoFile(copy(detector, tmp_path / "a.h264", tmp_path / "out/b.mp4")).frames())
    assert [frame.time for frame in frames] == pytest.approx(np.arange(9) / 25, abs=0.001)
    assert max(cv2.absdiff(frame.image, large[frame.index % 3])[200:].mean() for frame in frames) < 12
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.mp4"]


def test_a_rotation_inside_the_stream_turns_every_frame(tmp_path):
    plain = write_clip(tmp_path / "plain.h264", [np.rot90(image, -1) for image in walking(4)])
    with av.open(str(plain)) as source:
        tagger = BitStreamFilterContext("h264_metadata=display_orientation=insert:rotate=90", source.streams.video[0])
        (tmp_path / "a.h264").write_bytes(
            b"".join(bytes(out) for each in source.demux() for out in tagger.filter(each))
        )
    for image, upright in zip(frames_of(tmp_path / "a.h264"), walking(4), strict=True):
        assert cv2.absdiff(image, upright).mean() < 8


def write_tagged(path, frame, **tags):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, options={"crf": "10", "preset": "ultrafast"})
        for name, value in {"width": frame.width, "height": frame.height, "pix_fmt": frame.format.name, **tags}.items():
            setattr(stream.codec_context, name, value)
        frame.pts, frame.time_base = 0, Fraction(1, 25)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def test_hd_video_with_no_colour_tag_is_read_as_players_read_it(detector, tmp_path):
    red = av.VideoFrame.from_ndarray(np.full((720, 1280, 3), (32, 47, 208), np.uint8), "bgr24")
    planes = red.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG").to_ndarray()
    source = write_tagged(tmp_path / "a.mp4", av.VideoFrame.from_ndarray(planes, "yuv420p"))
    for path in (source, copy(detector, source, tmp_path / "b.mp4")):
        assert frames_of(path)[0][9, 9] == pytest.approx((32, 47, 208), abs=5)


def test_hdr_video_looks_as_it_would_in_sdr(detector, tmp_path):
    """HLG, by the formulas of ITU-R BT.2100, with SDR's white at the reference 203 of 1,000 nits."""
    (image,) = walking(1)
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    shown = 0.203 * (image[..., ::-1] / 255) ** 2.4 @ to_bt2020.T
    scene = shown * np.maximum(shown @ [0.2627, 0.678, 0.0593], 1e-9)[..., None] ** (-1 / 6)
    hlg = np.where(
        scene < 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(np.maximum(12 * scene - 0.28467, 1e-9)) + 0.55991
    )
    frame = av.VideoFrame.from_ndarray((65535 * hlg).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1)
    source = write_tagged(tmp_path / "a.mp4", frame, colorspace=9, color_primaries=9, color_trc=18)
    with av.open(str(copy(detector, source, tmp_path / "b.mp4"))) as container:
        written = next(container.decode(video=0))
    assert (written.color_trc, written.color_primaries) == (1, 1)
    assert cv2.absdiff(written.to_ndarray(format="bgr24"), image)[190:].mean() < 7
