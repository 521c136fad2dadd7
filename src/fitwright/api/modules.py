"""Setting up the diagnosis of a `torch.nn.Module` that the user brings."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.api.cases import Brief, Setup
from fitwright.api.tensors import Tensors
from fitwright.api.tensors_as_tables import posed
from fitwright.core import options as checked
from fitwright.core.errors import FitwrightError
from fitwright.model.diagnosis import Finding
from fitwright.nets.anatomy import copied
from fitwright.training.hardware import Hardware
from fitwright.verbs.diagnose.inquiry import ModuleOptions, Suspect
from fitwright.verbs.diagnose.networks.stall import Stall
from fitwright.verbs.diagnose.subject import Rivals
from fitwright.verbs.diagnose.subjects import changes, habits, surgery
from fitwright.verbs.diagnose.subjects.module import ModuleSubject
from fitwright.verbs.diagnose.subjects.setting import Setting

TRAINED, ROWS_TRIED = 0.9, 300  # a share of the baseline's loss, and the rows that it is taken on
READING_SHARE = 0.2  # of the time
STAND_INS = {"a small standard net": (32, 1), "a standard net of moderate size": (256, 2)}
_AFRESH = (
    "The network has already learned from these rows, so each experiment starts it afresh, as "
    "PyTorch would. If it began from weights of your own, diagnose it before training instead."
)


def for_a_module(given: nn.Module, brief: Brief, loss: Any, optimizer: Any) -> Setup:
    own, first = checked.build(ModuleOptions, brief.options), next(given.parameters(), None)
    if isinstance(given, torch.jit.ScriptModule) or isinstance(loss, type):
        raise FitwrightError("Give the module before scripting it, and an instance of the loss.")
    if first is None or not any(weight.requires_grad for weight in given.parameters()):
        raise FitwrightError("The network has no weights to train.")
    if brief.request.group or brief.request.order or brief.request.weight:
        raise FitwrightError("A network's tensors have no columns for group, order or weight.")
    net, optimizing = copied(given), habits.Optimizing.of(optimizer, given)
    for place, weight in enumerate(net.parameters()):  # what the optimizer lacks is frozen
        weight.requires_grad_(place in optimizing.groups)
    reading = READING_SHARE * brief.budget.seconds
    train = Tensors.of(brief.data, first.dtype, "the data", reading)
    test = None if brief.test is None else Tensors.of(brief.test, first.dtype, "test", reading / 2)
    if train.y is None:
        raise FitwrightError("Give the data with its targets: (x, y), a Dataset or a DataLoader.")
    output = _tried(net, train.x[:8].to(first.device))
    problem, case, probe = posed(brief, train, test, output[0].numel(), loss)
    x, y = train.followed_by(test, case)
    loss = loss or (habits.squared_error if case.target.task == "regress" else None)
    setting = Setting(
        case,
        net,
        x,
        habits.targets_for(loss, y, output, given) if loss else y,
        loss,
        optimizing,
        own.epochs,
        own.batch_size or train.batch_size or 32,
        Hardware(first.device),
        () if case.table.traits else tuple(column.name for column in problem.schema.columns),
    )
    setting, notes = _where_to_start(setting)
    subject = ModuleSubject(setting)
    rivals = [
        subject.having(changes.stand_in(setting, name, *size)) for name, size in STAND_INS.items()
    ]
    specialist = Stall(subject, rows=train.whole * len(case.folds[0].train) // len(train.x))
    return Setup(
        problem, case, Suspect(subject, probe, Rivals(rivals), specialist=specialist), notes
    )


def _tried(net: nn.Module, x: Tensor) -> Tensor:
    try:
        with torch.no_grad():
            output = net.eval()(x)
    except Exception as error:  # the user's own code
        shape = tuple(x.shape[1:])
        raise FitwrightError(f"The network cannot take inputs of shape {shape}: {error}") from error
    if (
        not isinstance(output, Tensor)
        or output.shape[:1] != x.shape[:1]
        or output[0].squeeze().ndim > 1
    ):
        raise FitwrightError(
            "The network must return one tensor, with scores or one amount for each example."
        )
    return output


def _where_to_start(setting: Setting) -> tuple[Setting, list[Finding]]:
    """A net that has fitted its rows has seen the held-out ones. One that has learned nothing is
    examined as it stands, since its weights may be the trouble."""
    case, net = setting.case, setting.net
    rows = case.some(case.train, ROWS_TRIED)
    with np.errstate(all="ignore"):
        predicted = setting.predicted(net, setting.x[rows], setting.loss)
        loss = case.loss(rows, setting.calibration(rows, predicted, setting.loss)(predicted))
    is_broken = not all(weight.isfinite().all() for weight in net.parameters())
    if not is_broken and loss > TRAINED * case.loss(rows, case.baseline(rows)):
        return setting, []
    with setting.hardware.own_randomness(case.seed):
        fresh = replace(setting, net=surgery.reset(copied(net)))
    return fresh, [Finding("start", _AFRESH)] * (not is_broken)
