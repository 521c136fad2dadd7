"""Each form as part of a graph: from a matrix of inputs to scores in 64 bits."""

from functools import singledispatch
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.learners.tables import forms
from fitwright.learners.tables.forest import Forest, MedianForest
from fitwright.verbs.export.graph import Value, unsupported


@singledispatch
def applied(form: Any, x: Value) -> Value:
    raise unsupported(form)


@applied.register
def _linear(linear: forms.Linear, x: Value) -> Value:
    return x.cast(float) @ x.graph.constant(linear.weights) + linear.bias


@applied.register
def _net(net: forms.Net, x: Value) -> Value:
    x = x.cast(np.float32)
    for at, layer in enumerate(net.layers):
        x = (x.op("Relu") if at else x).op("Gemm", layer.weights, layer.bias)
    return x.cast(float)


@applied.register
def _chain(chain: forms.Chain, x: Value) -> Value:
    return applied(chain.second, applied(chain.first, x))


@applied.register
def _exponential(form: forms.Exponential, x: Value) -> Value:
    return x.cast(float).at_most(form.ceiling).op("Exp") * form.unit + form.origin


@applied.register
def _products(form: forms.Products, x: Value) -> Value:
    return x.graph.joined([x, *(x.take(each, 1).reduce("Prod", 2, False) for each in form.factors)])


@applied.register
def _kernel(kernel: forms.Kernel, x: Value) -> Value:
    if kernel.degree:
        products = x.cast(float) @ x.graph.constant(kernel.examples.T)
        return applied(kernel.head, (products * kernel.gamma + 1) ** kernel.degree)
    distances = _squared_distances(x, kernel.examples).at_least(0)
    return applied(kernel.head, (distances * -kernel.gamma).op("Exp"))


@applied.register
def _landmarks(form: forms.Landmarks, x: Value) -> Value:
    squares = _squared_distances(applied(form.metric, x), form.points) + 1e-6
    return squares.op("Abs").op("Sqrt").op("Neg").op("Exp")


@applied.register
def _neighbours(form: forms.Neighbours, x: Value) -> Value:
    graph, rows = x.graph, x.cast(float).new_axis(1)
    if form.power == 2:
        distances = _squared_distances(x, form.examples).at_least(0).op("Sqrt")
    elif form.power is None:
        distances = (~rows.equals(form.examples)).cast(float).reduce("Mean", 2, False)
    else:
        powers = (rows - form.examples).op("Abs") ** form.power
        distances = powers.reduce("Sum", 2, False) ** (1 / form.power)
    count = [min(form.k, len(form.examples))]
    distances, nearest = graph.several("TopK", [distances, count], [float, np.int64], largest=0)
    votes = graph.constant(form.weight, float).take(nearest)
    votes = votes / (distances + 1e-9) if form.by_distance else votes
    shares = (votes / votes.reduce("Sum")).new_axis(2)
    return (shares * graph.constant(form.targets).take(nearest)).reduce("Sum", 1, False)


@applied.register
def _gaussians(form: forms.Gaussians, x: Value) -> Value:
    pairs = zip(form.means, form.whiteners, strict=True)
    distances = [
        ((x.cast(float) - mean) @ whitener).reduce("SumSquare") for mean, whitener in pairs
    ]
    return x.graph.joined(distances) / -2 + form.offsets


@applied.register
def _independent(form: forms.Independent, x: Value) -> Value:
    count, total = len(form.means), x.graph.constant(form.counts.bias, float)
    if len(form.counts.weights):
        total = applied(form.counts, x.part(count, axis=1))
    if not count:
        return total
    numbers = x.part(0, count, 1).cast(float).new_axis(2)
    costs = (numbers - form.means) ** 2 / form.variances + np.log(form.variances)
    return total - costs.unless(numbers.op("IsNaN"), 0).reduce("Sum", 1, False) / 2


@applied.register
def _forest(forest: Forest, x: Value) -> Value:
    if forest.leaves.shape[1] == 1:
        return x.graph.adopted(forest.summing_node(), x.cast(float))
    return _leaves(forest, x).reduce("Sum", 1, False)


@applied.register
def _median_forest(form: MedianForest, x: Value) -> Value:
    graph, predictions = x.graph, _leaves(form.forest, x).take(0, 2)
    ordered, order = graph.several(
        "TopK", [predictions, [len(form.votes)]], [float, np.int64], largest=0
    )
    is_past = graph.constant(form.votes, float).take(order).running_sum(1) >= form.votes.sum() / 2
    return ordered.pick(is_past.cast(np.int32).op("ArgMax", axis=1))


def _leaves(forest: Forest, x: Value) -> Value:
    """By row, tree and output."""
    reached = x.graph.adopted(forest.locating_node(), x.cast(float))
    return x.graph.constant(forest.leaves).take(reached.cast(np.int64)).cast(float)


def _squared_distances(x: Value, points: Matrix) -> Value:
    x, squares = x.cast(float), np.square(points, dtype=float).sum(axis=1)
    return (x @ x.graph.constant(points.T)) * -2 + x.reduce("SumSquare") + x.alike(squares)
