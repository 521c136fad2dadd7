"""Raw data and a time budget in, one trustworthy model file out."""

from importlib import import_module
from typing import TYPE_CHECKING

from fitwright.core.errors import FitwrightError
from fitwright.core.version import __version__

if TYPE_CHECKING:
    from fitwright.api import Interrupted, evaluate, fit, load, method, methods, predict, show
    from fitwright.estimators import FitwrightClassifier, FitwrightRegressor
    from fitwright.model.model import Model
    from fitwright.model.record import Recipe
    from fitwright.report.report import Report

__all__ = [
    "FitwrightClassifier",
    "FitwrightError",
    "FitwrightRegressor",
    "Interrupted",
    "Model",
    "Recipe",
    "Report",
    "__version__",
    "evaluate",
    "fit",
    "load",
    "method",
    "methods",
    "predict",
    "show",
]

_HOMES = {
    "FitwrightClassifier": "estimators",
    "FitwrightRegressor": "estimators",
    "Model": "model.model",
    "Recipe": "model.record",
    "Report": "report.report",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import fitwright` loads nothing heavy."""
    if name not in __all__:
        raise AttributeError(f"module 'fitwright' has no attribute {name!r}")
    return getattr(import_module(f"fitwright.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
