"""A course whose examples are texts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from fitwright.core.arrays import Matrix, Rows
from fitwright.data.schema import Features
from fitwright.learners.course import Course
from fitwright.learners.tables.encoders.base import Encoder
from fitwright.learners.tables.encoders.text import Terms
from fitwright.learners.text import bodies
from fitwright.learners.text.choosing import backbone_for
from fitwright.learners.text.cutting import as_pair
from fitwright.learners.text.reader import Reader
from fitwright.learners.text.stored import StoredReader
from fitwright.learners.text.windows import Windows
from fitwright.nets.text.borrowed import Role
from fitwright.training.batches import Batch, Batches

WINDOWS_TRAINED = 4  # of a long text, in one step
TOKENS_TIMED = 40  # for each row that may be timed


@dataclass(frozen=True)
class TextCourse(Course):
    labels: Sequence[str] = ()  # the classes' names, in the order of the scores
    unlabelled: Features | None = None

    @property
    def kind(self) -> str:
        return "text"

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        return tuple(each for each in super().encoders if not isinstance(each, Terms))

    def texts(self, rows: Rows) -> list[list[str]]:
        return as_pair([each.take(rows) for each in self.lesson.sample.features.strings])

    def start(self, use: str, role: Role, backbone: str | None, size: int | None) -> bodies.Start:
        name = backbone_for(use, backbone, *self.texts(self.train))
        key = "backbone", name, role, size
        start = self.kept(key, lambda: bodies.pretrained(name, role, size, self.hardware))
        return self.kept(("backbone", start.name, role, size), lambda: start)

    def cut(self, net: Reader) -> list[Windows]:
        """All rows, tokenised once for each way of doing so."""
        features = self.lesson.sample.features
        key = net.blueprint.lexicon, net.blueprint.window, *net.parts.values()
        if key not in features.encoded:
            features.encoded[key] = net.cut(features.strings)  # type: ignore[assignment]
        return features.encoded[key]  # type: ignore[return-value]

    def batches(self, net: Reader, changes: tuple[str, ...], size: int) -> Batches:
        (windows,), device = self.cut(net), self.hardware.device

        def load(rows: Rows) -> Batch:
            places, owners = windows.places(rows, WINDOWS_TRAINED)
            tokens = windows.padded(places, device)
            return tokens, torch.from_numpy(owners).to(device), *self.beside(rows)

        lengths = np.minimum(windows.tokens, WINDOWS_TRAINED * net.blueprint.window)
        return Batches(self.folds[0].train, load, size, self.lesson.seed, lengths=lengths)

    def vectors(self, net: Reader, rows: Rows) -> Matrix:
        return net.vectors([each.take(rows) for each in self.cut(net)], self.hardware)

    def scores(self, net: Reader, rows: Rows) -> Matrix:
        return net.scores(
            [each.take(rows) for each in self.cut(net)], self.side[rows], self.hardware
        )

    def seconds_for_a_row(self, net: Reader, most: int = 64) -> float:
        """By rows of the middling length, which have as little padding as sorted batches do."""
        tokens = np.sum([each.tokens for each in self.cut(net)], axis=0)
        likest = np.argsort(np.abs(tokens - np.median(tokens)), kind="stable")
        some = likest[: 1 + np.searchsorted(np.cumsum(tokens[likest]), TOKENS_TIMED * most)]
        self.vectors(net, some[:2])  # the first call prepares its kernels
        started = time.perf_counter()
        self.vectors(net, some)
        return float((time.perf_counter() - started) * tokens.mean() / tokens[some].sum())

    def stored(self, net: Reader) -> StoredReader:
        blueprint, weights = bodies.kept(net)
        return StoredReader(blueprint, net.parts, weights, self.encoders, self.lesson.link)
