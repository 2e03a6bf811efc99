"""Small videos, made as phones and cameras make them."""

from fractions import Fraction

import av
import cv2
import numpy as np

from tests.support import PORTRAIT, PORTRAIT_FACE
from trtface.media.frame import Frame
from trtface.media.inputs.source import Source
from trtface.media.inputs.video import VideoFile
from trtface.pixels import Pixels

STEP = 4


class Replay(Source):
    """A camera of ten frames a second that drops none and takes no time."""

    name, live = "camera", True

    def __init__(self, pictures):
        self._pictures = pictures

    def frames(self):
        for index, picture in enumerate(self._pictures):
            yield Frame(Pixels.of(picture.copy()), self, index, index / 10)


def frames_of(path):
    return [frame.image for frame in VideoFile(path).frames()]


def walking(count=12, size=(320, 240)):
    """The portrait, sliding to the right."""
    photo = cv2.imread(str(PORTRAIT))
    return [photo[: size[1], 120 - STEP * index :][:, : size[0]].copy() for index in range(count)]


def walking_face(index):
    return PORTRAIT_FACE + np.array([STEP * index - 120, 0] * 2)


def write_clip(path, frames, times=None, pix_fmt="yuv420p", sound=None, rotation=None, mirrored=False, codec="libx264"):
    """`times` are in milliseconds, and `sound` is an audio codec, whose stream comes first."""
    times = times or [40 * index for index in range(len(frames))]
    with av.open(str(path), "w") as container:
        container.metadata["location"] = "+48.8584+002.2945/"
        audio = container.add_stream(sound, 48_000, layout="mono") if sound else None
        video = container.add_stream(codec, 25, options={"crf": "14"} if codec == "libx264" else {})
        context = video.codec_context
        (context.height, context.width), context.pix_fmt = frames[0].shape[:2], pix_fmt
        video.time_base = video.codec_context.time_base = Fraction(1, 1000 if path.suffix != ".avi" else 25)
        if rotation is not None:
            video.set_display_rotation(rotation, hflip=mirrored)
        for image, time in [*zip(frames, times, strict=True), (None, None)]:
            if image is not None:
                image = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
                image.pts, image.time_base = time, Fraction(1, 1000)
            for packet in video.encode(image):
                packet.duration = round(Fraction(1, 25) / packet.time_base)
                container.mux(packet)
        if audio:
            samples = np.arange(48 * (times[-1] + 40))
            beep = np.sin(samples / 8) * 9000 * (samples > len(samples) / 2)  # it starts halfway
            tone = av.AudioFrame.from_ndarray(beep.astype(np.int16)[None], "s16", "mono")
            tone.sample_rate, tone.pts = 48_000, 0
            container.mux([*audio.encode(tone), *audio.encode(None)])
    return path


def beep_time(path):
    """When the beep starts, in seconds after the first picture."""
    with av.open(str(path)) as container:
        start = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        for sound in container.decode(audio=0):
            samples = sound.to_ndarray()[0]
            if (loud := abs(samples) > (0.05 if samples.dtype.kind == "f" else 2000)).any():
                return sound.time + loud.argmax() / sound.sample_rate - start
    return None
