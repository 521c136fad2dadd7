"""A multilayer perceptron in NumPy, so that tables need no PyTorch.

The learning rate is constant and the model is a running average of the weights. That does the
work of a decaying schedule without needing to know when training will be stopped.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.options import option
from fitwright.learners.tables.encoders.views import DENSE_HELP, DenseView
from fitwright.learners.tables.forms import Linear, Net
from fitwright.learners.tables.lesson import BOTH, Lesson, Round, table_method
from fitwright.learners.tables.methods.common import centred
from fitwright.metrics.links import activate, scores_of

FEWEST_STEPS, MOST_STEPS = 8, 64  # in a round, which is otherwise one pass over the rows


@dataclass(frozen=True)
class Mlp:
    width: int = option(128, "Units in each hidden layer.", ge=1, le=8192)
    depth: int = option(2, "Hidden layers.", ge=1, le=64)
    rounds: int = option(1000, "The most rounds; each is one pass, but 8 to 64 batches.", ge=1)
    batch_size: int = option(128, "Rows for each step.", ge=1)
    learning_rate: float = option(0.003, "AdamW's step size.", gt=0)
    weight_decay: float = option(0.05, "AdamW's pull of the weights towards zero.", ge=0)
    dropout: float = option(0.1, "The share of hidden units silenced in each step.", ge=0, lt=1)
    features: DenseView = option("spline", DENSE_HELP)


class Parameters:
    """All layers as views of one flat array, so that an optimiser step is a few array calls."""

    def __init__(self, sizes: list[int]) -> None:
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(sizes)]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.flat = np.zeros(ends[-1], np.float32)
        pieces = map(np.reshape, np.split(self.flat, ends[:-1]), shapes)
        self.layers = [(piece[:-1], piece[-1]) for piece in pieces]


class AdamW:
    def __init__(self, size: int, rate: float, decay: float) -> None:
        self.rate, self.decay, self.steps = rate, decay, 0
        self.mean, self.square = np.zeros((2, size), np.float32)

    def step(self, parameters: Array, gradient: Array) -> None:
        """Works in place, and uses `gradient` as scratch space."""
        self.steps += 1
        self.mean *= 0.9
        self.mean += gradient
        gradient *= gradient
        self.square *= 0.99
        self.square += gradient
        self.square += 1e-14  # keeps the root positive, and dead units out of slow subnormals
        np.sqrt(self.square, out=gradient)
        np.divide(self.mean, gradient, out=gradient)
        gradient *= self.rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        parameters *= 1 - self.rate * self.decay
        parameters -= gradient


def backpropagate(
    net: Parameters,
    gradient: Parameters,
    x: Matrix,
    masks: list[Matrix],
    lesson: Lesson,
    rows: Rows,
) -> None:
    """Fill `gradient` for the mean loss of these rows. Each mask scales one hidden layer."""
    inputs, slopes = [x], []
    for (weights, bias), mask in zip(net.layers, masks, strict=False):
        hidden = inputs[-1] @ weights
        hidden += bias
        slopes.append((hidden > 0) * mask)
        hidden *= slopes[-1]
        inputs.append(hidden)
    weights, bias = net.layers[-1]
    error = activate(lesson.link, inputs[-1] @ weights + bias) - lesson.y[rows]
    if lesson.objective == "absolute":
        error = np.sign(error)
    error = (error * (lesson.weight[rows, None] / len(rows))).astype(np.float32)
    for place in reversed(range(len(net.layers))):
        np.matmul(inputs[place].T, error, out=gradient.layers[place][0])
        error.sum(axis=0, out=gradient.layers[place][1])
        if place:
            error = np.dot(error, net.layers[place][0].T)
            error *= slopes[place - 1]


def _batches(count: int, size: int, random: np.random.Generator) -> Iterator[Rows]:
    while True:
        yield from random.permutation(count)[: count - count % size].reshape(-1, size)


@table_method("mlp", "Networks", BOTH, multilabel=True, patience=4, averages_folds=True)
def mlp(options: Mlp, lesson: Lesson) -> Iterator[Round]:
    """A small ReLU network, trained by AdamW with dropout and weight averaging."""
    view, random = lesson.view(options.features), np.random.default_rng(lesson.seed)
    x, mean = centred(view.x, lesson.weight)
    sizes = [x.shape[1], *[options.width] * options.depth, lesson.y.shape[1]]
    net, gradient, averaged = Parameters(sizes), Parameters(sizes), Parameters(sizes)
    for weights, _ in net.layers[:-1]:
        weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
    net.layers[-1][1][:] = scores_of(lesson.link, lesson.mean)
    optimiser = AdamW(len(net.flat), options.learning_rate, options.weight_decay)
    size = min(options.batch_size, len(x))
    batches = _batches(len(x), size, random)
    # Drawing fresh masks would cost as much as a layer; windows into one long mask do as well.
    kept = random.random((size + 1024) * options.width, np.float32) >= options.dropout
    noise = kept / np.float32(1 - options.dropout)
    steps = int(np.clip(len(x) // size, FEWEST_STEPS, MOST_STEPS))
    for _ in range(options.rounds):
        for starts in random.integers(1024 * options.width, size=(steps, options.depth)):
            masks = [noise[at : at + size * options.width].reshape(size, -1) for at in starts]
            rows = next(batches)
            backpropagate(net, gradient, x[rows], masks, lesson, rows)
            optimiser.step(net.flat, gradient.flat)
            if optimiser.steps % 4 == 0:
                averaged.flat += 8 / (optimiser.steps / 4 + 7) * (net.flat - averaged.flat)
        optimiser.mean[np.abs(optimiser.mean) < 1e-20] = 0  # dead units again
        layers = [Linear(weights.copy(), bias.copy()) for weights, bias in averaged.layers]
        layers[0].bias[:] -= mean @ layers[0].weights
        yield Round.of(view.predictor(Net(tuple(layers))))
