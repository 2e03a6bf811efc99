"""The one planner of passes, for every backend."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from trtface.contract import FaceSizes
from trtface.geometry.passes import Pass, Rectangle, Size, Window, enclosing, scale_size, scale_to_fit, window

SMALLEST_CANVAS = 32  # a side; vgg16's five pools leave nothing of less
LARGEST_CANVAS = 1920  # a side; what an engine of free size is built for
_TILE = (1920, 1088)  # bounds a pass's memory, and holds a 1080p frame
_TILE_OVERLAP = 192
_PYRAMID_STEP = 4
_ZONE_MARGIN = 64  # scaled pixels: a face of twice this side is whole in the window wherever in the zone its centre is
_PASS_COST = 160 * 160  # what a pass costs besides its canvas, in pixels of canvas


@dataclass(frozen=True)
class Canvases:
    """The input sizes that a backend takes, and the faces that its model finds in them."""

    faces: FaceSizes
    multiple: int = 1
    fixed: Size | None = None
    longest: float = math.inf


@dataclass(frozen=True)
class Coverage:
    """What the user asked to have searched."""

    max_side: int | None = None
    min_face: float = 0
    max_face: float = math.inf
    multi_scale: bool = False
    zones: tuple[Rectangle, ...] = ()  # the bounds of each; only faces whose centres are in them are wanted


@lru_cache(maxsize=256)
def plan_passes(image: Size, coverage: Coverage, canvases: Canvases) -> tuple[Pass, ...]:
    """The passes for an image of this size. Those of one scale stand together."""
    scale = min(1, coverage.max_side / max(image)) if coverage.max_side else 1
    if canvases.fixed:
        return (Pass(scale_size(image, min(scale, scale_to_fit(image, canvases.fixed))), canvases.fixed),)
    if coverage.multi_scale:
        return _paper_scales(image, scale, canvases)
    if coverage.max_side is None:
        scale = min(1, canvases.faces.reliable / max(coverage.min_face, 1))
    plans: list[tuple[Pass, ...]]
    if coverage.max_side is not None and max(scale_size(image, scale)) <= canvases.longest:
        plans = [(_whole(scale_size(image, scale), canvases),)]
    else:
        plans = [_pyramid(image, scale, coverage.max_face, canvases)]
    if zones := coverage.zones:
        plans += [_zoned(image, scale, each, coverage.max_face, canvases) for each in ((enclosing(zones),), zones)]
    return min(plans, key=lambda passes: sum(math.prod(each.canvas) + _PASS_COST for each in passes))


def _zoned(
    image: Size, scale: float, zones: tuple[Rectangle, ...], max_face: float, canvases: Canvases
) -> tuple[Pass, ...]:
    """A window round each zone, and the pyramid's coarser scales for the faces that a window would cut."""
    scaled = scale_size(image, scale)
    windows = [window(_times(zone, scale), _ZONE_MARGIN, scaled) for zone in zones]
    passes = [each for area in windows for each in _in_window(area, scaled, canvases)]
    if max_face * scale <= 1.5 * _ZONE_MARGIN:
        return tuple(passes)
    coarser = _pyramid(image, scale / _PYRAMID_STEP, max_face, canvases, 1.5 * _ZONE_MARGIN / _PYRAMID_STEP)
    # As between the pyramid's scales, a band of places and sizes is shared.
    finer = tuple(_times(_inset(area, _ZONE_MARGIN / 4, scaled), 1 / _PYRAMID_STEP) for area in windows)
    too_large = 0.75 * min(each.shorter_side_under for each in passes) / _PYRAMID_STEP
    return *passes, *(
        replace(each, windows=finer, too_large_for_windows=too_large) if each.scaled == coarser[0].scaled else each
        for each in coarser
    )


def _in_window(area: Window, scaled: Size, canvases: Canvases) -> list[Pass]:
    x, y, right, bottom = area
    tiles, passes = _tiles((right - x, bottom - y), canvases), []
    largest, whole = canvases.faces.largest if len(tiles) == 1 else _TILE_OVERLAP, _inset(area, 2, scaled)
    for tile in tiles:
        (across, down), (x1, y1, x2, y2) = tile.origin, tile.centres_within
        moved = Pass(scaled, tile.canvas, (x + across, y + down), centres_within=(x + x1, y + y1, x + x2, y + y2))
        passes.append(replace(moved, shorter_side_under=largest, boxes_within=whole))
    return passes


