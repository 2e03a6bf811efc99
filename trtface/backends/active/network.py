"""The default search. Coarse passes of the network are its questions, and the network on small crops its oracle."""

import math
import time
from dataclasses import replace

import numpy as np

from trtface.backends.active.regions import Candidate, RegionDetector, gathered
from trtface.backends.active.search import Box, Prior, lattice
from trtface.backends.cpu import CpuBackend
from trtface.detections import Detections
from trtface.geometry.boxes import nms
from trtface.geometry.passes import Size, size_of

CROP = (96, 96)
_SHEETS = {1: CROP, 2: (192, 96), 4: (192, 192)}  # batches of crops, side by side
_CROWD = (320, 256)  # one closer look, where it answers as many hints as crops of its cost would
_TILES = (CROP, (160, 128), (192, 192), _CROWD, (384, 224))
_LARGEST_TILE = 960 * 544
_FIRST_QUESTIONS_SHARE, _ORACLES_SHARE = 0.6, 0.2  # of a budget

_OVERLAP = 32
_MANY_HINTS = 30


class NetworkSearch:
    def __init__(self, cpu: CpuBackend, budget: float) -> None:
        self._cpu, self._coverage, self._threshold = cpu, cpu.coverage, cpu.selection.threshold
        contract, sizes = cpu.contract, cpu.contract.face_sizes
        self.landmarks, self._crop_face = contract.landmarks, 5 * sizes.reliable / 3
        self._hint = min(0.9 * contract.hiding_threshold, self._threshold)  # from this score, the oracle is asked
        # An answer of this score and size needs no oracle.
        self._sure, self._sure_size = max(contract.threshold + 0.15, self._threshold + 0.1), 1.4 * sizes.smallest
        self.scale = min(1, sizes.reliable / max(cpu.coverage.min_face, 1))
        # Weaker faces are reported too, so that a video can keep an eye on them.
        self._floor = min(self._threshold, 1.25 * contract.hiding_threshold)
        self._regions = RegionDetector(cpu, replace(cpu.selection, threshold=self._hint), timed=budget < math.inf)
        self._regions.prepare([*_SHEETS.values(), *_TILES])
        # The best first question is the closest look at the whole frame that leaves time to follow it up.
        pixels = _FIRST_QUESTIONS_SHARE * budget / self._regions.seconds[_CROWD] * math.prod(_CROWD)
        fitted = [_shape_of(min(pixels, _LARGEST_TILE), aspect) for aspect in (16 / 9, 4 / 3)]
        self._tiles = [*_TILES, *fitted]
        self._regions.prepare(fitted)

    def look(self, image: np.ndarray, region: Box, deadline: float, prior: Prior | None) -> Detections:
        longest, size = self._coverage.max_side, size_of(image)
        finest = min(self.scale, longest / max(size)) if longest else self.scale
        # At half the scale, a face too small to be found still leaves a hint.
        question, budget = finest / 2, deadline - time.perf_counter()
        self._regions.decay_times()
        shape = self._tile_for(region, question, budget)
        scale, tiles = min(finest, _fit(region, shape)), [region]
        if prior and prior.resumed and scale <= 0.85 * question:
            scale, shape = question, self._tile_for(region, question, budget, whole=False)
            tiles = _likeliest_first(_lattice(region, scale, shape), region, [], prior)
        found: list[Candidate] = []
        hints: list[Candidate] = []
        while True:
            last, done = scale > 0.85 * question, 0
            for tile in tiles:
                reserve = _ORACLES_SHARE * budget if hints and budget < math.inf else 0
                if tile is not region and not self._regions.affords(shape, deadline - reserve):
                    break
                view = _view_around(tile, scale, shape, size)
                # This closer look replaces what a coarser one guessed, except of faces too large for a tile.
                hints = [each for each in hints if not each.centred_in(tile, each.side) or each.side * scale > 64]
                for face in self._regions.detect(image, [view], shape, shape)[0]:
                    if self._is_sure(face, view, scale, size):
                        found.append(face)
                    elif self._is_worth_asking(face, prior):
                        hints.append(face)
                if prior and last:
                    prior.part(tile)[:] = 0
                done += 1
            if last or done < len(tiles):
                break
            scale = question if question < 4 * scale else 3 * scale
            shape = self._tile_for(region, scale, (deadline - time.perf_counter()) / 2, whole=False)
            tiles = _likeliest_first(_lattice(region, scale, shape), region, found + hints, prior)

        # Those far above or below the threshold are the least likely to cross it.
        settled = set(found)
        hints = [each for each in self._distinct(found + hints) if each not in settled]
        hints.sort(key=lambda each: abs(each.score - self._threshold))
        if len(hints) > _MANY_HINTS and (everyone := self._whole_look(image, region, finest, len(hints), deadline)):
            found, hints = found + everyone, [each for each in hints if each.side * finest > _OVERLAP]
        verified, waiting = self._verify(image, hints, finest, deadline)
        return self._detections(found + verified + waiting, done == len(tiles) and not waiting)

    def recheck(self, image: np.ndarray, boxes: np.ndarray, deadline: float) -> tuple[Detections, int]:
        known = [Candidate(1, tuple(box)) for box in boxes.tolist()]
        verified, waiting = self._verify(image, known, self.scale, deadline)
        return self._detections(verified, not waiting), known.index(waiting[0]) if waiting else len(known)

    def close(self) -> None:
        self._cpu.close()

    def _whole_look(self, image: np.ndarray, region: Box, scale: float, hints: int, deadline: float) -> list[Candidate]:
        """In a crowd, looking everywhere is quicker than following each hint. Nothing, where it is not."""
        seconds, left = self._regions.seconds, deadline - time.perf_counter()
        shape = self._tile_for(region, scale, left, whole=False)
        views = [_view_around(tile, scale, shape, size_of(image)) for tile in _lattice(region, scale, shape)]
        if seconds[shape] * len(views) > min(hints * seconds[_SHEETS[4]] / 4, left / 2):
            return []
        shown = [(view, face) for view in views for face in self._regions.detect(image, [view], shape, shape)[0]]
        return [face for view, face in shown if face.is_whole_in(view, 1 / scale, size_of(image))]

    def _tile_for(self, region: Box, scale: float, budget: float, whole: bool = True) -> Size:
        """Of those that leave time for more: the quickest to cover the region, or else the closest look at it whole."""
        seconds = self._regions.seconds
        allowed = [each for each in self._tiles if seconds[each] < 0.75 * budget] or [CROP]
        if not whole:
            return min(allowed, key=lambda each: seconds[each] * len(_lattice(region, scale, each)))
        return max(allowed, key=lambda each: (min(_fit(region, each), 0.86 * scale), -seconds[each]))

    def _is_sure(self, face: Candidate, view: Box, scale: float, size: Size) -> bool:
        clear = face.score >= self._sure and face.side * scale >= self._sure_size
        return clear and face.is_whole_in(view, 2 / scale, size)

    def _is_worth_asking(self, face: Candidate, prior: Prior | None) -> bool:
        wanted = 0.6 * self._coverage.min_face <= face.side <= 1.6 * self._coverage.max_face
        return wanted and face.score >= self._hint and (not prior or prior.part(face.box).max(initial=0) >= 1)

    def _verify(
        self, image: np.ndarray, hints: list[Candidate], finest: float, deadline: float
    ) -> tuple[list[Candidate], list[Candidate]]:
        """What the oracle finds around the hints, in their order, and the hints that there was no time for."""
        found: list[Candidate] = []
        size, waiting = size_of(image), _Hints(hints)
        while waiting and (
            counts := [count for count, each in _SHEETS.items() if self._regions.affords(each, deadline)]
        ):
            cell = shape = _CROWD
            views = [_view_around(waiting.first.box, finest, _CROWD, size)]
            worth = self._regions.seconds[_CROWD] / self._regions.seconds[_SHEETS[4]] * 4
            if not (
                len(waiting) > worth
                and self._regions.affords(_CROWD, deadline)
                and waiting.take_small(views[0], self._crop_face / finest, worth)
            ):
                cell, views = CROP, []
                while waiting and len(views) < counts[-1]:
                    views.append(waiting.take_crop(min(finest, self._crop_face / waiting.first.side)))
                shape = next(each for count, each in _SHEETS.items() if count >= len(views))
            for view, faces in zip(views, self._regions.detect(image, views, cell, shape), strict=True):
                pixel = (view[2] - view[0]) / cell[0]
                found += [
                    each
                    for each in faces
                    if each.centred_in(view, 29 * pixel) or each.is_whole_in(view, 4 * pixel, size)
                ]
        return found, waiting.faces

    def _distinct(self, faces: list[Candidate]) -> list[Candidate]:
        faces = sorted(faces, key=lambda each: (each.score, each.box), reverse=True)
        if len(faces) < 2:
            return faces
        boxes = np.array([each.box for each in faces], np.float32)
        return [faces[index] for index in nms(boxes, self._cpu.selection.nms_iou, len(faces))]

    def _detections(self, faces: list[Candidate], complete: bool) -> Detections:
        kept = gathered(self._distinct([each for each in faces if each.score >= self._floor]), self.landmarks)
        return kept if complete else replace(kept, complete=False)


