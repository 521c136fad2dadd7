"""How a user would make a remedied Fitwright model: the command or code, and its result."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.model.model import Model
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.recipe import RecipeSubject
from fitwright.verbs.search.request import Request


def choice_of(subject: RecipeSubject) -> Choice:
    return Choice(subject.leader.method, subject.leader.options)


def in_python(choice: Choice) -> str:
    return (
        f"fw.method({choice.name!r}, {spelled(choice.options)})"
        if choice.options
        else repr(choice.name)
    )


@dataclass(frozen=True)
class ModelMaker:
    """`path` is the data's, if that is a file. `refit` takes a method and columns to drop."""

    request: Request
    path: str | None
    model_path: str = "MODEL.fw"
    model: Model | None = None
    refit: Callable[[Any, tuple[str, ...]], Model] | None = None

    def code(self, subject: RecipeSubject) -> str:
        request = self.request
        if subject.factors is not None:
            if self.path is None:
                return "fw.diagnose(model, data, test=test).repaired"
            files = shlex.join([self.model_path, self.path])
            return f"fitwright diagnose {files} --test TEST --repaired repaired.fw"
        choices = (choice_of(subject),) if subject.words else request.choices
        uses_recipe = request.recipe is not None and not subject.words
        arguments: dict[str, Any] = {"drop": (*request.drop, *subject.ignored)}
        options: dict[str, Any] = changed(request.reading)
        if not uses_recipe:
            metric = request.metric if isinstance(request.metric, str) else None
            arguments = {
                "target": request.target,
                "task": request.task,
                "metric": metric,
            } | arguments
            arguments |= {"group": request.group, "order": request.order, "weight": request.weight}
            options |= changed(replace(request.options, kinds={}, folds=None, max_rows=None))
        arguments = {name: value for name, value in arguments.items() if value}
        if self.path is None:
            return _call(arguments, choices, options, uses_recipe)
        words = ["fitwright", "fit", self.path, *["--recipe", self.model_path] * uses_recipe]
        for name, value in arguments.items():
            for each in value if isinstance(value, tuple) else [value]:
                words += [f"--{name}", each]
        for choice in choices:
            words += ["--method", choice.name]
            options |= choice.options
        for name, value in options.items():
            words += ["--set", f"{name}={_as_setting(value)}"]
        return shlex.join([*words, "-o", "repaired.fw"])

    def build(self, subject: RecipeSubject) -> Model:
        assert self.model and self.refit
        if subject.factors is None or subject.ignored:
            model = self.refit(
                choice_of(subject) if subject.words and subject.factors is None else None,
                subject.ignored,
            )
        else:
            model = self.model
        if subject.factors is None:
            return model
        logs = np.log(subject.factors)
        offset = model.calibration.offset + (np.diff(logs) if model.target.outputs == 1 else logs)
        note = (
            "Probabilities are adjusted to other class shares than the scores here were measured "
            "on."
        )
        record = replace(model.record, notes=(*model.record.notes, note))
        return replace(model, calibration=replace(model.calibration, offset=offset), record=record)


def _call(
    arguments: dict[str, Any],
    choices: tuple[Choice, ...],
    options: dict[str, Any],
    uses_recipe: bool,
) -> str:
    plain = {
        k: (v[0] if len(v) == 1 else list(v)) if isinstance(v, tuple) else v
        for k, v in arguments.items()
    }
    methods = ", ".join(map(in_python, choices))
    method = "model.recipe" if uses_recipe else f"[{methods}]" if len(choices) > 1 else methods
    parts = [
        "data",
        spelled(plain),
        method and f"method={method}",
        options and f"options={options}",
    ]
    return f"fw.fit({', '.join(map(str, filter(None, parts)))})"


def _as_setting(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}:{each}" for name, each in value.items())
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
