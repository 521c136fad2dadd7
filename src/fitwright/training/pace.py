"""Fitting a schedule to a time budget.

The step size is level for the first part of any schedule, so the number of steps can stay open
until that part has shown how fast they are. A second run with that number then repeats the first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fitwright.training.options import Decay

LEVEL = 0.3  # the share of the steps before the decay
SLACK = 0.06  # the share of the time by which the rest may be slower than foreseen
FEWEST_STEPS = 3

_DECAYS: dict[Decay, Callable[[float], float]] = {
    "linear": lambda share: 1 - share,
    "cosine": lambda share: (1 + math.cos(math.pi * share)) / 2,
    "step": lambda share: 0.1 ** (int(share >= 0.4) + int(share >= 0.8)),
    "none": lambda share: 1,
}


@dataclass
class Pace:
    steps: int  # the most, until it is settled
    warmup: int = 0
    decay: Decay = "none"
    step: int = 0
    is_settled: bool = False
    is_hurried: bool = False  # the clock had to compress the schedule

    def progress(self, spent: float) -> float:
        """From 0 to 1, given the share of the time that is spent."""
        if not self.steps:
            return 1
        if not self.is_settled:
            is_due = spent >= LEVEL * (1 - SLACK) and self.step >= FEWEST_STEPS
            if is_due:
                self.steps = min(self.steps, math.ceil(self.step / LEVEL))
            self.is_settled = is_due or self.step >= LEVEL * self.steps
        planned, late = self.step / self.steps, (spent - SLACK) / (1 - SLACK)
        if self.step and planned < min(late, 1) and late > LEVEL:
            self.is_hurried = True
            return late
        return planned

    def rate(self, progress: float) -> float:
        """The share of the highest step size."""
        rising = min(1, (self.step + 1) / (self.warmup + 1))
        return rising * _DECAYS[self.decay](max(progress - LEVEL, 0) / (1 - LEVEL))
