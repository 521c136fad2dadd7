"""The forms that the public functions' arguments may take."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.files import PathLike
from fitwright.core.options import build
from fitwright.data.reading import WithTarget
from fitwright.learners import catalogue  # noqa: F401  (registers the stored forms)
from fitwright.learners.portable.members import Effort, with_effort
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.model.text_model import TextModel
from fitwright.store import archive

AnyModel: TypeAlias = Model | Locator | TextModel
Names: TypeAlias = str | Sequence[str]
MetricLike: TypeAlias = str | Callable[..., Any]
Options: TypeAlias = Mapping[str, Any]


def budget_of(seconds: Any) -> Budget:
    if isinstance(seconds, Budget):
        return seconds
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float | np.number)
        or not 0 < seconds < math.inf
    ):
        raise FitwrightError(f"The time must be a number of seconds above zero, not {seconds!r}.")
    return Budget(float(seconds))


def load(path: PathLike) -> Model | Any:
    """Open a model file: a `Model`, a `Locator` or a `TextModel`. No code from the file is run."""
    model = archive.read(path)
    with archive.refusing_damage(path):
        if not isinstance(model, AnyModel):
            raise TypeError("it holds no model")
        # Parts that do not fit fail here. A network takes seconds to build, and waits for its use.
        if isinstance(model, Model) and (model.schema.medium or not model.record.network):
            model.added(model.outputs(model.schema.blank_row()))
    return model


def opened(model: AnyModel | PathLike) -> AnyModel:
    if isinstance(model, str | os.PathLike):
        return load(Path(model))
    if not isinstance(model, AnyModel):
        raise FitwrightError(
            f"Expected a Fitwright model or its path, not a {type(model).__name__}."
        )
    return model


def opened_at_effort(
    model: AnyModel | PathLike, options: Options | None
) -> tuple[AnyModel, Options]:
    """At the speed that the options ask for; and the other options."""
    model, others = opened(model), dict(options or {})
    if others.pop("effort", None) is not None:
        model = with_effort(model, build(Effort, options or {}).effort)
    return model, others


def _are_names(target: Any) -> bool:
    """Whether `target` names columns. A list of labels repeats itself; a list of names cannot."""
    if isinstance(target, list | tuple):
        return all(isinstance(name, str) for name in target) and len(set(target)) == len(target)
    return target is None or isinstance(target, str | int)


def names(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given))


def name(given: Any) -> str | None:
    return None if given is None else str(given)


def with_target(data: Any, target: Any) -> tuple[Any, tuple[str, ...]]:
    """The data with the target in it, however that was given, and the target's names."""
    if not _are_names(target):
        data, target = (data, target), None
    if isinstance(data := WithTarget.if_pair(data, names(target)), WithTarget):
        target = data.target_cells.schema.names
    return data, names(target)
