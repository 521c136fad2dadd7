"""How a model was made, and what was measured on the way."""

from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.profile import ColumnSummary
from fitwright.metrics.scores import METRICS, Score, metrics_for
from fitwright.model.assessment import Assessment
from fitwright.model.diagnosis import Conclusion


@stored("step", by_value=True)
class Step:
    """One member of the blend, exactly enough to train it again."""

    method: str
    options: dict[str, Any]
    rounds: int
    rows: int | None  # set if the time allowed only a sample of the rows
    share: float


@stored("recipe", by_value=True)
class Recipe:
    """Everything that decided a model. Pass it to `fit` as the method to repeat the fit."""

    target: tuple[str, ...]
    task: str
    metric: str
    group: str | None
    order: str | None
    weight: str | None
    seed: int
    kinds: dict[str, str]  # the input columns
    options: dict[str, Any]
    steps: tuple[Step, ...]

    @property
    def known_metric(self) -> str:
        """The task's usual one in place of a Python function, which a file cannot hold."""
        return self.metric if self.metric in METRICS else metrics_for(self.task)[0].name


@stored("entry", by_value=True)
class Entry:
    """A line of the leaderboard."""

    name: str
    method: str
    options: dict[str, Any]
    rounds: int
    score: Score
    fit_seconds: float
    predict_seconds: float  # for each row of a batch
    size: int  # bytes of parameters
    share: float  # of the blend


@stored("held-out")
class HeldOut:
    """Predictions for training rows from models that did not see them. It holds no truths."""

    rows: Array  # data row numbers, from 1
    folds: Array
    predicted: Matrix
    checksum: int = 0  # of the inputs of `marked` together, by which the data is known again

    @property
    def marked(self) -> Array:
        """The places of a few rows of the first fold."""
        first = np.flatnonzero(self.folds == 0)
        return first[:: 1 + len(first) // 32]


@stored("layer", by_value=True)
class Layer:
    name: str
    parts: str
    shape: tuple[int, ...]  # of its output for one example
    parameters: int
    is_trained: bool


@stored("network-record", by_value=True)
class NetworkRecord:
    hardware: str
    input: str
    layers: tuple[Layer, ...]
    curve: tuple[tuple[float, float, float], ...] = ()  # epoch, training loss, and held out
    kept_epoch: float = 0.0
    loading_share: float = 0.0  # of the steps' time
    examples_a_second: float = 0.0
    shown_rows: tuple[int, ...] = ()  # whose pictures or texts the fit's report has
    reference: str = ""  # a checkpoint that the file only names


@stored("point", by_value=True)
class Point:
    """A model that compress measured. The original has no steps."""

    steps: tuple[tuple[str, dict[str, Any]], ...]  # methods, with their options
    score: Score
    lost: float  # against the original: in points of a share, or else in percent of the error
    size: int  # bytes on disk
    seconds: float  # for each row of a batch
    latency: float  # seconds for one row alone


@stored("compression", by_value=True)
class Compression:
    points: tuple[Point, ...]  # the original first
    chosen: int
    unit: str  # of what is lost


@stored("record")
class Record:
    source: str
    rows: int
    seconds: float
    task_reason: str
    columns: tuple[ColumnSummary, ...]
    validation: str
    held_out: HeldOut
    assessment: Assessment
    baseline: Score
    leaderboard: tuple[Entry, ...]
    importance: dict[str, float]  # relative rise in loss when a column is shuffled
    drawing: tuple[tuple[int, str], ...]  # of a single tree: depth and text
    stores_examples: bool
    recipe: Recipe
    notes: tuple[str, ...]
    test: Assessment | None = None
    conclusion: Conclusion | None = None
    network: NetworkRecord | None = None
    compression: Compression | None = None
