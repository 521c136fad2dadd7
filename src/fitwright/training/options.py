"""The settings of the loop. This module alone does not import PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fitwright.core.options import option

OptimizerName: TypeAlias = Literal["adamw", "adam", "rmsprop", "adagrad", "momentum", "sgd"]
LossName: TypeAlias = Literal["cross-entropy", "squared", "absolute", "huber", "hinge"]
Decay: TypeAlias = Literal["linear", "cosine", "step", "none"]
usual_device = ContextVar("usual_device", default="auto")


@contextmanager
def predicting_on(device: str) -> Iterator[None]:
    """A stored network knows no device, and takes this one."""
    token = usual_device.set(device)
    try:
        yield
    finally:
        usual_device.reset(token)


@dataclass(frozen=True)
class Machine:
    """Where networks run"""

    device: str = option("auto", "cpu, cuda, cuda:N or mps; auto takes a GPU if there is one.")
    precision: Literal["auto", "full"] = option(
        "auto", "auto trains in 16 bits where the hardware is faster at it; full in 32."
    )
    checkpoint: str | None = option(
        None, "A file that lets a killed fit resume; beside the model on the command line."
    )


@dataclass(frozen=True)
class Training:
    """Training any network"""

    optimizer: OptimizerName = option("adamw", "How a gradient becomes a step.")
    learning_rate: float | None = option(
        None, "The highest step size; by optimizer and method unless set.", gt=0, le=1e4
    )
    warmup: int = option(20, "Steps over which the step size rises from nothing.", ge=0)
    decay: Decay = option("linear", "How the step size falls over the last 70% of the steps.")
    batch_size: int | None = option(None, "Examples at a time; by the data unless set.", ge=1)
    accumulate: int = option(1, "Batches whose gradients are averaged for one step.", ge=1)
    epochs: int | None = option(None, "The most passes over the examples.", ge=1)
    steps: int | None = option(
        None, "The most steps; with neither, the method sets a limit. 0 trains nothing.", ge=0
    )
    patience: int | None = option(
        None,
        "Stop after so many looks at the held-out loss without a gain; 0 keeps the last step. "
        "Half of the training unless set.",
        ge=0,
    )
    held_out: int | None = option(
        None, "How many held-out examples each look takes; by time unless set.", ge=1
    )
    weight_decay: float | None = option(
        None, "L2 penalty on the weights; 0.05 for adamw, which decouples it, else 0.0005.", ge=0
    )
    l1: float = option(0.0, "L1 penalty: this times the sum of absolute weights.", ge=0)
    clip: float = option(5.0, "The greatest length of a gradient; 0 for no limit.", ge=0)
