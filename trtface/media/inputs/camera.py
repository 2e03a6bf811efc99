"""USB and built-in cameras, through OpenCV."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import cv2

from trtface.errors import TrtfaceError
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.pixels import Pixels


class Camera(LiveSource):
    def __init__(self, device: int | str, policy: ReconnectPolicy) -> None:
        super().__init__(str(device), policy)
        self._device, self._worked = device, False

    def connect(self) -> Captures:
        with video_capture(self._device, cv2.CAP_ANY if isinstance(self._device, int) else cv2.CAP_V4L2) as capture:
            if not (capture.isOpened() or self._worked):
                raise TrtfaceError(
                    f"Cannot open camera {self.name}.",
                    "Check that /dev/video* lists it, that you are in the video group, and that no other program has "
                    "it. A Jetson's ribbon camera is csi://0.",
                )
            while (read := capture.read())[0]:
                self._worked = True
                yield partial(Pixels.of, read[1])
        raise ConnectionError("it sends no frames")


@contextmanager
def video_capture(what: int | str, api: int, timeout: float | None = None) -> Iterator[cv2.VideoCapture]:
    takes_limits = tuple(map(int, cv2.__version__.split(".")[:2])) >= (4, 7)  # earlier ones refuse to open with them
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC] if timeout and takes_limits else []
    capture = cv2.VideoCapture(what, api, [each for name in limits for each in (name, round(1000 * (timeout or 0)))])
    try:
        yield capture
    finally:
        capture.release()