class _Hints:
    """Those still to be put to the oracle. One look answers all that it shows well."""

    def __init__(self, faces: list[Candidate]) -> None:
        self.faces = faces

    def __len__(self) -> int:
        return len(self.faces)

    @property
    def first(self) -> Candidate:
        return self.faces[0]

    def take_crop(self, scale: float) -> Box:
        first, half = self.first, CROP[0] / scale / 2
        x, y = first.centre
        view = x - half, y - half, x + half, y + half
        self.faces = self._outside(view, 0.6 * first.side, 1.5 * first.side)
        return view

    def take_small(self, view: Box, largest: float, least_count: float) -> bool:
        rest = self._outside(view, 0, largest)
        if worthwhile := self.first.side < largest and len(self.faces) - len(rest) >= least_count:
            self.faces = rest
        return worthwhile

    def _outside(self, view: Box, smallest: float, largest: float) -> list[Candidate]:
        left, top, right, bottom = view
        return [
            each
            for each in self.faces[1:]
            if not (left < each.box[0] < right and top < each.box[1] < bottom)  # a quick test first, for crowds
            or not (each.centred_in(view, each.side) and smallest < each.side < largest)
        ]


def _shape_of(pixels: float, aspect: float) -> Size:
    width = max(round(math.sqrt(pixels * aspect) / 32), 3) * 32
    return width, max(min(math.ceil(width / aspect / 32), int(1.05 * pixels / width / 32)), 3) * 32


