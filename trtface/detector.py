"""Images in, faces out, on any backend."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from trtface import constants
from trtface.backends.base import BackendOptions, VideoState
from trtface.backends.choice import Loaded, load_model, open_backend, runs_cascade
from trtface.checks import check_choice, check_number
from trtface.concurrency import ordered_map
from trtface.constants import BACKENDS, BUNDLED_MODEL, DEFAULT_MAX_FACES, ORACLES, PRECISIONS
from trtface.contract import Contract
from trtface.detections import Detections
from trtface.engine.folder import Engine
from trtface.errors import TrtfaceError, closed_error
from trtface.files import PathLike
from trtface.geometry.alignment import no_landmarks_error
from trtface.geometry.boxes import sides
from trtface.geometry.passes import Size
from trtface.geometry.planner import Coverage
from trtface.geometry.postprocess import Selection
from trtface.geometry.zones import Polygons, Zones
from trtface.graph.calibration import Calibration
from trtface.images import ImageLike, as_pixels
from trtface.pixels import Pixels, cuda_interface

if TYPE_CHECKING:
    from trtface.media.events import OnEvent
    from trtface.media.stream import FrameStream, OnError

PATH_KEYWORDS = ("model", "calib", "search_model")


class Detector:
    """Finds faces. docs/api.md describes each keyword.

    >>> with Detector() as detector:
    ...     faces = detector("photo.jpg")

    Threads may share one. Pickling keeps its settings, and unpickling opens it anew.
    """

    def __init__(
        self,
        model: "PathLike | Loaded" = BUNDLED_MODEL,
        *,
        backend: str = "auto",
        precision: str = "auto",
        threshold: float | None = None,
        max_side: int | None = None,
        min_face: float | None = None,
        max_face: float | None = None,
        nms_iou: float | None = None,
        max_faces: int = DEFAULT_MAX_FACES,
        multi_scale: bool = False,
        calib: PathLike | None = None,
        threads: int | None = None,
        device: int = 0,
        batch: int = 1,
        budget_ms: float | None = None,
        oracle: str = ORACLES[0],
        search_model: PathLike | None = None,
        zones: Polygons | None = None,
    ) -> None:
        self._keywords = {name: _portable(name, value) for name, value in locals().items() if name != "self"}
        check_choice("backend", backend, BACKENDS)
        check_choice("precision", precision, ("auto", *PRECISIONS))
        check_choice("oracle", oracle, ORACLES)
        check_number("threshold", threshold, 0, 1)
        check_number("nms_iou", nms_iou, 0, 1)
        check_number("min_face", min_face, 0)
        check_number("max_face", max_face, max(min_face or 1, 1))
        check_number("max_side", max_side, 0, whole=True)
        check_number("max_faces", max_faces, 1, constants.MOST_FACES, whole=True)
        check_number("threads", threads, 1, whole=True)
        check_number("device", device, 0, whole=True)
        check_number("batch", batch, 1, constants.LARGEST_BATCH, whole=True)
        check_number("budget_ms", budget_ms, 0.01)
        self.zones = None if zones is None else Zones(zones)

        loaded = load_model(model)
        usual: Any = loaded.spec
        plugin = loaded.manifest.plugin if isinstance(loaded, Engine) else None
        if isinstance(loaded, Engine):
            if multi_scale or calib:
                raise TrtfaceError(
                    "An engine's size and INT8 ranges are fixed when it is built.",
                    "To use multi_scale or calib, name a model instead of an engine folder.",
                )
            usual = plugin or usual
        elif calib:
            loaded = loaded.calibrated(Calibration.load(Path(calib)))

        if cascade := runs_cascade(oracle, search_model):
            usual = Selection(constants.CASCADE_THRESHOLD, constants.CASCADE_NMS_IOU)
        self.contract: Contract = loaded.spec
        self.has_landmarks: bool = loaded.spec.landmarks and not cascade
        self.threshold: float = usual.threshold if threshold is None else float(threshold)
        self._max_faces = max_faces
        # The limits of one call: an engine's fixed size, to which a larger image is shrunk, and the count of faces.
        self.input_size = loaded.manifest.size if isinstance(loaded, Engine) else None
        self.max_faces: int = min(max_faces, plugin.max_faces) if plugin else max_faces
        bounds = self.zones.bounds if self.zones else ()
        self._coverage = Coverage(max_side, min_face or 0, max_face or math.inf, multi_scale, bounds)
        # A pass finds more than a low max_faces, since some of its faces may be of unwanted sizes.
        selection = Selection(
            self.threshold,
            usual.nms_iou if nms_iou is None else float(nms_iou),
            max(int(max_faces), DEFAULT_MAX_FACES),
            loaded.spec.nms_margin,
        )
        options = BackendOptions(
            precision, selection, self._coverage, threads, device, batch, budget_ms, cascade, search_model
        )
        self._backend, self.backend_reason = open_backend(loaded, backend, options)
        self.precision, self.stopwatch = self._backend.precision, self._backend.stopwatch
        self._closed = False

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def lanes(self) -> int:
        """How many calls can usefully run at once."""
        return self._backend.lanes

    @overload
    def __call__(self, image: ImageLike) -> Detections: ...
    @overload
    def __call__(self, image: list[ImageLike] | tuple[ImageLike, ...]) -> list[Detections]: ...
    def __call__(self, image: ImageLike | list[ImageLike] | tuple[ImageLike, ...]) -> Detections | list[Detections]:
        """Take a path, a BGR or grey array, a PIL image or a frame on the GPU; or a list of them, for a list back."""
        if not isinstance(image, list | tuple):
            return self.detect_frames([as_pixels(image)])[0]
        size = self._backend.batch
        batches = [image[start : start + size] for start in range(0, len(image), size)]
        # A GPU frame is ordered after its maker's stream, which may be this thread's own.
        overlap = self.lanes > 1 and len(batches) > 1 and not any(map(cuda_interface, image))
        run = partial(ordered_map, workers=self.lanes) if overlap else map
        found = run(lambda batch: self.detect_frames([as_pixels(each) for each in batch]), batches)
        return [faces for batch in found for faces in batch]

    def stream(
        self,
        source: Any,
        *,
        on_error: "OnError | None" = None,
        on_event: "OnEvent | None" = None,
        align: bool = False,
        timeout: float = constants.DEFAULT_TIMEOUT,
        reconnects: int | None = constants.DEFAULT_RECONNECTS,
    ) -> "FrameStream":
        """Give (frame, faces) for a file, folder, camera, address, pipeline or iterable of frames; or a list.

        `on_event` is called when a track begins and ends. With `align`, the best shots that it gets are aligned.
        """
        from trtface.media.events import Subscription
        from trtface.media.inputs.live import ReconnectPolicy
        from trtface.media.stream import stream

        if align and not self.has_landmarks:
            raise no_landmarks_error()
        subscription = None if on_event is None else Subscription(on_event, align=align)
        return stream(self, source, ReconnectPolicy(timeout, reconnects), on_error, subscription)

    def expect(self, width: int, height: int) -> None:
        """Get ready for many frames of this size, which makes them up to a third faster on x86 from the first."""
        for name, side in (("width", width), ("height", height)):
            check_number(name, side, 1, whole=True)
        self._backend.expect((width, height))

    def start_video(self) -> VideoState | None:
        """What a stream keeps for one video, and gives to `detect_frames` with each of its frames."""
        return self._backend.start_video()

    def detect_frames(self, frames: Sequence[Pixels], videos: Sequence[VideoState | None] = ()) -> list[Detections]:
        """The faces of videos' frames may end with weak ones, under the threshold, which are for the tracker."""
        if self._closed:
            raise closed_error()
        if self.zones:
            for frame in frames:
                self.zones.check(frame.size)
        self.stopwatch.lap("read")
        found = self._backend(frames, videos)
        wanted = [self._wanted(faces, frame.size) for faces, frame in zip(found, frames, strict=True)]
        self.stopwatch.lap("merge")
        return wanted

    def close(self) -> None:
        self._closed = True
        self._backend.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[[], "Detector"], tuple[()]]:
        return partial(Detector, **self._keywords), ()

    def _wanted(self, faces: Detections, size: Size) -> Detections:
        if len(faces) == 0:
            return faces
        boxes = np.minimum(np.maximum(faces.boxes, 0), np.array(size * 2, np.float32))
        faces = replace(faces, boxes=boxes)
        if self.zones and len(faces := self.zones.keep(faces)) == 0:
            return faces
        extent, (smallest, largest) = sides(faces.boxes), (self._coverage.min_face, self._coverage.max_face)
        if extent.min() >= max(smallest, 1) and largest == math.inf and len(faces) <= self._max_faces:
            return faces
        longer = extent.max(axis=1)
        kept = ((extent.min(axis=1) >= 1) & (longer >= smallest) & (longer <= largest)).nonzero()[0][: self._max_faces]
        return faces[kept]


def _portable(name: str, value: object) -> Any:
    """A worker may have another working folder."""
    is_path = name in PATH_KEYWORDS and isinstance(value, str | os.PathLike)
    return os.path.abspath(value) if is_path and value != BUNDLED_MODEL else value  # type: ignore[call-overload]
