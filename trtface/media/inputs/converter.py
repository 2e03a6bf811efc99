"""From FFmpeg's decoded frames to upright 8-bit BGR, in the colours that a player would show."""

from collections.abc import Callable
from functools import partial
from typing import Any

import av.filter
import numpy as np
from av.video.reformatter import VideoReformatter

from trtface.geometry.passes import Size
from trtface.images import Orientation
from trtface.pixels import Pixels

# FFmpeg's numbers, from ITU-T H.273.
BT709, _UNSPECIFIED, _BT601 = 1, 2, 5
_PQ, _HLG = 16, 18
# This intent shows HDR's reference white as SDR's white. The perceptual one would darken faces by a third.
_TO_SDR = "out_transfer=bt709:out_primaries=bt709:intent=relative_colorimetric"


class Converter:
    """For the frames of one stream, in order."""

    def __init__(self) -> None:
        self._reformatter, self._orientation = VideoReformatter(), Orientation()
        self._to_sdr: Any = None
        self._hdr_layout: tuple[int, int, str] | None = None

    def __call__(self, decoded: Any) -> Pixels:
        return self.later(decoded)()

    def later(self, decoded: Any) -> Callable[[], Pixels]:
        """For a frame that may be dropped, and then needs no converting."""
        # A rotation inside an H.264 stream comes with one frame, and holds for those after it.
        self._orientation = orientation(decoded, self._orientation)
        return partial(self._convert, decoded, self._orientation)

    def _convert(self, decoded: Any, upright: Orientation) -> Pixels:
        if is_hdr(decoded):
            converted = self._sdr(decoded)
        else:
            untagged = decoded.colorspace == _UNSPECIFIED
            colours = usual_colourspace((decoded.width, decoded.height)) if untagged else None
            converted = self._reformatter.reformat(decoded, format="bgr24", src_colorspace=colours)
        return Pixels.of(upright.apply(converted.to_ndarray()))

    def _sdr(self, decoded: Any) -> Any:
        if (layout := (decoded.width, decoded.height, decoded.format.name)) != self._hdr_layout:
            graph = av.filter.Graph()
            source = graph.add_buffer(
                width=layout[0], height=layout[1], format=decoded.format, time_base=decoded.time_base
            )
            steps = [graph.add("scale", _TO_SDR), graph.add("format", "bgr24"), graph.add("buffersink")]
            graph.link_nodes(source, *steps).configure()
            self._to_sdr, self._hdr_layout = graph, layout
        self._to_sdr.push(decoded)
        return self._to_sdr.pull()


def is_hdr(frame_or_codec: Any) -> bool:
    return frame_or_codec.color_trc in (_PQ, _HLG)


def usual_colourspace(size: Size) -> int:
    """What players assume for a video that does not say."""
    return BT709 if max(size) >= 1280 or min(size) > 576 else _BT601


def orientation(decoded: Any, otherwise: Orientation = Orientation()) -> Orientation:  # noqa: B008
    """Selfie clips are mirrored as well as turned."""
    if (data := decoded.side_data.get("DISPLAYMATRIX")) is None:
        return otherwise
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(data), np.int32).reshape(3, 3).tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
