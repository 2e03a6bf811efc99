"""A frame as it arrived: in host or GPU memory, and in the camera's own layout."""

import enum
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from trtface.errors import TrtfaceError
from trtface.geometry.passes import Rectangle, Size, window

_LEGACY_STREAM = 1


class Layout(enum.IntEnum):
    """Numbered as in cpp_plugins/letterbox.cu."""

    BGR = 0
    BGRX = 1
    GREY = 2
    NV12 = 3


_BY_CHANNELS = {1: Layout.GREY, 3: Layout.BGR, 4: Layout.BGRX}
_TO_BGR = {Layout.BGRX: cv2.COLOR_BGRA2BGR, Layout.GREY: cv2.COLOR_GRAY2BGR, Layout.NV12: cv2.COLOR_YUV2BGR_NV12}


@dataclass(frozen=True, eq=False)
class NV12:
    """Marks a uint8 array of shape (height * 3 / 2, width) as NV12, which would otherwise read as grey."""

    data: Any


class DeviceMemory(NamedTuple):
    address: int
    pitch: int
    stream: int | None  # what was queued there must finish before the frame is read


@dataclass(frozen=True, eq=False)
class Pixels:
    data: Any  # uint8: a NumPy array, or the owner of `device`
    layout: Layout
    size: Size
    device: DeviceMemory | None = None

    @staticmethod
    def of(image: Any) -> "Pixels":
        """From a NumPy array, anything with `__cuda_array_interface__`, or either inside NV12."""
        data = image.data if isinstance(image, NV12) else image
        interface = data.__array_interface__ if isinstance(data, np.ndarray) else cuda_interface(data)
        if interface is None:
            raise TrtfaceError(
                f"Cannot detect in a {type(data).__name__}.", "Pass a path, a NumPy array or a PIL image."
            )
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        layout, size = _nv12_layout(shape) if isinstance(image, NV12) else _packed_layout(shape)
        on_host = isinstance(data, np.ndarray)
        if on_host and (dtype.kind, dtype.itemsize) == ("u", 2):
            data = to_8_bits(data)
        elif dtype != np.uint8:
            raise TrtfaceError(f"An image array holds uint8, not {dtype}.", "Scale it to 0-255 and convert it.")
        return Pixels(data, layout, size, None if on_host else _device_memory(data, interface))

    def bgr(self) -> np.ndarray:
        if self.device:
            raise TrtfaceError("This frame is on a GPU, and the backend is not.", "Copy it to a NumPy array first.")
        return self.data if self.layout == Layout.BGR else cv2.cvtColor(self.data, _TO_BGR[self.layout])

    def part(self, rectangle: Rectangle) -> tuple[np.ndarray, tuple[int, int]]:
        """The pixels that cover a rectangle, as BGR, and their top left corner. No others are converted."""
        x1, y1, x2, y2 = window(rectangle, 0, self.size, grid=2 if self.layout == Layout.NV12 else 1)
        if self.device or self.layout == Layout.BGR:
            return self.bgr()[y1:y2, x1:x2], (x1, y1)
        data = self.data[y1:y2, x1:x2]
        if self.layout == Layout.NV12:
            data = np.concatenate([data, self.data[self.size[1] :][y1 // 2 : y2 // 2, x1:x2]])
        return cv2.cvtColor(data, _TO_BGR[self.layout]), (x1, y1)


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """Sensors put 10, 12 or 14 bits in a 16-bit word, and only the brightest pixel tells how many."""
    bits = int(image.max()).bit_length()
    return (image >> max(bits + bits % 2 - 8, 0)).astype(np.uint8)


def cuda_interface(image: object) -> dict[str, Any] | None:
    return getattr(image.data if isinstance(image, NV12) else image, "__cuda_array_interface__", None)


def _packed_layout(shape: tuple[int, ...]) -> tuple[Layout, Size]:
    channels = shape[2] if len(shape) == 3 else 1
    if len(shape) not in (2, 3) or channels not in _BY_CHANNELS or 0 in shape:
        raise TrtfaceError(
            f"An image array has the shape (height, width) or (height, width, 1, 3 or 4), not {shape}.",
            "Put the channels last, and pass several images as a list.",
        )
    return _BY_CHANNELS[channels], (shape[1], shape[0])


def _nv12_layout(shape: tuple[int, ...]) -> tuple[Layout, Size]:
    if len(shape) < 2 or shape[2:] not in ((), (1,)) or shape[0] % 3 or shape[1] % 2 or 0 in shape:
        raise TrtfaceError(f"NV12 has the shape (height * 3 / 2, width), with both even; not {shape}.", "Reshape it.")
    return Layout.NV12, (shape[1], shape[0] // 3 * 2)


def _device_memory(owner: Any, interface: dict[str, Any]) -> DeviceMemory:
    _, width, channels = (*interface["shape"], 1)[:3]
    pitch, across, inner = (*(interface.get("strides") or (width * channels, channels)), 1)[:3]
    if pitch < 0 or (width > 1 and across != channels) or (channels > 1 and inner != 1):
        raise TrtfaceError("The pixels in a row of a GPU frame must lie side by side.", "Make it contiguous.")
    if "stream" in interface:
        stream = interface["stream"]
    elif (torch := sys.modules.get("torch")) and torch.is_tensor(owner):  # its interface names no stream
        stream = torch.cuda.current_stream(owner.device).cuda_stream or _LEGACY_STREAM
    else:
        stream = _LEGACY_STREAM
    return DeviceMemory(interface["data"][0], pitch, stream)
