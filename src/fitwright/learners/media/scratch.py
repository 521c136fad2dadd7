"""Networks that start from random weights."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.media.decoded import Form
from fitwright.data.media.images import Frame
from fitwright.learners.course import Taught
from fitwright.learners.media import network
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.media.methods import SCRATCH, SIDES
from fitwright.learners.media.network import Network
from fitwright.learners.media.stored import Blueprint
from fitwright.learners.teaching import Regimen, taught
from fitwright.learners.weights import placed
from fitwright.nets.fronts import Spectrogram

RATES = {
    "image-mlp": 2e-3,
    "cnn": 3e-3,
    "vgg": 2e-3,
    "resnet": 4e-3,
    "separable-cnn": 6e-3,
    "mlp-mixer": 3e-3,
    "vit": 1.5e-3,
}
USUAL_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 3000, 40, 150


def from_scratch(name: str, options: Any, course: MediaCourse, budget: Budget) -> Taught:
    return taught(untrained(name, options, course), regimen_of(name, options, course), budget)


def regimen_of(name: str, options: Any, course: MediaCourse) -> Regimen:
    rows = len(course.folds[0].train)
    size = 32 if rows < 3000 else 64 if rows < 20_000 else 128
    epochs = float(np.clip(USUAL_STEPS * size / rows, FEWEST_EPOCHS, MOST_EPOCHS))
    return Regimen(name, options, course, RATES[name], size, epochs)


def untrained(name: str, options: Any, course: MediaCourse) -> Network:
    with course.hardware.own_randomness(course.lesson.seed):
        blueprint, body, width = drafted(name, options, course.media.form, course.some_windows)
        return placed(Network(blueprint, body, course.fresh_head(width)), course.hardware)


@torch.no_grad()
def drafted(
    name: str, options: Any, form: Form, windows: Array
) -> tuple[Blueprint, nn.Module, int]:
    """A body for windows like these, and how many features it gives."""
    size, settings = None, network.settings_of(name, options)
    if isinstance(form, Frame):
        side = getattr(options, "size", None)
        size = sides(form, side or min(SIDES[SCRATCH], math.sqrt(form.height * form.width)))
    blueprint = Blueprint(name, settings, form, size, *statistics(form, windows))
    try:
        body = network.body_of(blueprint).eval()
        return blueprint, body, body(network.front_of(blueprint)(network.blank(form))).shape[1]
    except (RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise FitwrightError(f"These settings make no {name} for {form}: {cause}.") from None


def sides(frame: Frame, side: float, multiple: int = 1) -> tuple[int, ...]:
    """The frame's shape, with about the area of a square of that side."""
    stretch = math.sqrt(frame.height / frame.width)
    return tuple(multiple * max(1, round(side * s / multiple)) for s in (stretch, 1 / stretch))


def statistics(form: Form, windows: Array) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and the spread of each channel."""
    x = network.as_input(windows, torch.device("cpu"))
    if not isinstance(form, Frame):
        x = Spectrogram(form.rate, form.samples)(x)
    mean, spread = x.mean((0, 2, 3)), x.std((0, 2, 3)) + 1e-3
    return tuple(mean.tolist()), tuple(spread.tolist())
