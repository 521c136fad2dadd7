"""Finding the parts of a pipeline or of a wrapped estimator."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fitwright.core.arrays import Array, Matrix
from fitwright.verbs.diagnose.subjects.families import LIBRARIES

_WRAPPERS = {
    "TransformedTargetRegressor": "regressor",
    "CalibratedClassifierCV": "estimator",
    "OneVsRestClassifier": "estimator",
    "OneVsOneClassifier": "estimator",
    "MultiOutputClassifier": "estimator",
    "NewShares": "estimator",
}
_EVERYWHERE = (*LIBRARIES, "numpy", "scipy", "pandas", "builtins", "__main__", "fitwright")


def copy(estimator: Any) -> Any:
    """Unfitted, if it follows scikit-learn's rules."""
    return clone(estimator, safe=False)


def settings_of(estimator: Any, deep: bool = False) -> dict[str, Any]:
    return dict(estimator.get_params(deep=deep)) if hasattr(estimator, "get_params") else {}


def spine(estimator: Any) -> list[tuple[str, Any]]:
    """From the whole down to the estimator that does the learning, each with its settings' path."""
    path, found = "", [("", estimator)]
    while True:
        if isinstance(estimator, Pipeline):
            name, estimator = estimator.steps[-1]
        elif (name := _WRAPPERS.get(type(estimator).__name__)) and getattr(
            estimator, name
        ) is not None:
            estimator = getattr(estimator, name)
        else:
            return found
        found.append((path := f"{path}__{name}".removeprefix("__"), estimator))


def parts(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Every estimator within, with the prefix of its settings."""
    yield "", estimator
    for path, value in settings_of(estimator, deep=True).items():
        if hasattr(value, "get_params") and not isinstance(value, type):
            yield f"{path}__", value


def has(estimator: Any, wrapper: str) -> bool:
    return any(type(part).__name__ == wrapper for _, part in spine(estimator))


def library_of(value: Any) -> str:
    return str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


def can_travel(estimator: Any) -> bool:
    """Whether it is a library's, and a worker process is sure to be able to rebuild it."""
    values = [estimator, *settings_of(estimator, deep=True).values()]
    is_known = library_of(spine(estimator)[-1][1]) in LIBRARIES
    return is_known and all(library_of(value) in _EVERYWHERE for value in values)


def named_columns(estimator: Any) -> set[Any]:
    """Those that it was fitted on, or that it selects by name."""
    named = set(getattr(estimator, "feature_names_in_", ()))
    for _, part in parts(estimator):
        if isinstance(part, ColumnTransformer):
            for *_, columns in part.transformers:
                named |= {
                    name
                    for name in np.atleast_1d(np.array(columns, object))
                    if isinstance(name, str)
                }
    return named


def weight_argument(estimator: Any) -> str | None:
    """The name under which `fit` takes row weights, if it does."""
    prefix = ""
    for _, part in spine(estimator):
        if isinstance(part, Pipeline):
            prefix += f"{part.steps[-1][0]}__"
        elif has_fit_parameter(part, "sample_weight"):
            return f"{prefix}sample_weight"
    return None


def core_inputs(estimator: Any, rows: Any, y: Array) -> Any:
    """What the final estimator is given for these rows."""
    for _, part in spine(estimator):
        if isinstance(part, Pipeline) and len(part) > 1:
            rows = copy(part[:-1]).fit_transform(rows, y)
    return rows


def as_numbers(rows: Any) -> Matrix:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, float)


def single_threaded(estimator: Any) -> Any:
    """For a trial, which has one core and must leave no files."""
    for _, part in parts(estimator):
        library = library_of(part)
        if library == "catboost":
            part.set_params(thread_count=1, allow_writing_files=False)
        elif library in ("lightgbm", "xgboost") or settings_of(part).get("n_jobs") is not None:
            part.set_params(n_jobs=1)
    return estimator
