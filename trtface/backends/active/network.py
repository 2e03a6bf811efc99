"""The default search. Coarse passes of the network are its questions, and the network on small crops its oracle."""

import math
import time
from dataclasses import replace

import numpy as np

from trtface.backends.active.search import TENTATIVE, Box, Prior, lattice
from trtface.backends.active.views import Face, Viewer
from trtface.backends.cpu import CpuBackend
from trtface.detections import Detections
from trtface.geometry.boxes import nms
from trtface.geometry.passes import Size, size_of
from trtface.geometry.planner import SURE_FACE

CROP = (96, 96)
_SHEETS = {1: CROP, 2: (192, 96), 4: (192, 192)}  # batches of crops, side by side
_CROWD = (320, 256)  # one closer look, where it answers as many hints as crops of its cost would
_TILES = (CROP, (160, 128), (192, 192), _CROWD, (384, 224))
_LARGEST_TILE = 960 * 544
_FIRST_QUESTIONS_SHARE, _ORACLES_SHARE = 0.6, 0.2  # of a budget

_OVERLAP = 32
_HINT = 0.18  # a question's score from which the oracle is asked
_SURE, _SURE_SIZE = 0.6, 14  # a question's answer of this score and size needs no oracle
_MANY_HINTS = 30
_CROP_FACE = 40  # pixels


class NetworkSearch:
    def __init__(self, cpu: CpuBackend, budget: float) -> None:
        self._cpu, self._coverage, self._threshold = cpu, cpu.coverage, cpu.selection.threshold
        self.scale = min(1, SURE_FACE / max(cpu.coverage.min_face, 1))
        self._floor = min(self._threshold, TENTATIVE)
        self._viewer = Viewer(cpu, replace(cpu.selection, threshold=min(self._floor, _HINT)))
        self._viewer.prepare([*_SHEETS.values(), *_TILES])
        # The best first question is the closest look at the whole frame that leaves time to follow it up.
        pixels = _FIRST_QUESTIONS_SHARE * budget / self._viewer.seconds[_CROWD] * math.prod(_CROWD)
        fitted = [_shape_of(min(pixels, _LARGEST_TILE), aspect) for aspect in (16 / 9, 4 / 3)]
        self._tiles = [*_TILES, *fitted]
        self._viewer.prepare(fitted)

    def look(self, image: np.ndarray, region: Box, deadline: float, prior: Prior | None) -> Detections:
        longest, size = self._coverage.max_side, size_of(image)
        finest = min(self.scale, longest / max(size)) if longest else self.scale
        # At half the scale, a face too small to be found still leaves a hint.
        question, budget = finest / 2, deadline - time.perf_counter()
        self._viewer.forgive()
        shape = self._tile_for(region, question, budget)
        scale, tiles = min(finest, _fit(region, shape)), [region]
        if prior and prior.resumed and scale <= 0.85 * question:
            scale, shape = question, self._tile_for(region, question, budget, whole=False)
            tiles = _likeliest_first(_lattice(region, scale, shape), region, [], prior)
        found: list[Face] = []
        hints: list[Face] = []
        while True:
            last, done = scale > 0.85 * question, 0
            for tile in tiles:
                reserve = _ORACLES_SHARE * budget if hints and budget < math.inf else 0
                if tile is not region and not self._viewer.affords(shape, deadline - reserve):
                    break
                view = _view_around(tile, scale, shape, size)
                # This closer look replaces what a coarser one guessed, except of faces too large for a tile.
                hints = [each for each in hints if not each.centred_in(tile, each.side) or each.side * scale > 64]
                for face in self._viewer.show(image, [view], shape, shape)[0]:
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
        hints = sorted(
            set(self._distinct(found + hints)) - set(found), key=lambda each: abs(each.score - self._threshold)
        )
        if len(hints) > _MANY_HINTS and (everyone := self._whole_look(image, region, finest, len(hints), deadline)):
            found, hints = found + everyone, [each for each in hints if each.side * finest > _OVERLAP]
        verified, waiting = self._verify(image, hints, finest, deadline)
        return self._detections(found + verified + waiting, done == len(tiles) and not waiting)

    def recheck(self, image: np.ndarray, boxes: np.ndarray, deadline: float) -> tuple[Detections, int]:
        known = [Face(1, *box) for box in boxes.tolist()]
        verified, waiting = self._verify(image, known, self.scale, deadline)
        return self._detections(verified, not waiting), known.index(waiting[0]) if waiting else len(known)

    def close(self) -> None:
        self._cpu.close()

    def _whole_look(self, image: np.ndarray, region: Box, scale: float, hints: int, deadline: float) -> list[Face]:
        """In a crowd, looking everywhere is quicker than following each hint. Nothing, where it is not."""
        seconds, left = self._viewer.seconds, deadline - time.perf_counter()
        shape = self._tile_for(region, scale, left, whole=False)
        views = [_view_around(tile, scale, shape, size_of(image)) for tile in _lattice(region, scale, shape)]
        if seconds[shape] * len(views) > min(hints * seconds[_SHEETS[4]] / 4, left / 2):
            return []
        shown = [(view, face) for view in views for face in self._viewer.show(image, [view], shape, shape)[0]]
        return [face for view, face in shown if face.is_whole_in(view, 1 / scale, size_of(image))]

    def _tile_for(self, region: Box, scale: float, budget: float, whole: bool = True) -> Size:
        """Of those that leave time for more: the quickest to cover the region, or else the closest look at it whole."""
        seconds = self._viewer.seconds
        allowed = [each for each in self._tiles if seconds[each] < 0.75 * budget] or [CROP]
        if not whole:
            return min(allowed, key=lambda each: seconds[each] * len(_lattice(region, scale, each)))
        return max(allowed, key=lambda each: (min(_fit(region, each), 0.86 * scale), -seconds[each]))

    def _is_sure(self, face: Face, view: Box, scale: float, size: Size) -> bool:
        clear = face.score >= max(_SURE, self._threshold + 0.1) and face.side * scale >= _SURE_SIZE
        return clear and face.is_whole_in(view, 2 / scale, size)

    def _is_worth_asking(self, face: Face, prior: Prior | None) -> bool:
        wanted = 0.6 * self._coverage.min_face <= face.side <= 1.6 * self._coverage.max_face
        return (
            wanted
            and face.score >= min(_HINT, self._threshold)
            and (not prior or prior.part(face[1:]).max(initial=0) >= 1)
        )

    def _verify(
        self, image: np.ndarray, hints: list[Face], finest: float, deadline: float
    ) -> tuple[list[Face], list[Face]]:
        """What the oracle finds around the hints, in their order, and the hints that there was no time for."""
        found: list[Face] = []
        size, waiting = size_of(image), _Hints(hints)
        while waiting and (
            counts := [count for count, each in _SHEETS.items() if self._viewer.affords(each, deadline)]
        ):
            cell = shape = _CROWD
            views = [_view_around(waiting.first[1:], finest, _CROWD, size)]
            worth = self._viewer.seconds[_CROWD] / self._viewer.seconds[_SHEETS[4]] * 4
            if not (
                len(waiting) > worth
                and self._viewer.affords(_CROWD, deadline)
                and waiting.take_small(views[0], _CROP_FACE / finest, worth)
            ):
                cell, views = CROP, []
                while waiting and len(views) < counts[-1]:
                    views.append(waiting.take_crop(min(finest, _CROP_FACE / waiting.first.side)))
                shape = next(each for count, each in _SHEETS.items() if count >= len(views))
            for view, faces in zip(views, self._viewer.show(image, views, cell, shape), strict=True):
                pixel = (view[2] - view[0]) / cell[0]
                found += [
                    each
                    for each in faces
                    if each.centred_in(view, 29 * pixel) or each.is_whole_in(view, 4 * pixel, size)
                ]
        return found, waiting.faces

    def _distinct(self, faces: list[Face]) -> list[Face]:
        faces = sorted(faces, reverse=True)
        if len(faces) < 2:
            return faces
        return [
            faces[index] for index in nms(np.array(faces, np.float32)[:, 1:], self._cpu.selection.nms_iou, len(faces))
        ]

    def _detections(self, faces: list[Face], complete: bool) -> Detections:
        table = np.array(self._distinct([each for each in faces if each.score >= self._floor]), np.float32).reshape(
            -1, 5
        )
        return Detections(table[:, 1:], table[:, 0], complete=complete)


