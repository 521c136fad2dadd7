"""What a method for a text task is given, how a skill is trained, and what comes back."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor, nn

from fitwright.core.arrays import Array, Rows
from fitwright.core.budget import Budget
from fitwright.core.options import changed
from fitwright.data.splits import Fold
from fitwright.learners.sequences.skill import Drill, Skill
from fitwright.learners.text import bodies
from fitwright.learners.text.choosing import backbone_for
from fitwright.learners.text.windows import in_batches
from fitwright.learners.weights import described, seconds_to_store
from fitwright.model.record import NetworkRecord
from fitwright.model.tasks.base import Decoding, Examples, Task
from fitwright.model.text_model import Solver
from fitwright.nets.anatomy import layers_of
from fitwright.nets.text.borrowed import Role
from fitwright.report.blocks import Block
from fitwright.training.batches import Batch, Batches
from fitwright.training.hardware import Hardware
from fitwright.training.journal import Journal
from fitwright.training.loop import Loop, Phase
from fitwright.training.phases import pace_of, phase_of
from fitwright.training.stopping import Curve, Watcher

ROWS_BETWEEN_LOOKS = 6  # for each held-out one
LOOK_SHARE, FEWEST_LOOKED_AT = 0.03, 24  # of the time, for one look
ROWS_TIMED = 8


@dataclass(frozen=True)
class Practice:
    job: Any  # a `Task`, of the kind that the method is for
    examples: Examples  # training, validation and test examples, in that order
    fold: Fold
    instruction: str  # goes before each source, for a pretrained translator
    seed: int
    hardware: Hardware
    journal: Journal

    @property
    def kind(self) -> str:
        return str(self.job.name)

    @cached_property
    def train(self) -> Examples:
        return self.examples.take(self.fold.train)

    @cached_property
    def sizes(self) -> Array:
        """Of each example, in the task's units."""
        job: Task = self.job
        pairs = zip(self.examples.inputs, self.examples.truths, strict=True)
        return np.array([max(job.size(*pair), 1) for pair in pairs])

    def start(
        self, use: str, role: Role, options: Any, usual: int = bodies.USUAL_WINDOW
    ) -> bodies.Start:
        texts = [self.job.text(each) for each in self.train.inputs[:: 1 + len(self.train) // 1000]]
        name = backbone_for(use, options.backbone, texts)
        return bodies.pretrained(name, role, options.size, self.hardware, usual)


@dataclass(frozen=True, eq=False)
class Learned:
    """`options` are settled: with them and unlimited time, the method repeats this."""

    name: str
    options: Any
    solver: Callable[[], Solver]
    answers: Callable[[Sequence[Any], Decoding], Sequence[Any]]
    exhibits: Callable[[Examples, Decoding], Iterator[Block]]
    network: NetworkRecord
    trail: "Trail | None" = None  # None where no loss was followed on held-out examples
    notes: tuple[str, ...] = ()
    is_interrupted: bool = False
    seconds: float = 0.0

    @staticmethod
    def of(
        name: str, options: Any, skill: Skill, practice: Practice, curve: Curve | None = None
    ) -> "Learned":
        def answers(inputs: Sequence[Any], decoding: Decoding) -> Sequence[Any]:
            return skill.answers(inputs, decoding, practice.hardware)

        layers = described(layers_of(skill), lambda: None)
        window, reference = (getattr(skill.blueprint, key, "") for key in ("window", "reference"))
        read = f"text, in windows of {window} tokens" if window else str(skill.blueprint.form)
        network = NetworkRecord(
            str(practice.hardware), read, layers, *(curve or Curve()), reference=reference
        )
        return Learned(name, options, skill.stored, answers, skill.exhibits, network)


@dataclass(frozen=True, eq=False)
class Trail:
    """What a training leaves for the diagnosis."""

    training: "Training"
    start: Skill | None  # None if it was pretrained
    has_diverged: bool
    untrained: float  # the held-out loss of a net that has learned nothing


@dataclass(frozen=True, eq=False)
class Training:
    """How one method trains a skill, where its options leave that open."""

    name: str
    options: Any
    practice: Practice
    skill: Skill
    rate: float  # for Adam
    batch_size: int
    epochs: float
    is_pretrained: bool = False
    head_rate: float | None = None

    @cached_property
    def drill(self) -> Drill:
        return self.skill.drill(self.practice.examples, self.practice.hardware)

    def phase(self, net: nn.Module) -> Phase:
        """A fixed divisor keeps a batch of short texts from counting more than its share."""
        usual = float(self.practice.sizes[self.practice.fold.train].mean())

        def loss(net: Any, batch: Batch, progress: float) -> Tensor:
            return net.losses(batch, progress).mean() / usual  # type: ignore[no-any-return]

        def factor(weight: str) -> float:
            return (
                max(self.head_rate / self.rate, 1)
                if self.head_rate and weight.startswith("head")
                else 1
            )

        return phase_of(net, loss, self.options, self.rate, factor)

    def batches(self) -> Batches:
        practice, size = self.practice, self.options.batch_size or self.batch_size
        whole = size * self.options.accumulate * practice.hardware.processes
        drill = self.drill
        return Batches(practice.fold.train, drill.load, whole, practice.seed, size, drill.lengths)

    def losses(self, rows: Rows) -> Array:
        """For each of those examples, by unit. Any random masks are the same each time."""
        hardware, drill = self.practice.hardware, self.drill

        def work(places: Rows) -> list[float]:
            return self.skill.losses(drill.load(rows[places]), 1).tolist()

        with hardware.own_randomness(0):
            return np.asarray(
                in_batches(drill.lengths[rows], work, hardware) / self.practice.sizes[rows]
            )

    def run(self, budget: Budget) -> Learned:
        practice, options, skill = self.practice, self.options, self.skill
        hardware, journal = practice.hardware, practice.journal
        skill.to(hardware.device).eval()
        skill.smoothing = getattr(options, "smoothing", 0)
        start = None if self.is_pretrained else copy.deepcopy(skill)
        key = f"{self.name} {sorted(changed(options).items())} {journal.count(self.name)}"
        batches, each = self.batches(), self._seconds_for_a_row()
        affordable = int(min(LOOK_SHARE * budget.seconds / each, len(practice.fold.valid)))
        count = options.held_out or journal.decide(
            f"looks of {key}", lambda: max(affordable, FEWEST_LOOKED_AT)
        )
        valid = practice.fold.valid[:count]
        some, starts_well = valid[:FEWEST_LOOKED_AT], self.is_pretrained and not self.head_rate
        nats = (
            skill.blind(self.drill.lengths[some])
            if starts_well
            else self.losses(some) * practice.sizes[some]
        )
        untrained = float(nats.sum() / practice.sizes[some].sum())

        def look(notes: dict[str, Any]) -> tuple[float, bool]:
            loss = hardware.agree(
                float(np.average(self.losses(valid), weights=practice.sizes[valid]))
            )
            is_best = loss < notes.get("best", math.inf)
            notes["best"] = min(loss, notes.get("best", math.inf))
            return loss, is_best

        every = max(5, -(-ROWS_BETWEEN_LOOKS * len(valid) // batches.size))
        watcher = Watcher(self.name, key, skill, look, every, options.patience, journal)
        watcher = replace(watcher, starts_well=starts_well)
        pace = pace_of(options, batches, batches.steps_in(self.epochs))
        most, closing = pace.steps, each * len(valid) + seconds_to_store(skill)
        with hardware.own_randomness(practice.seed):
            loop = Loop([self.phase(skill)], batches, pace, hardware)
            history = watcher.train(loop, Budget(max(budget.left - closing, budget.left / 2)))
        skill.eval().zero_grad()
        trail = Trail(self, start, history.ending == "diverged", untrained)
        notes = [*self.drill.notes, *loop.notes()]
        notes += ["The time decided how far this model got; more --time may help."] * (
            pace.steps < most
        )
        settled = replace(options, steps=pace.steps, epochs=None, held_out=len(valid))
        learned = Learned.of(self.name, settled, skill, practice, history.curve(loop))
        return replace(
            learned, trail=trail, notes=tuple(notes), is_interrupted=history.is_interrupted
        )

    def _seconds_for_a_row(self) -> float:
        rows, lengths = self.practice.fold.valid, self.drill.lengths
        some = rows[np.argsort(np.abs(lengths[rows] - np.median(lengths[rows])))[:ROWS_TIMED]]
        self.losses(some[:1])  # the first call prepares its kernels
        clock = Budget(math.inf)
        self.losses(some)
        return float(clock.spent * lengths[rows].mean() / lengths[some].sum())


def epochs_for(practice: Practice, batch_size: int, epochs: float, fewest_steps: int) -> float:
    """Few examples are gone through more often."""
    return min(max(epochs, fewest_steps * batch_size / len(practice.fold.train)), 10 * epochs)