def _fit(region: Box, shape: Size) -> float:
    return min(shape[0] / (region[2] - region[0]), shape[1] / (region[3] - region[1]))


def _view_around(box: Box, scale: float, shape: Size, size: Size) -> Box:
    """A small part is shown with as much of its surroundings as the canvas holds."""
    width, height = shape[0] / scale, shape[1] / scale
    left = max(min((box[0] + box[2] - width) / 2, size[0] - width), 0)
    top = max(min((box[1] + box[3] - height) / 2, size[1] - height), 0)
    return left, top, left + width + 1e-6, top + height + 1e-6


def _lattice(region: Box, scale: float, shape: Size) -> list[Box]:
    return lattice(region, shape[0] / scale, shape[1] / scale, _OVERLAP / scale)


def _likeliest_first(boxes: list[Box], region: Box, seen: list[Candidate], prior: Prior | None) -> list[Box]:
    """Faces come in groups, so smaller ones are likeliest near small ones, and failing that in the middle."""
    centres, tiles = np.array([each.centre for each in seen]).reshape(-1, 2), np.array(boxes)
    weights = np.array([each.score / (each.box[3] - each.box[1] + 1) for each in seen])
    inside = ((centres >= tiles[:, None, :2]) & (centres <= tiles[:, None, 2:])).all(axis=2)
    mass = inside @ weights - 1e-9 * abs(tiles[:, :2] + tiles[:, 2:] - np.add(region[:2], region[2:])).sum(axis=1)
    due = np.array([prior.part(box).max(initial=0) if prior else 1 for box in boxes])
    # What has waited longest comes first, so that a budget starves no place.
    return [boxes[index] for index in np.argsort(-(mass + due)) if due[index] >= 1]
