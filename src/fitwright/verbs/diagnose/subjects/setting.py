"""A user's network with its data, its loss and its optimizer, and how to read its output."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.data.readers.memory import without_torch
from fitwright.data.target import Classes, Quantity
from fitwright.metrics.links import activate
from fitwright.model.calibration import Calibration, fit_calibration, unchanged
from fitwright.nets.anatomy import copied
from fitwright.report.blocks import rough
from fitwright.training.hardware import Hardware
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.subjects.habits import Optimizing
from fitwright.verbs.diagnose.subjects.surgery import StandIn, moments

_PASSING = (
    "View", "Squeeze", "Unsqueeze", "Reshape", "UnsafeView", "Alias", "Clone",
    "Select", "Slice", "Index", "Clamp", "ToCopy",
)  # fmt: skip
_FOR_AMOUNTS = ("mse", "l1", "smoothl1", "huber")
_OF_CHANCES = ("bce", "binarycrossentropy")
_LIKELIHOODS = (
    "crossentropy",
    "nll",
    "bcewithlogits",
    "binarycrossentropywithlogits",
    *_OF_CHANCES,
)
SAMPLE_ROWS, VALUES_AT_ONCE = 4000, 2**21
LOUD, FAINT = 10, 0.02  # an input's spread or mean
OFF_CENTRE = 2  # the usual mean, in spreads
UsersLoss: TypeAlias = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Setting:
    """`x` and `y` have all of the case's rows, as the user gave them."""

    case: Case
    net: nn.Module  # as each training starts
    x: Tensor
    y: Tensor
    loss: UsersLoss | None  # None is the usual one for the target
    optimizer: Optimizing
    epochs: int
    batch_size: int
    hardware: Hardware
    columns: tuple[str, ...]  # of a flat input, as the case's table names them

    @cached_property
    def sample(self) -> Tensor:
        most = np.clip(8 * VALUES_AT_ONCE // self.x[0].numel(), 8, SAMPLE_ROWS)
        return self.x[self.case.some(self.case.train, int(most))]

    def output_of(self, net: nn.Module) -> Tensor:
        """For two rows, with its graph."""
        with torch.enable_grad():
            return copied(net).eval()(self.sample[:2].to(self.hardware.device))  # type: ignore[no-any-return]

    def squashing(self, net: nn.Module) -> str:
        """Softmax, Sigmoid or LogSoftmax if that makes its output, as a module or as a function."""
        node = (output := self.output_of(net)).grad_fn
        while node is not None and node.name().startswith(_PASSING):
            node = node.next_functions[0][0]
        name = node.name().partition("Backward")[0] if node is not None else ""
        if name in ("Softmax", "Sigmoid", "LogSoftmax"):
            return "Sigmoid" if name == "Softmax" and output[0].numel() == 1 else name
        return "Sigmoid" * (self.loss_name in _OF_CHANCES and not isinstance(net, StandIn))

    def predicted(self, net: nn.Module, x: Tensor, loss: UsersLoss | None) -> Matrix:
        """For a net that was trained with that loss. The tilt of its class weights is undone."""
        target, squashed = self.case.target, self.squashing(net)
        size = max(self.batch_size, VALUES_AT_ONCE // 8 // x[0].numel())
        with torch.no_grad():
            output = torch.cat(
                [net.eval()(each.to(self.hardware.device)) for each in x.split(size)]
            )
            scores = self.scores(output, squashed)
            if target.link == "softmax" and (weight := getattr(loss, "weight", None)) is not None:
                scores = scores - self.scores(weight.clamp(min=1e-9).log()[None], "")
        return activate(target.link, scores.cpu().double().numpy())

    def calibration(self, rows: Rows, predicted: Matrix, loss: UsersLoss | None) -> Calibration:
        """Only a plain likelihood leaves the outputs on the scale of probabilities."""
        case, settings = self.case, ("weight", "pos_weight", "label_smoothing")
        is_tilted = any(np.any(without_torch(getattr(loss, name, None))) for name in settings)
        is_plain = loss is None or (self.loss_name in _LIKELIHOODS and not is_tilted)
        if is_plain or not np.isfinite(predicted).all():
            return unchanged(case.target.link)
        return fit_calibration(case.target.link, predicted, case.y[rows], case.weight[rows])

    def scores(self, output: Tensor, squashed: str) -> Tensor:
        """The output as scores in the case's layout."""
        target, output = self.case.target, output.reshape(len(output), -1).float()
        if isinstance(target, Quantity):
            return (output - target.center) / target.scale
        if squashed == "Softmax":
            output = output.clamp(min=1e-30).log()
        elif squashed == "Sigmoid":
            output = output.clamp(1e-30, 1 - 1e-7).logit()
        if len(target.names) > 1 or output.shape[1] == 1:
            return output
        present = output[:, [int(label) for label in target.labels[0]]]
        return present.diff() if target.positive else present

    @cached_property
    def loss_name(self) -> str:
        name: str = getattr(self.loss, "__name__", type(self.loss).__name__)
        return name.lower().replace("_", "").removesuffix("loss")

    def signs(self) -> Iterator[Sign]:
        if sentence := self._pairing():
            yield Sign("loss-pairing", sentence)
        if self.x.is_floating_point():
            yield from self._of_the_inputs()
        target = self.case.target
        if (
            isinstance(target, Quantity)
            and not FAINT < max(target.scale, abs(target.center)) < 2 * LOUD
        ):
            sentence = (
                f"The target is unscaled: it has a mean of {rough(target.center)} and a spread of "
                f"{rough(target.scale)}, far from where the net's outputs start."
            )
            yield Sign("unscaled-target", sentence)

    def _of_the_inputs(self) -> Iterator[Sign]:
        if gaps := int((~self.x[: len(self.case.train)].isfinite()).sum()):
            yield Sign("missing-inputs", f"{gaps:,} of the input values are NaN or infinite.")
        means, spreads = (each.flatten().tolist() for each in moments(self.sample))
        at = int(np.maximum(np.abs(means), spreads).argmax())
        is_off_centre = np.median(np.abs(means) / spreads) > OFF_CENTRE
        widest = max((spread for spread in spreads if spread != 1), default=1)  # 1 is a constant's
        if max(abs(means[at]), spreads[at]) > LOUD or widest < FAINT or is_off_centre:
            which = f"column {at} has" if self.x.ndim == 2 else "they have"
            sentence = (
                f"The inputs are unscaled: {which} a mean of {rough(means[at])} and a spread of "
                f"{rough(spreads[at])}, where a net expects about 0 and 1."
            )
            yield Sign(
                "unscaled-inputs", sentence, None, {"mean": means[at], "spread": spreads[at]}
            )

    def _pairing(self) -> str:
        if self.loss is None:
            return ""
        output, name, squashed = self.output_of(self.net), self.loss_name, self.squashing(self.net)
        truth, is_classes = self.y[:2].to(output.device), isinstance(self.case.target, Classes)
        with warnings.catch_warnings(record=True, action="always") as caught, torch.no_grad():
            self.loss(output.nan_to_num(), truth)
        if any("broadcasting" in str(each.message) for each in caught):
            return (
                f"The output has {output.ndim} dimensions and the target {truth.ndim}, so the loss "
                "compares each output with every row's target."
            )
        if squashed in ("Softmax", "Sigmoid") and (name == "crossentropy" or "logits" in name):
            return f"The net ends in a {squashed.lower()}, and its loss squashes that again."
        if name == "nll" and squashed != "LogSoftmax":
            return "The loss expects log probabilities, and the net does not end in a log-softmax."
        if is_classes and name in _FOR_AMOUNTS:
            return "The loss is one for amounts, which suits classes less than cross-entropy."
        if squashed and not is_classes:
            return (
                f"The net ends in a {squashed.lower()}, which bounds the amounts that it can give."
            )
        return ""
