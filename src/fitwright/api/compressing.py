"""`compress`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fitwright.api.arguments import MetricLike, Options, budget_of, opened
from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import require_nets
from fitwright.core.method import Choice, choices_of
from fitwright.core.progress import log, quiet
from fitwright.data.dataset import Dataset
from fitwright.data.media.finding import one_of, parts_of
from fitwright.data.reading import WithTarget, open_source
from fitwright.data.source import ReadOptions, Source
from fitwright.learners.catalogue import find
from fitwright.learners.compression.methods import LAST
from fitwright.learners.compression.tables import Apprentice
from fitwright.learners.portable.members import AsGraph, network_of
from fitwright.metrics.scores import Metric, named_metric
from fitwright.model.custom_metric import custom_metric
from fitwright.model.model import Model
from fitwright.training.options import Machine, predicting_on
from fitwright.verbs.compress import search
from fitwright.verbs.compress.judge import Judge
from fitwright.verbs.compress.limits import Limits
from fitwright.verbs.compress.rows import Division, divided
from fitwright.verbs.compress.workshop import Piece, Workshop

# Shares of the time: for the original to be measured; for a table's teacher; for a rehearsal.
JUDGING_SHARE, LABELLING_SHARE, REHEARSAL_SHARE = 0.1, 0.3, 0.4
MEASURING, TRACING = 2, 3  # times the original's measurement, and seconds
FEWEST_REFITTED = 5000


def compress(
    model: Any,
    data: Any,
    *,
    method: str | Choice | Sequence[str | Choice] | None = None,
    time: float | Budget = 120,
    metric: MetricLike | None = None,
    valid: Any = None,
    seed: int = 0,
    options: Options | None = None,
) -> Model | Any:
    """A smaller or faster model, whose report has all that was measured on the way.

    Args:
        model: A model that learned classes or amounts, or its path; or a `torch.nn.Module`.
        data: Labelled rows to learn from: usually those that the model was fitted on.
        method: One or more names or `method(...)` results, which are applied in turn. Without
            any, it tries several and keeps the best within the limits.
        time: Seconds of wall-clock time.
        metric: What the loss is measured by: accuracy for a network's classes, else the model's.
        valid: Rows to measure on, in place of some of `data`.
        seed: Seeds every random choice.
        options: The limits `max_loss`, `max_size` and `max_latency`, or the methods' settings.

    Raises:
        FitwrightError: On a mistake, or if no compressed model keeps within the limits.
    """
    budget, options, seed = budget_of(time), options or {}, checked.seed(seed)
    steps, machine = _steps(method, options), checked.build(Machine, options)
    if hasattr(model, "named_parameters"):
        require_nets()
        from fitwright.api.own_compressing import compress_module

        return compress_module(model, data, steps, budget, machine, seed)
    model, reading = _compressible(opened(model), steps), checked.build(ReadOptions, options)
    if parts := parts_of(data, reading, model.task):
        data, valid = one_of(parts, "train"), parts.get("valid") if valid is None else valid
    held = None if valid is None else _source(model, valid, reading, "valid", "test")
    with predicting_on("cpu"):  # a compressed model runs there, so the original is timed there too
        rows = divided(model, _source(model, data, reading, "train"), held, seed)
        rows = rows.within(model, JUDGING_SHARE * budget.seconds)
        job = _Job(
            steps, checked.build(Limits, options), _metric(model, metric, rows), machine, seed
        )
        if model.record.network or rows.unflattered is None:
            return job.done(model, rows, budget)
        # A teacher that has seen the judged rows would pass their answers on to its student.
        twin = _fitted_again(model, rows.train, budget)
        rehearsed = job.done(twin, rows.read_by(twin), budget.within(REHEARSAL_SHARE * budget.left))
        log.info("%5.1f s  Teaching the final student, from the model itself.", budget.spent)
        with quiet():
            shop = job.workshop(model, rows, budget)
        return shop.repeat(twin, rehearsed, job.piece(model, rows.whole(), budget))


@dataclass(frozen=True)
class _Job:
    steps: Sequence[Choice]
    limits: Limits
    metric: Metric
    machine: Machine
    seed: int

    def done(self, model: Model, rows: Division, budget: Budget) -> Model:
        start, clock = self.piece(model, rows.train, budget), Budget(0)
        shop = self.workshop(model, rows, budget)
        if self.steps:
            shop.chain(
                start, self.steps, MEASURING * clock.spent + TRACING * bool(model.record.network)
            )
        else:
            (search.of_a_network if model.record.network else search.of_a_table)(shop, start)
        return shop.result()

    def workshop(self, model: Model, rows: Division, budget: Budget) -> Workshop:
        told = f"{len(rows.judged):,} rows {rows.origin}"
        return Workshop(
            Judge(model, rows.judged, self.metric, told, rows.unflattered), self.limits, budget
        )

    def piece(self, model: Model, data: Dataset, budget: Budget) -> Piece:
        if not (network := network_of(model.predictor)):
            return Piece(Apprentice(model, data, self.seed, LABELLING_SHARE * budget.left))
        from fitwright.learners.compression.networks import pupil_of
        from fitwright.training.hardware import Hardware

        assert not isinstance(network, AsGraph)
        hardware = Hardware.of(self.machine.device, self.machine.precision)
        return Piece(pupil_of(network, data, hardware, self.seed))


def _fitted_again(model: Model, rows: Dataset, budget: Budget) -> Model:
    """By its recipe, on as many of the rows as the time allows."""
    from fitwright.api.fitting import fit

    log.info("%5.1f s  Fitting the recipe again, without the rows to measure on.", budget.spent)
    recipe, share = model.recipe, min(1, budget.left / model.record.seconds)
    most = min(
        recipe.options.get("max_rows") or len(rows), max(int(share * len(rows)), FEWEST_REFITTED)
    )
    options = {"folds": 1, "diagnose": False, "max_rows": most}
    return quiet()(fit)(rows.sheet, method=recipe, metric=recipe.known_metric, options=options)


def _steps(method: Any, options: Options) -> list[Choice]:
    """Each with its options, checked before any work is done."""
    choices = choices_of(method)
    classes = [find(choice.name, "compress").options for choice in choices]
    if choices and (limits := set(options) & set(checked.names(Limits))):
        raise FitwrightError(
            f"{listing(limits)} guides the search. Give limits or methods, not both."
        )
    checked.refuse_unknown(options, Machine, ReadOptions, *(classes or [Limits]))
    if early := [choice.name for choice in choices[:-1] if choice.name in LAST]:
        raise FitwrightError(
            f"No method can follow {listing(early)}. Put one of {listing(LAST)} last."
        )
    return [choice.settled(cls, options) for choice, cls in zip(choices, classes, strict=True)]


def _compressible(model: Any, steps: Sequence[Choice]) -> Model:
    if not isinstance(model, Model):
        raise FitwrightError(
            f"This model for the task {model.task} cannot be compressed. Models that learned "
            "classes or amounts can."
        )
    if isinstance(network := network_of(model.predictor), AsGraph):
        raise FitwrightError(
            "This network is compressed already. Start from the original, and name several methods."
        )
    for method in (find(step.name, "compress") for step in steps):
        method.require(model.task)
        if not network and "table" not in method.takes:
            raise FitwrightError(f"{method} is for networks, and this model has none. Try distill.")
    return model


def _source(model: Model, data: Any, reading: ReadOptions, *wishes: str) -> Source:
    if parts := parts_of(data, reading, model.task):
        data = one_of(parts, *wishes)
    return open_source(WithTarget.if_pair(data, model.target.names), reading)


def _metric(model: Model, given: MetricLike | None, rows: Division) -> Metric:
    if callable(given):
        return custom_metric(given, model.target, rows.judged.y)
    usual = model.recipe.known_metric
    is_by_accuracy = model.record.network and usual == "log_loss"
    return named_metric(given or ("accuracy" if is_by_accuracy else usual), model.task)
