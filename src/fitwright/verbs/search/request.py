"""What the user asked `fit` for, checked before any data is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fitwright.core import options as checked
from fitwright.core.errors import FitwrightError, listing, unknown
from fitwright.core.method import Choice, choices_of
from fitwright.core.options import option
from fitwright.data.schema import Kind
from fitwright.data.source import ReadOptions
from fitwright.learners.catalogue import METHODS, find
from fitwright.learners.options import Borrowed
from fitwright.metrics.scores import METRICS, named_metric
from fitwright.model.record import Recipe
from fitwright.model.tasks.base import Decoding
from fitwright.training.options import Machine

TEXT_TASKS = ("tag", "answer", "translate", "generate", "embed")
TASKS = ("classify", "regress", "locate", *TEXT_TASKS)


@dataclass(frozen=True)
class FitOptions:
    kinds: dict[str, Kind] = option(
        {}, "Column kinds to use instead of those inferred: zip:category,notes:text."
    )
    positive: str | bool | None = option(None, "The positive class; the rarer one unless set.")
    costs: dict[Literal["false_alarm", "miss"], float] = option(
        {}, "What each mistake costs, which sets the threshold: false_alarm:1,miss:5."
    )
    coverage: float = option(
        0.9, "The share of true values that intervals should hold.", gt=0, lt=1
    )
    calibrate: bool = option(True, "Rescale probabilities to match held-out frequencies.")
    folds: int | None = option(
        None, "Validation folds, or 1 for a hold-out; by size unless set.", ge=1, le=100
    )
    groups_recur: bool = option(False, "With group and order: new rows come from known groups.")
    max_rows: int | None = option(
        None, "Sample down to this many rows; by time and memory unless set.", ge=10
    )
    decode_size: int | None = option(
        None, "Larger images are cut down to about this side; by method unless set.", ge=4, le=4096
    )
    diagnose: bool = option(True, "Say why the model falls short. Restating columns go either way.")
    trust: tuple[str, ...] = option((), "Columns that are known before the target, and so no leak.")

    @property
    def threshold(self) -> float | None:
        """The probability from which an alarm costs less, on average, than silence."""
        return self.costs["false_alarm"] / sum(self.costs.values()) if self.costs else None


@dataclass(frozen=True)
class TextOptions:
    source: tuple[str, ...] = option(
        (), "The input columns of a text task; inferred if there is only one that could be."
    )
    instruction: str = option(
        "", "Goes before each source for a pretrained translator: 'translate English to German:'."
    )


@dataclass(frozen=True)
class Request:
    target: tuple[str, ...]
    task: str | None
    metric: str | Callable[..., Any] | None
    group: str | None
    order: str | None
    weight: str | None
    drop: tuple[str, ...]
    seed: int
    choices: tuple[Choice, ...] = ()  # none: the search picks for itself
    recipe: Recipe | None = None
    options: FitOptions = FitOptions()
    reading: ReadOptions = ReadOptions()  # noqa: RUF009
    machine: Machine = Machine()  # noqa: RUF009
    start: Borrowed = Borrowed()  # noqa: RUF009  (for a network that the search picks)
    text: TextOptions = TextOptions()
    decoding: Decoding = Decoding()  # noqa: RUF009
    reads_text: bool = False  # whether a network is to read a table's texts
    opens_files: bool = True  # whether a column of paths stands for its files, and text is read
    cluster: Any = None  # a Dask client, whose workers train the table methods

    def using(self, method: Any, options: Mapping[str, Any]) -> "Request":
        """This request with its method or recipe, and with `options` dealt to their owners."""
        if isinstance(method, Recipe):
            kinds = method.kinds | checked.build(FitOptions, options).kinds
            return self._following(method).using(
                None, {**method.options, **options, "kinds": kinds}
            )
        choices = choices_of(method)
        classes = [find(choice.name).options for choice in choices]
        _refuse_unknown(options, classes or [Borrowed] * (self.recipe is None))
        request = replace(
            self,
            choices=tuple(c.settled(cls, options) for c, cls in zip(choices, classes, strict=True)),
            options=checked.build(FitOptions, options),
            reading=checked.build(ReadOptions, options),
            machine=checked.build(Machine, options),
            text=checked.build(TextOptions, options),
            decoding=checked.build(Decoding, options),
            start=checked.build(Borrowed, {} if choices else options),
        )
        request._check()
        return request

    def deciding(self, **options: Any) -> "Request":
        return replace(self, options=replace(self.options, **options))

    def _following(self, recipe: Recipe) -> "Request":
        has_metric = bool(recipe.metric) and recipe.task != "locate"
        if self.metric is None and recipe.metric not in METRICS and has_metric:
            raise FitwrightError(
                f"This recipe used the Python function {recipe.metric!r} as its metric, and a "
                "model file holds no code. Pass the function again as metric=..."
            )
        return replace(
            self,
            target=self.target or recipe.target,
            task=self.task or recipe.task,
            metric=self.metric or (recipe.metric if has_metric else None),
            group=self.group or recipe.group,
            order=self.order or recipe.order,
            weight=self.weight or recipe.weight,
            recipe=recipe,
        )

    def _check(self) -> None:
        if self.task not in (None, *TASKS):
            raise unknown("task", self.task, TASKS)
        if self.metric and (self.task == "locate" or str(self.metric).startswith("map50")):
            raise FitwrightError("A detector is always chosen by map50. Leave the metric out.")
        if self.metric is not None and not callable(self.metric) and self.task not in TEXT_TASKS:
            named_metric(self.metric, self.task)
        checked.seed(self.seed)
        costs = self.options.costs
        if costs and (len(costs) < 2 or min(costs.values()) <= 0):
            raise FitwrightError(
                "costs needs both amounts, above zero, as in false_alarm:1,miss:5."
            )
        if self.options.groups_recur and not (self.group and self.order):
            raise FitwrightError("groups_recur has a meaning only with both --group and --order.")

    @property
    def method_names(self) -> Sequence[str]:
        if self.recipe:
            return [step.method for step in self.recipe.steps]
        return [choice.name for choice in self.choices]

    def implied_task(self) -> tuple[str, str] | None:
        """The task that the request settles without a look at the data, and why."""
        if self.task:
            return self.task, "as asked"
        if len(self.target) > 1:
            return "classify", "several targets make a multi-label model"
        if isinstance(self.metric, str):
            return METRICS[self.metric].task, f"implied by the metric {self.metric}"
        if self.options.positive is not None or self.options.costs:
            return "classify", "implied by the options"
        return None


def _refuse_unknown(options: Mapping[str, Any], classes: Sequence[type]) -> None:
    known = (FitOptions, ReadOptions, Machine, TextOptions, Decoding, *classes)
    for name in set(options).difference(*map(checked.names, known)):
        fitting = (method for method in METHODS.values() if method.verb == "fit")
        if owners := [method.name for method in fitting if name in checked.names(method.options)]:
            raise FitwrightError(
                f"The option {name} belongs to {listing(owners, 20)}. Name one with --method."
            )
    checked.refuse_unknown(options, *known)