class _Hints:
    """Those still to be put to the oracle. One look answers all that it shows well."""

    def __init__(self, faces: list[Face]) -> None:
        self.faces = faces

    def __len__(self) -> int:
        return len(self.faces)

    @property
    def first(self) -> Face:
        return self.faces[0]

    def take_crop(self, scale: float) -> Box:
        first, half = self.first, CROP[0] / scale / 2
        x, y = (first.x1 + first.x2) / 2, (first.y1 + first.y2) / 2
        view = x - half, y - half, x + half, y + half
        self.faces = self._outside(view, 0.6 * first.side, 1.5 * first.side)
        return view

    def take_small(self, view: Box, largest: float, least_count: float) -> bool:
        rest = self._outside(view, 0, largest)
        if worthwhile := self.first.side < largest and len(self.faces) - len(rest) >= least_count:
            self.faces = rest
        return worthwhile

    def _outside(self, view: Box, smallest: float, largest: float) -> list[Face]:
        left, top, right, bottom = view
        return [
            each
            for each in self.faces[1:]
            if not (left < each.x1 < right and top < each.y1 < bottom)  # a quick test first, for crowds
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


def _likeliest_first(boxes: list[Box], region: Box, seen: list[Face], prior: Prior | None) -> list[Box]:
    """Faces come in groups, so smaller ones are likeliest near small ones, and failing that in the middle."""
    table, tiles = np.array(seen).reshape(-1, 5), np.array(boxes)
    centres, weights = (table[:, 1:3] + table[:, 3:]) / 2, table[:, 0] / (table[:, 4] - table[:, 2] + 1)
    inside = ((centres >= tiles[:, None, :2]) & (centres <= tiles[:, None, 2:])).all(axis=2)
    mass = inside @ weights - 1e-9 * abs(tiles[:, :2] + tiles[:, 2:] - np.add(region[:2], region[2:])).sum(axis=1)
    due = np.array([prior.part(box).max(initial=0) if prior else 1 for box in boxes])
    # What has waited longest comes first, so that a budget starves no place.
    return [boxes[index] for index in np.argsort(-(mass + due)) if due[index] >= 1]
