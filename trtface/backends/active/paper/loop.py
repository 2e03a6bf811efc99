"""The compiled search: ask the question of the highest Gini gain, update the posterior, and stop when little is left.

Faces are a Poisson process, and a node holds the expected number in its cell for each size interval. An answer
multiplies that by the likelihood ratio and changes no other node, so a heap replaces the paper's walk over the tree,
and finding a face needs no restart.
"""

from typing import NamedTuple

import numpy as np

from trtface.backends.active.paper.cascade import Integrals, ScaledCascade, ask, confirm
from trtface.backends.active.paper.compiled import compiled
from trtface.backends.active.paper.edges import bin_of, proportion
from trtface.backends.active.paper.model import Tables
from trtface.backends.active.paper.poses import FAMILIES, FIRST_SIZE, INTERVALS, LEAF_LEVEL, LEVELS, SIZE_STEP, SMALLEST

FACES_A_PIXEL = 1e-4  # the paper's rate
SURE_VOTES = 9  # of `confirm`'s 27, for a face to be taken out of the search
_VOTES_TO_CENTRE = 3
ORACLE, _SPLIT = FAMILIES, FAMILIES + 1  # what is done next at a node, if not one of the edge families
_MOST_QUESTIONS = 3  # of a node, before its children have their turn
_EVERY, _PROMISING = 4, 0.3  # a leaf asks at one size in this many, and climbs from this share of the stages
_MOST_FACES = 4096
_AT_ONCE = 1e30
_ORACLE_WORTH = 0.25  # one call, in the units of the distances between densities
X, Y, LEVEL, ASKED, COUNT, NEXT = range(6)
NODES, WAITING, FACES, CALLS, STEPS = range(5)


class Tree(NamedTuple):
    """Only its frontier is kept."""

    nodes: np.ndarray  # by the columns above; ASKED has a bit for each family
    mass: np.ndarray  # (nodes, intervals)
    heap: np.ndarray  # node numbers
    gains: np.ndarray  # beside them
    counts: np.ndarray  # by NODES to STEPS
    left: np.ndarray  # (1,): the mass of the whole frontier
    faces: np.ndarray  # x, y, side and votes
    trace: np.ndarray  # for pictures, if it has rows: x, y, level and family of each step

    @staticmethod
    def empty(width: int, height: int, traced: int = 0) -> "Tree":
        room = (width + 64) * (height + 64) // 3 + 64
        return Tree(
            np.empty((room, 6), np.int32),
            np.empty((room, INTERVALS)),
            np.empty(room, np.int32),
            np.empty(room),
            np.zeros(5, np.int64),
            np.zeros(1),
            np.empty((_MOST_FACES, 4)),
            np.empty((traced, 4), np.int32),
        )


@compiled
def plant(tree: Tree, tables: Tables, image: Integrals, shares: np.ndarray) -> None:
    """A uniform prior over the places that a face's centre can have. `shares` splits it among the intervals."""
    tree.counts[:], tree.left[0], level = 0, 0, LEVELS - 1
    for y in range(0, image.height, 1 << level):
        for x in range(0, image.width, 1 << level):
            _add(tree, tables, image, x, y, level, shares, FACES_A_PIXEL * 4**level)


@compiled
def advance(
    tree: Tree, tables: Tables, cascade: ScaledCascade, image: Integrals, edges: np.ndarray, steps: int, enough: float
) -> bool:
    """Take up to this many steps, and pause after a face. True when at most `enough` faces are still expected."""
    nodes, mass, counts = tree.nodes, tree.mass, tree.counts
    for _ in range(steps):
        if counts[WAITING] == 0 or tree.left[0] <= enough or counts[FACES] == len(tree.faces):
            return True
        node, faces = _pop(tree), counts[FACES]
        x, y, level, family = nodes[node, X], nodes[node, Y], nodes[node, LEVEL], nodes[node, NEXT]
        tree.left[0] -= _total(mass, node)
        if family == _SPLIT:
            half = 1 << level - 1
            for child in range(4):
                _add(tree, tables, image, x + child % 2 * half, y + child // 2 * half, level - 1, mass[node], 0.25)
            continue
        if counts[STEPS] < len(tree.trace):
            for column, value in enumerate((x, y, level, family)):
                tree.trace[counts[STEPS], column] = value
        counts[STEPS] += 1
        if family == ORACLE:
            _consult(tree, cascade, image, node)
        else:
            answer = bin_of(proportion(edges, x, y, level, family))
            for interval in range(INTERVALS):
                mass[node, interval] *= tables.ratios[level, family, answer, interval]
            nodes[node, ASKED] |= 1 << family
            nodes[node, COUNT] += 1
        _offer(tree, tables, node)
        if counts[FACES] > faces:
            break
    return False


@compiled
def _consult(tree: Tree, cascade: ScaledCascade, image: Integrals, node: int) -> None:
    """The oracle, for the likeliest interval that this cell is a leaf for. Neighbours take turns at its sizes."""
    level, interval = tree.nodes[node, LEVEL], _likeliest_leaf(tree, node)
    x, y = tree.nodes[node, X] + (1 << level) // 2, tree.nodes[node, Y] + (1 << level) // 2
    tree.mass[node, interval] = 0
    turn = (x >> level) + 2 * (y >> level)
    for size in range(FIRST_SIZE[interval], FIRST_SIZE[interval + 1]):
        if (size + turn) % _EVERY == 0 and not _is_taken(tree, x, y, cascade.sizes[size]):
            _climb(tree, cascade, image, x, y, size)


@compiled
def _climb(tree: Tree, cascade: ScaledCascade, image: Integrals, x: int, y: int, size: int) -> None:
    """Near a face the cascade gets further before it refuses, so a late refusal is followed uphill."""
    passed, stages = ask(cascade, image, x, y, size), len(cascade.stages)
    tree.counts[CALLS] += passed >= 0
    before, step = _PROMISING * stages, max(1, round(cascade.sizes[size] / 20))
    while before < passed < stages:
        before, here = passed, (x, y, size)
        for across, down, larger in ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)):
            near = here[0] + step * across, here[1] + step * down, here[2] + larger
            answer = ask(cascade, image, near[0], near[1], near[2])
            tree.counts[CALLS] += answer >= 0
            if answer > passed:
                passed, (x, y, size) = answer, near
    if passed == stages and tree.counts[FACES] < len(tree.faces):
        face = tree.faces[tree.counts[FACES]]
        tree.counts[CALLS] += confirm(cascade, image, x, y, size, face)
        # The climb ends at the rim of the poses that pass, so count again in the middle.
        if face[3] >= _VOTES_TO_CENTRE:
            size = round(np.log(face[2] / SMALLEST) / np.log(SIZE_STEP))
            tree.counts[CALLS] += confirm(cascade, image, round(face[0]), round(face[1]), size, face)
        tree.counts[FACES] += face[3] > 0


