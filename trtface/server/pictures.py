"""JPEGs for viewers. They are made only when asked for, shared by all who ask, and within a share of one core."""

import asyncio
import time
from typing import NamedTuple

import cv2
import numpy as np

from trtface.geometry.passes import resize, scale_size, scale_to_fit, size_of
from trtface.media.hiding.styles import hide_boxes
from trtface.media.outputs.tables import json_line
from trtface.server.monitor import Feed, Hiding, Latest

_LARGEST, _QUALITY = (960, 960), 80
_SHARE_OF_A_CORE = 0.02
_SHORTEST_GAP = 0.1  # seconds between two pictures of one source
_PATIENCE, _POLL_SECONDS = 1.0, 0.02  # in waiting for a new frame


class Picture(NamedTuple):
    frame_index: int
    jpeg: bytes
    faces: str  # as a line of `--json`, in the pixels of the source
    made_at: float


class Pictures:
    def __init__(self, hiding: Hiding | None) -> None:
        self._hiding, self._turn, self._rested_at = hiding, asyncio.Lock(), 0.0
        self._last: dict[Feed, Picture] = {}
        self._coming: dict[Feed, asyncio.Task[Picture]] = {}

    async def next_of(self, feed: Feed) -> Picture:
        """The feed must have had a frame. If no new one comes soon, this gives the last picture again."""
        if feed not in self._coming or self._coming[feed].done():
            self._coming[feed] = asyncio.create_task(self._make(feed))
        return await asyncio.shield(self._coming[feed])

    async def _make(self, feed: Feed) -> Picture:
        if last := self._last.get(feed):
            await asyncio.sleep(last.made_at + _SHORTEST_GAP - time.monotonic())
            deadline = time.monotonic() + _PATIENCE
            while feed.latest and feed.latest.frame.index == last.frame_index:
                if time.monotonic() > deadline:
                    return last
                await asyncio.sleep(_POLL_SECONDS)
        async with self._turn:
            await asyncio.sleep(self._rested_at - time.monotonic())
            assert feed.latest
            self._last[feed] = await asyncio.to_thread(self._render, feed.latest)
        return self._last[feed]

    def _render(self, latest: Latest) -> Picture:
        began, spent, image = time.monotonic(), time.thread_time(), latest.frame.pixels.bgr()
        if self._hiding:
            assert latest.to_hide is not None
            hide_boxes(image := image.copy(), latest.to_hide, self._hiding.style)
        picture = Picture(latest.frame.index, as_jpeg(image), json_line(latest.frame, latest.faces), began)
        self._rested_at = began + (time.thread_time() - spent) / _SHARE_OF_A_CORE
        return picture


def as_jpeg(image: np.ndarray) -> bytes:
    size = scale_size(size_of(image), scale_to_fit(size_of(image), _LARGEST))
    return cv2.imencode(".jpg", resize(image, size), [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
