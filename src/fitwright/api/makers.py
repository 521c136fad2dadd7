"""How a user would make a remedied Fitwright model: the command or code, and its result."""

import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.core.options import spelled as as_setting
from fitwright.data.kinds import infer_column
from fitwright.data.media.finding import medium_of
from fitwright.model.model import Model
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.recipe import Makeable
from fitwright.verbs.search.problem import Problem

ROWS_INFERRED = 5000


def choice_of(subject: Makeable) -> Choice:
    return Choice(subject.leader.method, subject.leader.options)


def in_python(choice: Choice) -> str:
    if not choice.options:
        return repr(choice.name)
    return f"fw.method({choice.name!r}, {spelled(choice.options)})"


@dataclass(frozen=True)
class Spelling:
    """The arguments of `fit` as a command if everything is a file, and else as Python."""

    data: Any
    given: Any = "MODEL.fw"

    @staticmethod
    def stated(**arguments: Any) -> dict[str, Any]:
        return {
            name: value
            for name, value in arguments.items()
            if value is not None and not (isinstance(value, tuple | dict) and not value)
        }

    def of(self, arguments: dict[str, Any]) -> str:
        has_files = _is_path(self.data) and _is_path(self.given)
        return self._command(arguments) if has_files else self._call(arguments)

    def _command(self, arguments: dict[str, Any]) -> str:
        words = ["fitwright", "fit", os.fspath(self.data), *self._flags(arguments)]
        return shlex.join([*words, "-o", "repaired.fw"])

    def _flags(self, arguments: dict[str, Any]) -> Iterator[str]:
        options = dict(arguments.pop("options", {}))
        for name, value in arguments.items():
            if name == "method" and not isinstance(value, tuple):
                yield from ("--recipe", os.fspath(self.given))
            elif name == "method":
                for choice in value:
                    yield from ("--method", choice.name)
                    options |= choice.options
            elif name == "valid":
                yield from ("--valid", os.fspath(value) if _is_path(value) else "VALID")
            elif not callable(value):
                for each in value if isinstance(value, tuple) else [value]:
                    yield from (f"--{name}", str(each))
        for name, value in options.items():
            yield from ("--set", f"{name}={as_setting(value)}")

    def _call(self, arguments: dict[str, Any]) -> str:
        def spell(name: str, value: Any) -> str:
            if name == "method" and not isinstance(value, tuple):
                return "model.recipe"
            if name == "valid" or callable(value):
                return name
            if not isinstance(value, tuple):
                return repr(value)
            items = ", ".join(map(in_python if name == "method" else repr, value))
            return items if len(value) == 1 else f"[{items}]"

        pairs = (f"{name}={spell(name, value)}" for name, value in arguments.items())
        return f"fw.fit(data, {', '.join(pairs)})"


@dataclass(frozen=True)
class ModelMaker:
    """`data`, `given` and `valid` are as the user gave them: paths or objects."""

    problem: Problem
    data: Any
    valid: Any = None
    given: Any = "MODEL.fw"
    model: Model | None = None
    fit: Callable[..., Model] | None = None
    seconds: int | None = None  # for a model whose quality depends on them

    def code(self, subject: Makeable) -> str:
        has_files = all(_is_path(each) for each in (self.data, self.given))
        if subject.factors is None:
            return Spelling(self.data, self.given).of(self._arguments(subject))
        if not has_files:
            return "fw.diagnose(model, data, test=test).repaired"
        files = shlex.join(map(os.fspath, (self.given, self.data)))
        return f"fitwright diagnose {files} --test TEST --repaired repaired.fw"

    def build(self, subject: Makeable) -> Model:
        assert self.model and self.fit
        model = self.model
        if subject.factors is None or subject.ignored:
            model = self.fit(self.data, **self._arguments(subject))
        return model if subject.factors is None else _reweighted(model, subject.factors)

    def _arguments(self, subject: Makeable) -> dict[str, Any]:
        """Of `fit`, without those that would say what it knows anyway."""
        request, schema = self.problem.request, self.problem.schema
        options = changed(request.reading) | changed(
            replace(
                request.options,
                kinds=self._stated_kinds,
                folds=None,
                max_rows=None,
                decode_size=None,
            )
        )
        dropped = (column.name for column in schema.columns if column.kind == "dropped")
        arguments = {
            "target": None if self.problem.train.sheet.source.collection else request.target,
            "task": request.task,
            "method": (choice_of(subject),)
            if subject.is_changed
            else request.recipe or request.choices,
            "metric": request.metric,
            "valid": self.valid,
            "group": request.group,
            "order": request.order,
            "weight": request.weight,
            "drop": (*dropped, *subject.ignored),
            "time": self.seconds,
            "seed": request.seed or None,
            "options": options,
        }
        return Spelling.stated(**arguments)

    @cached_property
    def _stated_kinds(self) -> dict[str, Any]:
        """A recipe states every column's kind; only those that would not be inferred matter."""
        sheet = self.problem.train.sheet
        sheet = sheet.take(np.arange(0, len(sheet), 1 + len(sheet) // ROWS_INFERRED))

        def inferred(name: str) -> str | None:
            try:
                found = sheet.require(name)
                return medium_of(sheet, found) or infer_column(sheet, found, None).kind
            except FitwrightError:
                return None

        return {
            n: kind for n, kind in self.problem.request.options.kinds.items() if inferred(n) != kind
        }


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _reweighted(model: Model, factors: Array) -> Model:
    logs = np.log(factors)
    offset = model.calibration.offset + (np.diff(logs) if model.target.outputs == 1 else logs)
    note = "The probabilities are adjusted to other class shares than these scores were taken on."
    record = replace(model.record, notes=(*model.record.notes, note))
    return replace(model, calibration=replace(model.calibration, offset=offset), record=record)
