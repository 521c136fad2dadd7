"""A course whose examples are images or recordings."""

import time
from dataclasses import replace
from typing import Self

import numpy as np
import torch

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media.decoded import Media
from fitwright.learners.course import Course
from fitwright.learners.media.network import Network, as_input, at_once, embeddings, scores
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.weights import as_arrays
from fitwright.training.augment import augmented
from fitwright.training.batches import Batch, Batches

ROWS_MEASURED = 256
_CHANGES = {"image": ("shift",), "audio": ("shift", "zoom", "tone", "erase")}


class MediaCourse(Course):
    @property
    def media(self) -> Media:
        assert self.lesson.sample.features.media is not None
        return self.lesson.sample.features.media

    @property
    def kind(self) -> str:
        return self.media.form.kind

    @property
    def usual_changes(self) -> tuple[str, ...]:
        return () if self.lesson.is_regression else _CHANGES[self.kind]

    @property
    def some_windows(self) -> Array:
        """Of training examples, for their statistics."""
        rows = self.folds[0].train
        return self.media.windows(rows[:: 1 + len(rows) // ROWS_MEASURED])

    def toned(self, rows: Rows, factor: float, term: float) -> Self:
        """With the pixels of those rows, from 0 to 1, put through that line."""
        media, sample = self.media, self.lesson.sample
        pixels = (media.windows(rows) * np.float32(factor) + 255 * term).round().clip(0, 255)
        places = media.places.copy()
        places["store"][rows], places["first"][rows] = len(media.stores), np.arange(len(rows))
        media = replace(media, stores=(*media.stores, pixels.astype(np.uint8)), places=places)
        sample = replace(sample, features=replace(sample.features, media=media))
        return replace(self, lesson=replace(self.lesson, sample=sample))

    def batches(self, net: Network, changes: tuple[str, ...], size: int) -> Batches:
        """A batch has one random window of each item."""
        media = self.media

        def load(rows: Rows) -> Batch:
            which = (torch.rand(len(rows)).numpy() * media.counts[rows]).astype(int)
            x = as_input(media.windows(rows, which), self.hardware.device)
            return augmented(x, changes), *self.beside(rows)

        return Batches(self.folds[0].train, load, size, self.lesson.seed)

    def scores(self, net: Network, rows: Rows) -> Matrix:
        return scores(net, self.media.take(rows), self.side[rows], self.hardware)

    def seconds_for_a_row(self, net: Network, most: int = 64) -> float:
        some = self.media.take(self.order[: min(at_once(net, self.hardware), most)])
        embeddings(net, some, self.hardware)  # the first call prepares its kernels
        started = time.perf_counter()
        embeddings(net, some, self.hardware)
        each = (time.perf_counter() - started) / some.counts.sum()
        return float(each * self.media.counts.mean())

    def stored(self, net: Network) -> StoredNetwork:
        return StoredNetwork(net.blueprint, as_arrays(net), self.encoders, self.lesson.link)
