"""The command line, on all cores, from start to exit."""

import importlib.util
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import cv2

from tools.benchmark.timing import command, trtface
from trtface import Detector, files, images
from trtface.constants import BUNDLED_PHOTO
from trtface.geometry.passes import Size, resize
from trtface.media.inputs.video import VideoFile


def start_up(data: Path, scratch: Path) -> Iterator[str]:
    photos, engine = data / "fddb/originalPics", scratch / "engine"
    quick = [["--help"], ["detect", BUNDLED_PHOTO], ["detect", BUNDLED_PHOTO, "--backend", "active"], ["doctor"]]
    quick += [["detect", BUNDLED_PHOTO, "--oracle", "cascade"], ["export", "-o", scratch / "a.onnx"]]
    if importlib.util.find_spec("tensorrt_rtx"):
        quick += [["build-engine", "-o", engine], ["inspect", engine]]
    slow = [
        ["calibrate", photos, "-o", scratch / "a.json"],
        ["compare", photos],
        ["eval", "fddb", data / "fddb"],
        ["bench"],
    ]
    for words in (*quick, *slow):
        name = " ".join(each.name if isinstance(each, Path) else each for each in words)
        yield f"trtface {name}: {trtface(*words, repeats=3 if words in quick else 1)}"
    images.write_image(scratch / "48.jpg", resize(images.read_image(BUNDLED_PHOTO), (8000, 6000)))
    yield f"trtface detect, a 48 MP photo: {trtface('detect', scratch / '48.jpg')}"


def folders(data: Path, scratch: Path) -> Iterator[str]:
    paths = files.find(data / "fddb/originalPics", images.SUFFIXES)
    for count in (1, 1000, 10_000):
        (folder := scratch / str(count)).mkdir()
        for index in range(count):
            (folder / f"{index}.jpg").symlink_to(paths[index % len(paths)].absolute())
        yield f"trtface detect, {count} small files: {trtface('detect', folder, '--json')}"
    paths = files.find(data / "wider_dev/images", images.SUFFIXES)
    yield _overlap(
        f"{len(paths)} WIDER photos", data / "wider_dev/images", lambda: map(images.read_image, paths), paths[0]
    )


def videos(data: Path, scratch: Path) -> Iterator[str]:
    source = VideoFile(sorted((data / "video").glob("*.mkv"))[0])
    frames = [frame.image for frame in source.frames()]
    for size, count in (((640, 480), 2000), ((1920, 1080), 300)):
        clip = VideoFile(_looped(frames, size, count, scratch / f"{count}.mp4"))
        name = "{} frames of {}x{}".format(count, *size)
        yield _overlap(
            name,
            clip.path,
            lambda clip=clip: (frame.image for frame in clip.frames()),
            _looped(frames, size, 1, scratch / "one.mp4"),
        )
    for count in (1000, 10_000):
        cost = trtface("detect", _looped(frames, (160, 120), count, scratch / "a.mp4"), "-o", scratch / "b.mp4")
        yield f"trtface detect -o, {count} frames of 160x120: {cost}"
    clip = _looped(frames, (640, 480), 300, scratch / "a.mp4")
    ours = trtface("detect", clip, "--blur", "-o", scratch / "b.mp4")
    theirs = command("deface", clip, "-o", scratch / "c.mp4") if shutil.which("deface") else None
    yield f"--blur, 300 frames of 640x480: {ours}; deface " + (
        f"{theirs} ({theirs.seconds / ours.seconds:.1f}x)" if theirs else "is not installed"
    )


def _overlap(name: str, source: Path, decode: Callable[[], Iterable], smallest: Path) -> str:
    """Wall time beside decoding alone and detecting alone, as CPU time on one thread."""
    detector, decoding, detecting, mark = Detector(backend="cpu", threads=1), 0.0, 0.0, time.process_time()
    for image in decode():
        decoded = time.process_time()
        detector(image)
        decoding, mark = decoding + decoded - mark, time.process_time()
        detecting += mark - decoded
    whole, start = trtface("detect", source, "--json", repeats=2), trtface("detect", smallest, repeats=2)
    longer = max(decoding, detecting)
    return (
        f"trtface detect, {name}: {whole}; decoding alone {decoding:.2f} s, detecting alone {detecting:.2f} s; "
        f"{whole.seconds / longer:.2f} times the longer, "
        f"or {(whole.seconds - start.seconds) / longer:.2f} without start-up"
    )


def _looped(frames: list, size: Size, count: int, path: Path) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "superfast"})
        stream.codec_context.width, stream.codec_context.height = size
        for index in range(count):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frames[index % len(frames)], size), "bgr24"))
            )
        container.mux(stream.encode(None))
    return path
