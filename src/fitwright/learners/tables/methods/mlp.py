"""A multilayer perceptron in NumPy, so that tables need no PyTorch.

The learning rate is constant and the model is a running average of the weights. That does the
work of a decaying schedule without needing to know when training will be stopped. Each input has
a gate that learns faster, and decays faster, than the weights: useless inputs are soon shut off.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.options import option
from fitwright.learners.tables.encoders.base import encode_all
from fitwright.learners.tables.encoders.views import DENSE_HELP, DenseView
from fitwright.learners.tables.forms import Chain, Linear, Net
from fitwright.learners.tables.lesson import BOTH, Lesson, Round, table_method
from fitwright.learners.tables.methods.common import MULTIPLICATIVE_HELP, positive_scale
from fitwright.metrics.links import activate, scores_of

FEWEST_STEPS, MOST_STEPS = 8, 64  # in a round, which is otherwise one pass over the rows
GATE_PACE = 8


@dataclass(frozen=True)
class Mlp:
    width: int = option(128, "Units in each hidden layer.", ge=1, le=8192)
    depth: int = option(2, "Hidden layers.", ge=1, le=64)
    rounds: int = option(1000, "The most rounds; each is one pass, but 8 to 64 batches.", ge=1)
    batch_size: int = option(128, "Rows for each step.", ge=1)
    learning_rate: float = option(0.003, "AdamW's step size.", gt=0, le=0.1)
    weight_decay: float = option(0.3, "AdamW's pull of the weights towards zero.", ge=0, le=1)
    dropout: float = option(0.1, "The share of hidden units silenced in each step.", ge=0, lt=1)
    features: DenseView = option("spline", DENSE_HELP)
    multiplicative: bool = option(False, MULTIPLICATIVE_HELP)


class Parameters:
    """Gates and layers as views of one flat array, so that a step is a few array calls."""

    def __init__(self, sizes: list[int]) -> None:
        shapes = [(1, sizes[0]), *((inputs + 1, outputs) for inputs, outputs in pairwise(sizes))]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.flat = np.zeros(ends[-1], np.float32)
        (self.gates,), *pieces = map(np.reshape, np.split(self.flat, ends[:-1]), shapes)
        self.layers = [(piece[:-1], piece[-1]) for piece in pieces]

    def as_net(self, input_mean: Array) -> Net:
        (weights, bias), *rest = self.layers
        gated = weights * self.gates[:, None]
        later = (Linear(weights.copy(), bias.copy()) for weights, bias in rest)
        return Net((Linear(gated, bias - input_mean @ gated), *later))


class AdamW:
    def __init__(self, size: int, rate: float, decay: float) -> None:
        self.rate, self.decay, self.steps = rate, decay, 0
        self.mean, self.square = np.zeros((2, size), np.float32)

    def step(self, net: Parameters, gradient: Parameters) -> None:
        """Works in place, and uses `gradient` as scratch space."""
        self.steps += 1
        change = gradient.flat
        self.mean *= 0.9
        self.mean += change
        change *= change
        self.square *= 0.99
        self.square += change
        self.square += 1e-14  # keeps the root positive, and dead units out of slow subnormals
        np.sqrt(self.square, out=change)
        np.divide(self.mean, change, out=change)
        change *= self.rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        gradient.gates *= GATE_PACE
        net.gates *= 1 - self.rate * self.decay * (GATE_PACE - 1)
        net.flat *= 1 - self.rate * self.decay
        net.flat -= change


def _slope(lesson: Lesson, scores: Matrix, rows: Rows) -> Matrix:
    """Of each row's loss, with respect to its scores."""
    if lesson.objective == "tweedie":
        root = np.exp(np.clip(scores, -10, 10) / 2)
        return np.asarray(root - lesson.y[rows] / root)
    error = activate(lesson.link, scores) - lesson.y[rows]
    return np.asarray(np.sign(error) if lesson.objective == "absolute" else error)


