"""`compress` for a user's own `torch.nn.Module`. Importing this imports PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from fitwright.api.tensors import Tensors
from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.method import Choice
from fitwright.learners.compression.methods import LAST
from fitwright.learners.compression.tutor import Pupil, Tutor
from fitwright.nets.anatomy import copied
from fitwright.training.hardware import Hardware
from fitwright.training.options import Machine
from fitwright.verbs.compress.workshop import Piece

RATE, READING_SHARE = 1e-3, 0.2


def compress_module(
    module: nn.Module,
    data: Any,
    steps: Sequence[Choice],
    budget: Budget,
    machine: Machine,
    seed: int,
) -> nn.Module:
    """A changed copy. Whole-number targets are classes, and the outputs their raw scores."""
    if not steps or {step.name for step in steps} & set(LAST):
        raise FitwrightError(f"For your own network, name methods other than {listing(LAST)}.")
    if (first := next(module.parameters(), None)) is None:
        raise FitwrightError("The network has no weights to compress.")
    hardware = Hardware.of(machine.device, machine.precision)
    given = Tensors.of(data, first.dtype, "the data", READING_SHARE * budget.seconds)
    if given.y is None:
        raise FitwrightError("The data needs targets: give (x, y), a Dataset or a DataLoader.")
    net = copied(module).to(hardware.device).eval().requires_grad_(True)
    try:
        link, y = _encoded(net(given.x[:2].to(hardware.device)), given.y)
    except RuntimeError as error:
        raise FitwrightError(f"The network cannot take these inputs: {error}") from error
    examples = lambda rows: [given.x[rows]], y, 0 * y, np.ones(len(y))
    piece = Piece(Pupil(net, Tutor(net, *examples, link, RATE, False, hardware, seed)))
    for done, step in enumerate(steps):
        piece = piece.after(step, budget.within(budget.left / (len(steps) - done)))
    made: nn.Module = piece.pupil.net
    return made.to(first.device).train(module.training)


def _encoded(scores: Any, targets: torch.Tensor) -> tuple[str, Matrix]:
    """The link, and the targets laid out like the scores."""
    y = targets.reshape(len(targets), -1).numpy()
    outputs = scores.shape[1] if getattr(scores, "ndim", 0) == 2 else 0
    if outputs == y.shape[1]:
        return "sigmoid" if np.isin(y, (0, 1)).all() else "identity", y.astype("f4")
    if y.shape[1] > 1 or not np.isin(y, range(outputs)).all():
        raise FitwrightError(
            "The network must give a matrix, with a column for each class or each target."
        )
    return "softmax", (y == np.arange(outputs)).astype("f4")
