"""GStreamer pipelines, through OpenCV: a user's own, and those for a Jetson's camera port and decoder."""

import logging
import re
from collections.abc import Generator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import cv2

from trtface.errors import TrtfaceError, hide_passwords
from trtface.media.frame import Frame
from trtface.media.inputs.camera import video_capture
from trtface.media.inputs.converter import is_hdr, orientation
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.media.inputs.packets import video_packets
from trtface.media.inputs.source import Frames, Source
from trtface.media.inputs.video import Clock, VideoFile
from trtface.pixels import NV12, Pixels

# nvvidconv converts in hardware, and our kernel reads BGRx, so the CPU converts nothing.
_DECODE, _CONVERT, _BGRX = "parsebin ! nvv4l2decoder", "nvvidconv", "video/x-raw,format=BGRx"
_NEWEST, _EVERY = "appsink drop=true max-buffers=1 sync=false", "appsink max-buffers=4 sync=false"
_FLIP_METHODS = {  # nvvidconv's, by `orientation`
    (False, False, False): 0,
    (True, False, True): 1,
    (False, True, True): 2,
    (True, True, False): 3,
    (False, True, False): 4,
    (True, True, True): 5,
    (False, False, True): 6,
    (True, False, False): 7,
}
_RECORDED = re.compile(r"\b(multi)?filesrc\b|\bsplitmuxsrc\b|uri=.?file:|\bvideotestsrc\b(?![^!]*is-live=(true|1))")


@cache
def opencv_has_gstreamer() -> bool:
    return bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


def csi_camera(sensor: int, policy: ReconnectPolicy) -> Source:
    caps = "video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1"
    text = f"nvarguscamerasrc sensor-id={sensor} ! {caps} ! {_CONVERT} ! {_BGRX} ! {_NEWEST}"
    return _LivePipeline(f"csi://{sensor}", text, policy, endless=True)


def hardware_stream(url: str, policy: ReconnectPolicy) -> Source:
    location = quote(url, safe="%/:@?&=+,;$[]")  # so that nothing in it reads as part of the pipeline
    source = f'rtspsrc location="{location}" protocols=tcp latency=0 ! application/x-rtp,media=video'
    return _LivePipeline(url, f"{source} ! {_DECODE} ! {_CONVERT} ! {_BGRX} ! {_NEWEST}", policy, endless=True)


def pipeline(text: str, policy: ReconnectPolicy) -> Source:
    """Its appsink, if it has one, gives way to ours. videoconvert does nothing to frames that are BGRx or NV12."""
    body = re.sub(r"!\s*appsink\b[^!]*$", "", text).strip()
    caps = "video/x-raw,format=NV12" if re.search(r"format=(\(string\))?NV12[^!]*$", body) else _BGRX
    if _RECORDED.search(body):
        return _RecordedPipeline(text, f"{body} ! videoconvert ! {caps} ! {_EVERY}", policy.timeout)
    return _LivePipeline(text, f"{body} ! videoconvert ! {caps} ! {_NEWEST}", policy, endless=False)


class HardwareVideoFile(VideoFile):
    """Pixels from a Jetson's decoder; times and orientation from the file, which OpenCV does not report well."""

    def frames(self) -> Frames:
        with self.opened() as (container, stream):
            codec, first = stream.codec_context, next(container.decode(stream), None)
            fits = first and codec.name in ("h264", "hevc") and codec.pix_fmt in ("yuv420p", "yuvj420p")
            fits = fits and not is_hdr(codec)
            flip = _FLIP_METHODS[orientation(first)] if fits else None
        stamps = []
        with self.opened() as (container, stream):
            clock = Clock(self, stream)
            if fits:
                packets = video_packets(container, stream, self.name)
                stamps = [each.pts for each in packets if each.size and not each.is_discard]
        if stamps and None not in stamps:
            source = f'urisourcebin uri="{Path(self.path).absolute().as_uri()}"'
            text = f"{source} ! {_DECODE} ! {_CONVERT} flip-method={flip} ! {_BGRX} ! {_EVERY}"
            with closing(_read(text, None)) as pictures:
                for pts, pixels in zip(sorted(stamps), pictures, strict=False):
                    yield clock.frame(pixels, pts)
            if clock.count == len(stamps):
                return
            logging.getLogger("trtface").warning(f"The hardware decoder stopped early on {self.name}. Using the CPU.")
        yield from (frame for frame in super().frames() if frame.index >= clock.count)


class _LivePipeline(LiveSource):
    def __init__(self, name: str, text: str, policy: ReconnectPolicy, endless: bool) -> None:
        super().__init__(name, policy)
        self._text, self._endless = text, endless

    def connect(self) -> Captures:
        pixels = None
        for pixels in _read(self._text, self.policy.timeout, self.name):
            yield partial(lambda ready: ready, pixels)
        if pixels is None:
            raise ConnectionError("GStreamer gave no frame; try the pipeline in gst-launch-1.0")
        # OpenCV reports an end and a failure alike. Only a pipeline that counts its buffers means to end.
        if self._endless or "num-buffers" not in self._text:
            raise ConnectionError("the frames stopped")


class _RecordedPipeline(Source):
    def __init__(self, name: str, text: str, timeout: float) -> None:
        self.name, self._text, self._timeout = hide_passwords(name), text, timeout

    def frames(self) -> Frames:
        count = 0
        rates: list[float] = []
        for count, pixels in enumerate(_read(self._text, self._timeout, self.name, rates), 1):
            yield Frame(pixels, self, count - 1, (count - 1) / (rates[0] if rates[0] > 0 else 30))
        if count == 0:
            raise TrtfaceError(f"`{self.name}` gave no frame.", "Try it in gst-launch-1.0, ending in `! fakesink`.")


def _read(
    text: str, timeout: float | None, name: str = "It", rates: list[float] | None = None
) -> Generator[Pixels, None, None]:
    if not opencv_has_gstreamer():
        raise TrtfaceError(
            f"{name} needs GStreamer, and this OpenCV was built without it, as pip's are.",
            "Run `pip uninstall opencv-python opencv-python-headless`, and use the system's: JetPack's, or `apt "
            "install python3-opencv`.",
        )
    with video_capture(text, cv2.CAP_GSTREAMER, timeout) as capture:
        if rates is not None:
            rates.append(capture.get(cv2.CAP_PROP_FPS))
        while (read := capture.read())[0]:
            yield Pixels.of(NV12(read[1]) if read[1].ndim == 2 else read[1])
