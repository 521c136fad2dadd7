"""Finding copies among pictures, even after they were resized or saved again."""

import numpy as np

from fitwright.core.arrays import Array, Matrix

SIDE, LOOKED_AT = 12, 48
NEAR = 0.03  # of the usual distance between two sketches
PROJECTIONS, NEIGHBOURS = 6, 4


def sketched(pictures: Array) -> Matrix:
    """Each picture's mean brightness in the cells of a coarse grid."""
    sketches = pictures[:, :: 1 + pictures.shape[1] // (2 * LOOKED_AT)]
    sketches = sketches[:, :, :: 1 + pictures.shape[2] // (2 * LOOKED_AT)]
    rows, columns = (_averaging(length) for length in sketches.shape[1:3])
    columns = np.repeat(columns, pictures.shape[3], axis=1) / pictures.shape[3]
    flat = sketches.reshape(*sketches.shape[:2], -1).astype(np.float32)
    return np.asarray(rows @ flat @ columns.T).reshape(len(pictures), len(rows) * len(columns))


def _averaging(length: int) -> Matrix:
    cells = np.arange(length) * min(SIDE, length) // length
    members = cells == np.arange(cells[-1] + 1)[:, None]
    return np.asarray(members / members.sum(axis=1, keepdims=True), np.float32)


def copies(sketches: Matrix) -> Array:
    """The same number for those that are nearly equal.

    A projection never lengthens a distance, so a tree over a few of them finds the candidates.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    one, other = sketches[random.integers(len(sketches), size=(2, 500))]
    reach = NEAR * np.median(np.linalg.norm(one - other, axis=1)) + 1e-6
    axes = np.linalg.svd(one - other, full_matrices=False)[2][:PROJECTIONS]
    # Equal points are merged first: a tree cannot divide them.
    _, firsts, places = np.unique(
        sketches.astype(float) @ random.random(sketches.shape[1]),
        return_index=True,
        return_inverse=True,
    )
    points, count = sketches[firsts] @ axes.T, len(firsts)
    _, neighbours = KDTree(points).query(points, NEIGHBOURS + 1, distance_upper_bound=reach)
    rows, ranks = np.nonzero(neighbours[:, 1:] < count)
    others = neighbours[rows, 1 + ranks]
    is_near = np.linalg.norm(sketches[firsts[rows]] - sketches[firsts[others]], axis=1) <= reach
    links = coo_array((np.ones(is_near.sum()), (rows[is_near], others[is_near])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1][places], np.int64)
