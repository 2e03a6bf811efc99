"""The frames of a video file."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from trtface.errors import TrtfaceError

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".h264", ".wmv"})


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Upright BGR frames."""
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)  # absolute, so that no name reads as a URL
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV's default differs by version
        read, frame = capture.read()
        if not read:
            raise TrtfaceError(f"Cannot read a frame of {path}. Check that it is whole, or convert it to H.264 MP4.")
        while read:
            yield frame
            read, frame = capture.read()
    finally:
        capture.release()
