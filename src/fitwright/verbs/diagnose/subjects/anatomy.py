"""Finding the parts of a pipeline or of a wrapped estimator."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils.validation import has_fit_parameter

from fitwright.core.arrays import Array, Matrix
from fitwright.verbs.diagnose.subjects.dials import spelled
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


def clonable(estimator: Any, name: str) -> tuple[Any, str, tuple[str, ...]]:
    """The estimator, the code for it, and that code's imports.

    CatBoost cannot be cloned with a list among its settings, and keeps the categorical columns
    that `fit` was told of outside them.
    """
    path, core = spine(estimator)[-1]
    if library_of(core) != "catboost":
        return estimator, name, ()
    given = core.get_params()
    if core.is_fitted() and (places := core.get_cat_feature_indices()):
        given = {"cat_features": places} | given
    settings = {
        key: tuple(value) if isinstance(value, list) else value for key, value in given.items()
    }
    if settings == core.get_params():
        return estimator, name, ()
    cls = type(core)
    code, imports = (
        f"{cls.__name__}({spelled(settings)})",
        (f"from catboost import {cls.__name__}",),
    )
    if not path:
        return cls(**settings), code, imports
    whole = deepcopy(estimator).set_params(**{path: cls(**settings)})
    return (
        whole,
        f"deepcopy({name}).set_params({path}={code})",
        (*imports, "from copy import deepcopy"),
    )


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
        elif type(part).__name__ not in ("TransformedTargetRegressor", "NewShares"):
            break  # other wrappers pass nothing on without metadata routing
    return None


def core_inputs(estimator: Any, rows: Any, y: Array, new_rows: Any = None) -> Any:
    """What the final estimator is given for these rows. Any `new_rows` must get that far too."""
    for _, part in spine(estimator):
        if isinstance(part, Pipeline) and len(part) > 1:
            rows = (front := copy(part[:-1])).fit_transform(rows, y)
            new_rows = new_rows if new_rows is None else front.transform(new_rows)
    return rows


def strict_encoders(estimator: Any) -> list[Any]:
    """Those that refuse a level that they have not seen, as each fold is bound to show them."""
    encoders = (p for _, p in parts(estimator) if isinstance(p, OneHotEncoder | OrdinalEncoder))
    return [encoder for encoder in encoders if encoder.handle_unknown == "error"]


def as_numbers(rows: Any) -> Matrix:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, float)


def for_a_trial(estimator: Any) -> Any:
    """A trial has one core, must leave no files, and meets levels that its fold lacked."""
    for encoder in strict_encoders(estimator):
        if isinstance(encoder, OneHotEncoder):
            encoder.set_params(handle_unknown="ignore")
        else:
            encoder.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
    for _, part in parts(estimator):
        library = library_of(part)
        if library == "catboost":
            part.set_params(thread_count=1, allow_writing_files=False)
        elif library in ("lightgbm", "xgboost") or settings_of(part).get("n_jobs") is not None:
            part.set_params(n_jobs=1)
    return estimator
