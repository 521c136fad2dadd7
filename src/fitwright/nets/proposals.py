"""Selective search (Uijlings et al., 2013): regions that might be objects, found without learning.

An image is cut into small segments, and the two most alike neighbours are merged again and again.
Every region on the way is a proposal.
"""

import heapq
from collections.abc import Iterator

import numpy as np

from fitwright.core.arrays import Array, Matrix

WORKING_SIDE, SCALES = 200, (60, 200)
COLOUR_BINS, DIRECTIONS = 16, 8
MOST, THINNEST = 400, 5


def selective_search(image: Array) -> Matrix:
    """Corners of boxes, for bytes laid out as (height, width, channels)."""
    from skimage.segmentation import felzenszwalb

    every = max(1, round(np.sqrt(image.shape[0] * image.shape[1]) / WORKING_SIDE))
    small = image[::every, ::every]
    segmentations = (felzenszwalb(small, scale, sigma=0.8, min_size=40) for scale in SCALES)
    boxes = np.array([box for segments in segmentations for box in _merged(small, segments)])
    boxes = np.unique(
        boxes[(boxes[:, 2:] - boxes[:, :2] >= min(THINNEST, *small.shape[:2])).all(1)], axis=0
    )
    return np.asarray(every * np.random.default_rng(0).permutation(boxes)[:MOST], np.float32)


def _merged(image: Array, segments: Matrix) -> Iterator[list[int]]:
    from scipy.ndimage import find_objects

    sizes: list[int] = np.bincount(segments.ravel()).tolist()
    boxes = [[x.start, y.start, x.stop, y.stop] for y, x in find_objects(segments + 1)]
    looks = list(_histograms(image, segments))
    neighbours: list[set[int]] = [set() for _ in sizes]
    for one, other in ((segments[1:], segments[:-1]), (segments[:, 1:], segments[:, :-1])):
        for a, b in set(zip(one[one != other].tolist(), other[one != other].tolist(), strict=True)):
            neighbours[a].add(b)
            neighbours[b].add(a)

    def around(a: int, b: int) -> list[int]:
        return [*map(min, boxes[a][:2], boxes[b][:2]), *map(max, boxes[a][2:], boxes[b][2:])]

    def unlikeness(a: int, b: int) -> tuple[float, int, int]:
        """Colour and texture; and the terms for size and fill, which add up to the box's area."""
        left, top, right, bottom = around(a, b)
        shared = float(np.minimum(looks[a], looks[b]).sum())
        return (right - left) * (bottom - top) / segments.size - shared, a, b

    queue = sorted(unlikeness(a, b) for a, others in enumerate(neighbours) for b in others if a < b)
    gone: set[int] = set()
    while queue:
        _, a, b = heapq.heappop(queue)
        if a in gone or b in gone:
            continue
        gone |= {a, b}
        sizes.append(sizes[a] + sizes[b])
        looks.append((sizes[a] * looks[a] + sizes[b] * looks[b]) / sizes[-1])
        boxes.append(around(a, b))
        neighbours.append((neighbours[a] | neighbours[b]) - gone)
        for neighbour in neighbours[-1]:
            neighbours[neighbour].add(new := len(sizes) - 1)
            heapq.heappush(queue, unlikeness(neighbour, new))
    yield from boxes


def _histograms(image: Array, segments: Matrix) -> Matrix:
    """For each segment, shares of colours and of the directions of edges; each adds up to 1."""
    padded = np.pad(image.mean(axis=2), 1, "edge")
    angles = np.arctan2(padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2])
    directions = (angles / (2 * np.pi) * DIRECTIONS).round().astype(int) % DIRECTIONS
    count, channels = segments.max() + 1, image.shape[2]

    def shares(codes: Matrix, bins: int) -> Matrix:
        counts = np.bincount((segments * bins + codes).ravel(), minlength=count * bins).reshape(
            count, bins
        )
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    colours = (
        shares(plane // (256 // COLOUR_BINS), COLOUR_BINS) / channels
        for plane in image.transpose(2, 0, 1)
    )
    return np.hstack([*colours, shares(directions, DIRECTIONS)])