def _inset(area: Window, margin: float, picture: Size) -> Rectangle:
    """Only the edges that cut through the picture are kept."""
    x1, y1, x2, y2 = area
    near = (x1 + margin if x1 else -math.inf, y1 + margin if y1 else -math.inf)
    return *near, x2 - margin if x2 < picture[0] else math.inf, y2 - margin if y2 < picture[1] else math.inf


def _times(rectangle: Rectangle, scale: float) -> Rectangle:
    x1, y1, x2, y2 = rectangle
    return x1 * scale, y1 * scale, x2 * scale, y2 * scale


def _pyramid(image: Size, scale: float, max_face: float, canvases: Canvases, smallest: float = 0) -> tuple[Pass, ...]:
    passes: list[Pass] = []
    while True:
        scaled = scale_size(image, scale)
        tiles = _tiles(scaled, canvases)
        largest = canvases.faces.largest if len(tiles) == 1 else _TILE_OVERLAP
        last = (
            min(scaled) <= (canvases.faces.whole_image if len(tiles) == 1 else largest) or max_face * scale <= largest
        )
        under = math.inf if last else largest
        passes += [replace(tile, longer_side_over=smallest, shorter_side_under=under) for tile in tiles]
        if last:
            return tuple(passes)
        # Neighbouring scales share a band of sizes, so that no face falls between them.
        scale, smallest = scale / _PYRAMID_STEP, 0.75 * largest / _PYRAMID_STEP


def _paper_scales(image: Size, base: float, canvases: Canvases) -> tuple[Pass, ...]:
    """The multi-scale test of the authors' release. Its top scale is what fitted Caffe's memory."""
    top = math.sqrt((2**31 - 1) / 577 / math.prod(scale_size(image, base)))
    plain = min(1, top)
    small = 0.5 if top >= 0.75 else 0.5 * top
    further = [min(2, top) if top > 1 else (small + top) / 2]
    if top > 2:
        further += [*(2**power for power in range(2, math.ceil(math.log2(top)))), top]

    def at(scale: float) -> list[Pass]:
        scaled = scale_size(image, base * scale)
        return [_whole(scaled, canvases)] if max(scaled) <= canvases.longest else _tiles(scaled, canvases)

    passes = [replace(each, mirrored=mirrored) for mirrored in (False, True) for each in at(plain)]
    for scale in (small, *further):
        passes += [
            replace(each, shorter_side_under=100 * scale) if scale > 1 else replace(each, longer_side_over=30 * scale)
            for each in at(scale)
        ]
    return tuple(passes)


def _whole(scaled: Size, canvases: Canvases) -> Pass:
    width, height = (max(math.ceil(side / canvases.multiple) * canvases.multiple, SMALLEST_CANVAS) for side in scaled)
    return Pass(scaled, (width, height))


def _tiles(scaled: Size, canvases: Canvases) -> list[Pass]:
    if max(scaled) <= LARGEST_CANVAS and math.prod(scaled) <= math.prod(_TILE):
        return [_whole(scaled, canvases)]
    (width, columns), (height, rows) = map(_spans, scaled, _TILE if scaled[0] >= scaled[1] else _TILE[::-1])
    return [
        Pass(scaled, (width, height), (x, y), centres_within=(left, top, right, bottom))
        for y, top, bottom in rows
        for x, left, right in columns
    ]


def _spans(length: int, limit: int) -> tuple[int, list[tuple[int, float, float]]]:
    """Equal tiles along one axis: their side, and for each its start and the centres that it reports."""
    count = max(1, math.ceil((length - _TILE_OVERLAP) / (limit - _TILE_OVERLAP)))
    side = math.ceil(((length - _TILE_OVERLAP) / count + _TILE_OVERLAP) / 32) * 32
    margin = 0.4 * _TILE_OVERLAP  # under half, so that both tiles claim a face on the line and NMS keeps one
    starts = [index * (side - _TILE_OVERLAP) for index in range(count)]
    return side, [
        (start, start + margin if start else -math.inf, start + side - margin if start != starts[-1] else math.inf)
        for start in starts
    ]
