"""Raw data and a time budget in, one trustworthy model file out."""

from importlib import import_module
from typing import TYPE_CHECKING

from fitwright.core.errors import FitwrightError
from fitwright.core.version import __version__

if TYPE_CHECKING:
    from fitwright.api import evaluate, generate, method, methods, predict, show
    from fitwright.api.arguments import load
    from fitwright.api.compressing import compress
    from fitwright.api.diagnosing import diagnose
    from fitwright.api.estimators import FitwrightClassifier, FitwrightRegressor
    from fitwright.api.exporting import export
    from fitwright.api.fitting import fit
    from fitwright.model.findings import Diagnosis
    from fitwright.model.locator import Locator
    from fitwright.model.model import Model
    from fitwright.model.record import Recipe
    from fitwright.model.text_model import TextModel
    from fitwright.report.report import Report
    from fitwright.serving.server import serve
    from fitwright.verbs.diagnose.subjects.wrappers import Ignoring, NewShares, NewUnits
    from fitwright.verbs.search.search import Interrupted

__all__ = [
    "Diagnosis",
    "FitwrightClassifier",
    "FitwrightError",
    "FitwrightRegressor",
    "Ignoring",
    "Interrupted",
    "Locator",
    "Model",
    "NewShares",
    "NewUnits",
    "Recipe",
    "Report",
    "TextModel",
    "__version__",
    "compress",
    "diagnose",
    "evaluate",
    "export",
    "fit",
    "generate",
    "load",
    "method",
    "methods",
    "predict",
    "serve",
    "show",
]

_HOMES = {
    "FitwrightClassifier": "api.estimators",
    "FitwrightRegressor": "api.estimators",
    "Diagnosis": "model.findings",
    "Ignoring": "verbs.diagnose.subjects.wrappers",
    "Interrupted": "verbs.search.search",
    "Locator": "model.locator",
    "Model": "model.model",
    "NewShares": "verbs.diagnose.subjects.wrappers",
    "NewUnits": "verbs.diagnose.subjects.wrappers",
    "Recipe": "model.record",
    "Report": "report.report",
    "TextModel": "model.text_model",
    "compress": "api.compressing",
    "diagnose": "api.diagnosing",
    "export": "api.exporting",
    "fit": "api.fitting",
    "load": "api.arguments",
    "serve": "serving.server",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import fitwright` loads nothing heavy."""
    if name not in __all__:
        raise AttributeError(f"module 'fitwright' has no attribute {name!r}")
    return getattr(import_module(f"fitwright.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
