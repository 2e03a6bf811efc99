"""RTSP and other network streams, decoded on the CPU."""

import time
from functools import partial

import av

from trtface.errors import TrtfaceError
from trtface.media.inputs.live import Captures, LiveSource, ReconnectPolicy
from trtface.media.inputs.video import Converter, video_stream

# Over UDP a lost packet smears the picture, and FFmpeg would by default study the stream for 5 s first.
_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "300000", "fpsprobesize": "0"}


class NetworkStream(LiveSource):
    def __init__(self, url: str, policy: ReconnectPolicy) -> None:
        super().__init__(url, policy)
        self._url = url

    def connect(self) -> Captures:
        converter, heard = Converter(), time.monotonic()
        try:
            with av.open(self._url, options=_OPTIONS, timeout=self.policy.timeout) as container:
                if container.duration and self._url.lower().startswith("http"):
                    raise TrtfaceError(
                        f"{self.name} is a file, and a stream would drop its frames.", "Download it first."
                    )
                for packet in container.demux(video_stream(container, self.name)):
                    heard = time.monotonic()
                    try:
                        yield from (partial(converter, decoded) for decoded in packet.decode())
                    except av.InvalidDataError:  # as before the first key frame
                        continue
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise TrtfaceError(
                f"{self.name} refuses the user name or password.", "Check them, and percent-encode any / ? # or @."
            ) from None  # the cause holds the password
        except av.FFmpegError as error:
            silent = time.monotonic() - heard >= self.policy.timeout  # FFmpeg reports that as various errors
            raise ConnectionError("timed out" if silent else error.strerror) from None
        raise ConnectionError("the stream ended")