@compiled
def _is_taken(tree: Tree, x: int, y: int, side: int) -> bool:
    faces = tree.faces
    for index in range(tree.counts[FACES]):
        reach = 0.3 * faces[index, 2]
        near = abs(x - faces[index, 0]) < reach and abs(y - faces[index, 1]) < reach
        if near and faces[index, 3] >= SURE_VOTES and side < 1.6 * faces[index, 2]:
            return True
    return False


@compiled
def _likeliest_leaf(tree: Tree, node: int) -> int:
    best, most = -1, 0.0
    for interval in range(INTERVALS):
        each = tree.mass[node, interval] / (FIRST_SIZE[interval + 1] - FIRST_SIZE[interval])
        if LEAF_LEVEL[interval] == tree.nodes[node, LEVEL] and each > most:
            best, most = interval, each
    return best


@compiled
def _total(mass: np.ndarray, node: int) -> float:
    return mass[node, 0] + mass[node, 1] + mass[node, 2] + mass[node, 3]


@compiled
def _add(
    tree: Tree, tables: Tables, image: Integrals, x: int, y: int, level: int, mass: np.ndarray, share: float
) -> None:
    node, side = tree.counts[NODES], 1 << level
    room = min(x + side, y + side, image.width - x, image.height - y)  # for half a face, at the best place in the cell
    for interval in range(INTERVALS):
        fits = 2 * room >= SMALLEST * (1 + interval / 2)
        tree.mass[node, interval] = share * mass[interval] * fits
    if _total(tree.mass, node) > 0:
        tree.nodes[node, X], tree.nodes[node, Y], tree.nodes[node, LEVEL] = x, y, level
        tree.nodes[node, ASKED] = tree.nodes[node, COUNT] = 0
        tree.counts[NODES] += 1
        _offer(tree, tables, node)


@compiled
def _offer(tree: Tree, tables: Tables, node: int) -> None:
    """Queue a node with its best next step."""
    mass, level, total = tree.mass, tree.nodes[node, LEVEL], _total(tree.mass, node)
    if total <= 0:
        return
    tree.left[0] += total
    best, gain, interval = _SPLIT, _AT_ONCE, _likeliest_leaf(tree, node)
    if level > 1 and tree.nodes[node, COUNT] < _MOST_QUESTIONS:
        # The paper's equation 10, with the chance of a face in the cell shared out among the intervals.
        chance, gain = 1 / (1 + total), 0.0
        for family in range(FAMILIES):
            if not tree.nodes[node, ASKED] >> family & 1:
                own = 0.0
                for one in range(INTERVALS):
                    against = tables.distances[level, family, 0, 1 + one]
                    for other in range(one):
                        against += mass[node, other] * tables.distances[level, family, 1 + other, 1 + one]
                    own += mass[node, one] * against
                if own > gain:
                    best, gain = family, own
        gain = gain * chance**2 if best != _SPLIT else _AT_ONCE
    elif interval >= 0:
        # Its answer is certain, but it costs a call for each size.
        best, gain = ORACLE, _ORACLE_WORTH * mass[node, interval] / (FIRST_SIZE[interval + 1] - FIRST_SIZE[interval])
    tree.nodes[node, NEXT] = best
    _push(tree, node, gain)


@compiled
def _push(tree: Tree, node: int, gain: float) -> None:
    heap, gains, at = tree.heap, tree.gains, tree.counts[WAITING]
    tree.counts[WAITING] += 1
    while at > 0 and gains[(at - 1) // 2] < gain:
        heap[at], gains[at] = heap[(at - 1) // 2], gains[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at], gains[at] = node, gain


@compiled
def _pop(tree: Tree) -> int:
    heap, gains, top, at = tree.heap, tree.gains, tree.heap[0], 0
    tree.counts[WAITING] -= 1
    last = tree.counts[WAITING]
    while 2 * at + 1 < last:
        child = 2 * at + 1
        child += child + 1 < last and gains[child + 1] > gains[child]
        if gains[child] <= gains[last]:
            break
        heap[at], gains[at] = heap[child], gains[child]
        at = child
    heap[at], gains[at] = heap[last], gains[last]
    return top
