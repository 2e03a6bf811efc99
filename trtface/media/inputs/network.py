"""RTSP and other network streams, decoded on the CPU."""

import time

import av

from trtface.errors import TrtfaceError
from trtface.media.inputs.converter import Converter
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.media.inputs.video import video_stream

# Over UDP a lost packet smears the picture, and FFmpeg would by default study the stream for 5 s first.
_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "300000", "fpsprobesize": "0"}


class NetworkStream(LiveSource):
    def __init__(self, url: str, policy: ReconnectPolicy) -> None:
        super().__init__(url, policy)
        self._url = url

    def connect(self) -> Captures:
        converter, heard, count = Converter(), time.monotonic(), 0
        try:
            with av.open(self._url, options=_OPTIONS, timeout=self.policy.timeout) as container:
                if container.duration and self._url.lower().startswith("http"):
                    raise TrtfaceError(
                        f"{self.name} is a video file, and reading it as a live stream would drop frames.",
                        "Download it first.",
                    )
                for packet in container.demux(video_stream(container, self.name)):
                    heard = time.monotonic()
                    try:
                        for decoded in packet.decode():
                            count += 1
                            yield converter.later(decoded)
                    except av.InvalidDataError:  # as before the first key frame
                        continue
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise TrtfaceError(
                f"{self.name} refuses the user name or password.", "Check them, and percent-encode any / ? # or @."
            ) from None  # the cause holds the password
        except av.FFmpegError as error:
            silent = time.monotonic() - heard >= self.policy.timeout  # FFmpeg reports that as various errors
            raise ConnectionError("timed out" if silent else error.strerror) from None
        if count == 1 and self._url.startswith("http"):
            raise TrtfaceError(f"{self.name} is a single photo, not a stream.", "Download it first.")
        raise ConnectionError("the stream ended")
