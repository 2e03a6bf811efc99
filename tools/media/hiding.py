"""How many faces hiding leaves showing, and how much of the picture it alters.

The judge is SCRFD-2.5G at its own threshold. It always sees the picture upright. A face counts if the judge finds it in
the input at 24 pixels or more, and it shows if the judge finds a face in the same place in the output.
"""

import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np

from tools.benchmark.timing import trtface as run_trtface
from trtface import Detector, files, images, process
from trtface.constants import BUNDLED_PHOTO
from trtface.geometry.boxes import iou, sides
from trtface.media.frame import Frame
from trtface.media.hiding import BLUR_STYLES
from trtface.media.inputs.source import Frames, Source
from trtface.media.inputs.video import VideoFile
from trtface.media.outputs.drawing import WHITE, draw_text
from trtface.pixels import Pixels

_SMALLEST_FACE, _SAME_PLACE_IOU = 24, 0.3
_VISIBLE_CHANGE = 12  # grey levels, after smoothing away the encoder's noise
_CLIPS_WITH_FACES = ("walking.mp4", "thanks.mkv")


class Trial:
    def __init__(self, args: Namespace, scratch: Path) -> None:
        self.args, self.data, self.scratch = args, args.data, scratch
        self.keywords = {"model": args.model, "calib": args.calib, "backend": "cpu"}
        self.flags = ["--model", args.model, *(["--calib", args.calib] if args.calib else [])]

    @cached_property
    def judge(self) -> Detector:
        model = self.data / "scrfd/scrfd_2.5g_kps.onnx"
        return Detector(model, backend="cpu", calib=self.args.judge_calib, max_faces=10_000)

    def faces(self, image: np.ndarray) -> np.ndarray:
        boxes = self.judge(image).boxes
        return boxes[sides(boxes).max(axis=1) >= _SMALLEST_FACE]

    def verdict(self, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> str:
        """From each input's faces and its output."""
        showing = total = 0
        for boxes, hidden in pairs:
            if len(boxes):
                showing += (iou(boxes, self.judge(hidden).boxes) > _SAME_PLACE_IOU).any(axis=1).sum()
                total += len(boxes)
        return f"{showing} of {total} faces show ({showing / total:.2%})"

    def hide_photos(self, upright: Iterable[np.ndarray], turns: list[int], **keywords: object) -> Iterator[np.ndarray]:
        """Each photo is turned, hidden and turned back."""
        for index, (image, turn) in enumerate(zip(upright, turns, strict=True)):
            images.write_image(self.scratch / f"in/{index}.bmp", _turned(image, turn))
        process(self.scratch / "in", self.scratch / "out", blur=True, **self.keywords | keywords)
        shutil.rmtree(self.scratch / "in")
        return (_turned(images.read_image(self.scratch / f"out/{i}.bmp"), -turn) for i, turn in enumerate(turns))

    def wider(self) -> list[Path]:
        return files.find(self.data / "wider_dev/images", images.SUFFIXES)


class Replay(Source):
    """Frames that are treated as a camera's, except that none is dropped."""

    name, live = "replay", True

    def __init__(self, pictures: list[np.ndarray], rate: float) -> None:
        self._pictures, self._rate = pictures, rate

    def frames(self) -> Frames:
        for index, picture in enumerate(self._pictures):
            yield Frame(Pixels.of(picture.copy()), self, index, index / self._rate)


def photos(trial: Trial) -> Iterator[str]:
    paths = trial.wider()
    hidden = trial.hide_photos(map(images.read_image, paths), [index % 4 for index in range(len(paths))])
    pairs = ((trial.faces(images.read_image(path)), image) for path, image in zip(paths, hidden, strict=True))
    yield f"{len(paths)} WIDER photos, a quarter of them at each turn: {trial.verdict(pairs)}"
    group = images.read_image(BUNDLED_PHOTO)
    hidden = trial.hide_photos([group] * 4, [0, 1, 2, 3])
    yield f"The bundled photo at four turns: {trial.verdict((trial.faces(group), image) for image in hidden)}"


def crowd(trial: Trial) -> Iterator[str]:
    group = images.read_image(BUNDLED_PHOTO)
    middles = trial.faces(group).reshape(-1, 2, 2).mean(axis=1).tolist()
    heads = [cv2.getRectSubPix(group, (44, 44), middle) for middle in middles]
    sheet = np.vstack(
        [np.hstack([heads[(7 * row + column) % len(heads)] for column in range(60)]) for row in range(40)]
    )
    boxes = trial.faces(sheet)
    hidden = trial.hide_photos([sheet] * 2, [0, 1])
    yield f"A crowd of 2,400, upright and sideways: {trial.verdict((boxes, image) for image in hidden)}"


def engine(trial: Trial) -> Iterator[str]:
    try:
        run_trtface("build-engine", trial.args.model, "--precision", "fp32", "-o", trial.scratch / "engine")
    except RuntimeError as error:
        yield f"A 4K frame: not measured, because no engine could be built: {str(error).splitlines()[-1]}"
        return
    frame = np.tile(images.read_image(BUNDLED_PHOTO), (5, 4, 1))[:2160, :3840]
    hidden = trial.hide_photos([frame], [0], model=trial.scratch / "engine", calib=None)
    yield f"A 4K frame with a 640x480 engine: {trial.verdict((trial.faces(frame), image) for image in hidden)}"


def video(trial: Trial) -> Iterator[str]:
    clips = [_frames(trial.data / "video" / name) for name in _CLIPS_WITH_FACES]
    boxes = [[trial.faces(frame) for frame in clip] for clip in clips]

    def pairs(live: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for clip, faces in zip(clips, boxes, strict=True):
            for turn in range(4):
                turned, output = [_turned(frame, turn) for frame in clip], trial.scratch / "out.mp4"
                output.unlink(missing_ok=True)
                source = Replay(turned, 30) if live else write_video(trial.scratch / "in.mp4", turned)
                process(source, output, blur=True, **trial.keywords)
                yield from zip(faces, (_turned(frame, -turn) for frame in _frames(output)), strict=True)

    for live in (False, True):
        yield f"Two clips at four turns, {'live' if live else 'from files'}: {trial.verdict(pairs(live))}"


def styles(trial: Trial) -> Iterator[str]:
    upright = [images.read_image(path) for path in trial.wider()[::10]]
    boxes = [trial.faces(image) for image in upright]
    for style in BLUR_STYLES:
        hidden = trial.hide_photos(upright, [0] * len(upright), blur_style=style)
        yield f"--blur-style {style}, {len(upright)} WIDER photos: {trial.verdict(zip(boxes, hidden, strict=True))}"
    if trial.args.picture:
        portrait = images.read_image(Path(__file__).parents[2] / "tests/photos/astronaut.jpg")[:280, 85:365]
        row = {style: next(trial.hide_photos([portrait], [0], blur_style=style)) for style in BLUR_STYLES}
        if shutil.which(trial.args.deface):
            images.write_image(plain := trial.scratch / "plain.png", portrait)
            subprocess.run([trial.args.deface, plain, "-o", trial.scratch / "d.png"], check=True, capture_output=True)
            row["deface"] = images.read_image(trial.scratch / "d.png")
        for name, image in row.items():
            draw_text(image, name, (8, 270), 16, WHITE)
        images.write_image(trial.args.picture, np.hstack(list(row.values())))


def altered(trial: Trial) -> Iterator[str]:
    for name in ("cars.mp4", "aisle.mp4", "classroom.mp4", "walking.mp4"):
        source, output = trial.data / "video" / name, trial.scratch / "out.mp4"
        process(source, output, blur=True, **trial.keywords)
        shares = [
            (cv2.blur(cv2.absdiff(before.image, after.image), (5, 5)).max(axis=2) > _VISIBLE_CHANGE).mean()
            for before, after in zip(VideoFile(source).frames(), VideoFile(output).frames(), strict=True)
        ]
        yield f"{name}: {np.mean(shares):.2%} is altered on average, {max(shares):.1%} in the worst frame"


def write_video(path: Path, frames: list[np.ndarray]) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "superfast", "crf": "18"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode(None))
    return path


def _frames(path: Path) -> list[np.ndarray]:
    return [frame.image for frame in VideoFile(path).frames()]


def _turned(image: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(image, turns))
