"""A whole network for one text task."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import FitwrightError
from fitwright.learners.sequences.stored import StoredSkill
from fitwright.learners.text import bodies
from fitwright.learners.text.windows import summed
from fitwright.model.tasks.base import Decoding, Examples
from fitwright.nets.text.tokens import Tokens
from fitwright.report.blocks import Block
from fitwright.training.batches import Batch
from fitwright.training.hardware import Hardware

IGNORED = -100  # a label that costs nothing


@dataclass(frozen=True)
class Drill:
    """Examples as one skill takes them."""

    lengths: Array  # in tokens
    load: Callable[[Rows], Batch]
    notes: tuple[str, ...] = ()


class Skill(nn.Module):
    """`kind(blueprint, body, **parts)` builds it again."""

    kind: ClassVar[str]
    blueprint: Any
    body: Any
    smoothing = 0.0  # of the labels, in training
    is_normalised = False  # whether the vectors that it answers with have unit length

    def __init__(self, blueprint: Any, body: nn.Module, **parts: Any) -> None:
        super().__init__()
        self.blueprint, self.body, self.parts = blueprint, body, parts

    @staticmethod
    def body_of(blueprint: Any) -> nn.Module:
        return bodies.body_of(blueprint)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def exact(self) -> Hardware:
        return Hardware(self.device)

    def embed(self, tokens: Tokens) -> Tensor:
        """A vector for each window."""
        return self.body.features(tokens)  # type: ignore[no-any-return]

    def drill(self, examples: Examples, hardware: Hardware) -> Drill:
        raise NotImplementedError

    def losses(self, batch: Batch, progress: float) -> Tensor:
        """In nats, for each example."""
        raise NotImplementedError

    def answers(
        self, inputs: Sequence[Any], decoding: Decoding, hardware: Hardware
    ) -> Sequence[Any]:
        raise NotImplementedError

    def blind(self, lengths: Array) -> Array:
        """The losses of guessing at random, for examples of those lengths."""
        return np.asarray(lengths * np.log(len(self.blueprint.lexicon)))

    def written(self, prompt: str, count: int, decoding: Decoding, seed: int) -> list[str]:
        raise FitwrightError("This model cannot write. Fit with --task generate or translate.")

    def exhibits(self, examples: Examples, decoding: Decoding) -> Iterator[Block]:
        """For the fit's report, of the first few of these."""
        yield from ()

    def stored(self) -> StoredSkill:
        blueprint, weights = bodies.kept(self)
        return StoredSkill(self.kind, blueprint, self.parts, weights)

    def surprise(self, scores: Tensor, labels: Tensor, where: Tensor) -> Tensor:
        """For each row of `labels`, given the scores of the places that `where` picks."""
        each = functional.cross_entropy(
            scores.float(),
            labels[where],
            reduction="none",
            label_smoothing=self.smoothing * self.training,
        )
        return summed(each, where.nonzero()[:, 0], len(labels))
