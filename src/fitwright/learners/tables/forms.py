"""The stored forms of fitted functions, from a matrix of inputs to a matrix of scores.

NumPy computes in float64 here, so that a row scores the same alone as in a batch.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.learners.tables.runtime import Compiled, compiled

Form: TypeAlias = Callable[[Matrix], Matrix]


@stored("linear")
class Linear:
    weights: Matrix
    bias: Array

    @cached_property
    def _wide(self) -> Matrix:
        return self.weights.astype(np.float64)

    def __call__(self, x: Matrix) -> Matrix:
        scores = x @ self._wide
        scores += self.bias
        return np.asarray(scores)


@stored("net")
class Net(Compiled):
    """Linear layers with a ReLU between each two.

    ONNX Runtime packs constant weights once and sums each row in one order, so here float32 too
    gives a row the same score in any batch, at several times the speed.
    """

    layers: tuple[Linear, ...]

    def __call__(self, x: Matrix) -> Matrix:
        return self._run(x).astype(np.float64)

    @cached_property
    def _run(self) -> Form:
        from onnx.helper import make_node

        constants: dict[str, Array] = {}
        nodes, value = [], "x"
        for at, layer in enumerate(self.layers):
            constants |= {f"w{at}": layer.weights, f"b{at}": layer.bias}
            nodes.append(make_node("Gemm", [value, f"w{at}", f"b{at}"], [f"s{at}"]))
            is_last = at == len(self.layers) - 1
            value = "y" if is_last else f"h{at}"
            nodes.append(make_node("Identity" if is_last else "Relu", [f"s{at}"], [value]))
        return compiled(nodes, np.float32, constants)


@stored("chain")
class Chain:
    first: Form
    second: Form

    def __call__(self, x: Matrix) -> Matrix:
        return self.second(self.first(x))


@stored("exponential")
class Exponential:
    """From the logarithm of a positive amount back to the target."""

    origin: float
    unit: float
    ceiling: float  # on the logarithm: a far-out row must not run away

    def __call__(self, scores: Matrix) -> Matrix:
        return self.restore(np.exp(np.minimum(scores, self.ceiling)))

    def positive(self, y: Array) -> Array:
        return (y - self.origin) / self.unit

    def restore(self, amounts: Matrix) -> Matrix:
        return np.asarray(np.minimum(amounts, np.exp(self.ceiling)) * self.unit + self.origin)


@stored("products")
class Products:
    """The inputs, followed by products of them: one for each row of each matrix of `factors`."""

    factors: tuple[Matrix, ...]

    def __call__(self, x: Matrix) -> Matrix:
        return np.hstack([x, *(x[:, factors].prod(axis=2) for factors in self.factors)])


@stored("kernel")
class Kernel:
    """A weighted sum of similarities to stored examples."""

    examples: Matrix
    gamma: float
    degree: int | None  # of a polynomial kernel; None for the Gaussian kernel
    head: Linear

    def __call__(self, x: Matrix) -> Matrix:
        starts = range(0, len(x), 512)
        return np.vstack([self.head(self._similarities(x[at : at + 512])) for at in starts])

    def _similarities(self, x: Matrix) -> Matrix:
        x, examples = x.astype(float), self.examples.astype(float)
        products = x @ examples.T
        if self.degree:
            return np.asarray((self.gamma * products + 1) ** self.degree)
        distances = np.square(x).sum(axis=1)[:, None] + np.square(examples).sum(axis=1)
        return np.asarray(np.exp(-self.gamma * np.maximum(distances - 2 * products, 0)))


@stored("landmarks")
class Landmarks:
    """Laplace similarities to some points, after a linear map that sets what counts as near."""

    metric: Linear
    points: Matrix

    @cached_property
    def _padded(self) -> Matrix:
        points = self.points.astype(float)
        return np.vstack(
            [-2 * points.T, np.square(points).sum(axis=1) + 1e-6, np.ones(len(points))]
        )

    def __call__(self, x: Matrix) -> Matrix:
        mapped = self.metric(x)
        squares = (
            np.column_stack([mapped, np.ones(len(x)), np.square(mapped).sum(axis=1)]) @ self._padded
        )
        distances = np.sqrt(np.abs(squares, out=squares), out=squares)
        return np.asarray(np.exp(np.negative(distances, out=distances), out=distances))


@stored("neighbours")
class Neighbours:
    """The weighted mean target of the nearest stored examples."""

    examples: Matrix
    targets: Matrix
    weight: Array
    k: int
    power: float | None  # of the Minkowski distance; None for the Hamming distance
    by_distance: bool

    @cached_property
    def _index(self) -> Any:
        if self.power is None:  # a k-d tree needs a distance that follows the axes' order
            from sklearn.neighbors import BallTree

            return BallTree(self.examples, metric="hamming")
        from scipy.spatial import KDTree

        return KDTree(self.examples, leafsize=48)

    def __call__(self, x: Matrix) -> Matrix:
        k = min(self.k, len(self.examples))
        found = self._index.query(x, k, **({} if self.power is None else {"p": self.power}))
        distances, nearest = (part.reshape(len(x), k) for part in found)
        votes = self.weight[nearest] / (distances + 1e-9 if self.by_distance else 1)
        shares = votes / votes.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("nk,nko->no", shares, self.targets[nearest]))


@stored("gaussians")
class Gaussians:
    """The log density of a Gaussian for each class, plus an offset."""

    means: Matrix
    whiteners: Array
    offsets: Array

    def __call__(self, x: Matrix) -> Matrix:
        pairs = zip(self.means, self.whiteners, strict=True)
        distances = [np.square((x - mean) @ whitener).sum(axis=1) for mean, whitener in pairs]
        return np.asarray(self.offsets - np.column_stack(distances) / 2)


@stored("independent")
class Independent:
    """Naive Bayes log likelihoods: Gaussian for the leading inputs, where present; then counts."""

    means: Matrix
    variances: Matrix
    counts: Linear

    def __call__(self, x: Matrix) -> Matrix:
        numbers = x[:, : len(self.means)].astype(float)
        present, numbers = ~np.isnan(numbers), np.nan_to_num(numbers)
        constant = np.log(self.variances) + self.means**2 / self.variances
        varying = numbers**2 @ (1 / self.variances) - 2 * numbers @ (self.means / self.variances)
        return np.asarray(self.counts(x[:, len(self.means) :]) - (present @ constant + varying) / 2)