def backpropagate(
    net: Parameters,
    gradient: Parameters,
    x: Matrix,
    masks: list[Matrix],
    lesson: Lesson,
    rows: Rows,
) -> None:
    """Fill `gradient` for the mean loss of these rows. Each mask scales one hidden layer."""
    inputs, slopes, hidden = [x], [], x * net.gates
    for (weights, bias), mask in zip(net.layers, masks, strict=False):
        hidden = hidden @ weights
        hidden += bias
        slopes.append((hidden > 0) * mask)
        hidden *= slopes[-1]
        inputs.append(hidden)
    weights, bias = net.layers[-1]
    error = _slope(lesson, hidden @ weights + bias, rows)
    error = (error * (lesson.weight[rows, None] / len(rows))).astype(np.float32)
    for place in reversed(range(len(net.layers))):
        np.matmul(inputs[place].T, error, out=gradient.layers[place][0])
        error.sum(axis=0, out=gradient.layers[place][1])
        if place:
            error = np.dot(error, net.layers[place][0].T)
            error *= slopes[place - 1]
    ungated = gradient.layers[0][0]
    np.einsum("ij,ij->i", ungated, net.layers[0][0], out=gradient.gates)
    ungated *= net.gates[:, None]


def _batches(count: int, size: int, random: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from random.permutation(count)[: count - count % size].reshape(-1, size)


@table_method("mlp", "Networks", BOTH, multilabel=True, patience=4, averages_folds=True)
def mlp(options: Mlp, lesson: Lesson) -> Iterator[Round]:
    """A small ReLU network with gated inputs, trained by AdamW with weight averaging."""
    view, random = lesson.view(options.features), np.random.default_rng(lesson.seed)
    x, mean = view.x, view.x.mean(axis=0)
    if scale := positive_scale(lesson) if options.multiplicative else None:
        lesson = replace(lesson, y=scale.positive(lesson.y), objective="tweedie")
    sizes = [x.shape[1], *[options.width] * options.depth, lesson.y.shape[1]]
    net, gradient, averaged = Parameters(sizes), Parameters(sizes), Parameters(sizes)
    net.gates[:] = 1
    for weights, _ in net.layers[:-1]:
        weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
    net.layers[-1][1][:] = 0 if scale else scores_of(lesson.link, lesson.mean)
    optimiser = AdamW(len(net.flat), options.learning_rate, options.weight_decay)
    size = min(options.batch_size, len(x))
    batches = _batches(len(x), size, random)
    # Drawing fresh masks would cost as much as a layer; windows into one long mask do as well.
    kept = random.random((size + 1024) * options.width, np.float32) >= options.dropout
    noise = kept / np.float32(1 - options.dropout)
    steps = int(np.clip(len(x) // size, FEWEST_STEPS, MOST_STEPS))

    def held_out(form: Net) -> Matrix:
        """In NumPy, since compiling a net that is used once would cost more than it saves."""
        assert lesson.held_out is not None
        hidden = encode_all(view.encoders, lesson.held_out)
        for layer in form.layers:
            scores = hidden @ layer.weights + layer.bias
            hidden = np.maximum(scores, 0)
        return scale(scores) if scale else activate(lesson.link, scores)

    for _ in range(options.rounds):
        for starts in random.integers(1024 * options.width, size=(steps, options.depth)):
            masks = [noise[at : at + size * options.width].reshape(size, -1) for at in starts]
            rows = next(batches)
            backpropagate(net, gradient, x[rows] - mean, masks, lesson, rows)
            optimiser.step(net, gradient)
            if optimiser.steps % 4 == 0:
                averaged.flat += 8 / (optimiser.steps / 4 + 7) * (net.flat - averaged.flat)
        for values in (optimiser.mean, net.flat):
            values[np.abs(values) < 1e-15] = 0  # subnormals again
        form = averaged.as_net(mean)
        yield Round(
            partial(view.predictor, Chain(form, scale) if scale else form), partial(held_out, form)
        )
