"""The stored forms of fitted functions, from a matrix of inputs to a matrix of scores.

They compute in float64, so that a row scores the same alone as in a batch.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored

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
class Net:
    """Linear layers with a ReLU between each two."""

    layers: tuple[Linear, ...]

    def __call__(self, x: Matrix) -> Matrix:
        for layer in self.layers[:-1]:
            x = layer(x)
            np.maximum(x, 0, out=x)
        return self.layers[-1](x)


@stored("chain")
class Chain:
    first: Form
    second: Form

    def __call__(self, x: Matrix) -> Matrix:
        return self.second(self.first(x))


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

        return KDTree(self.examples)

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
