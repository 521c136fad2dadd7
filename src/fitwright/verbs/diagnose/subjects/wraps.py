"""Changes that put an estimator inside another, each beside the code that does the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fitwright.verbs.diagnose.subject import Line
from fitwright.verbs.diagnose.subjects.wrappers import Ignoring, NewShares, NewUnits

BAGS = 15
_FITWRIGHT = "import fitwright as fw"
_PIPELINE = "from sklearn.pipeline import make_pipeline"
_SCALER = "from sklearn.preprocessing import StandardScaler"


@dataclass(frozen=True)
class Wrap:
    words: str
    apply: Callable[[Any], Any] = field(compare=False)
    spell: Callable[[str], str] = field(compare=False)
    imports: tuple[str, ...]
    is_around_core: bool = False  # around the final estimator, and not the whole pipeline


def script(
    start: str, wraps: Sequence[Wrap], core_path: str = "", imports: Sequence[str] = ()
) -> str:
    lines = [f"model = {start}"]
    for wrap in wraps:
        if wrap.is_around_core and core_path:
            core = wrap.spell(f"model.get_params()[{core_path!r}]")
            lines.append(f"model.set_params({core_path}={core})")
        else:
            lines.append(f"model = {wrap.spell('model')}")
    needed = {*imports, *(line for wrap in wraps for line in wrap.imports)}
    return "\n".join([*sorted(needed, key=lambda line: (line != _FITWRIGHT, line)), *lines])


def wrapped(estimator: Any, wraps: Sequence[Wrap], core_path: str = "") -> Any:
    for wrap in wraps:
        if wrap.is_around_core and core_path:
            estimator.set_params(**{core_path: wrap.apply(estimator.get_params()[core_path])})
        else:
            estimator = wrap.apply(estimator)
    return estimator


SCALED_TARGET = Wrap(
    "a standardised target",
    lambda inner: TransformedTargetRegressor(inner, transformer=StandardScaler()),
    lambda inner: f"TransformedTargetRegressor({inner}, transformer=StandardScaler())",
    ("from sklearn.compose import TransformedTargetRegressor", _SCALER),
)
RIDGE = Wrap(
    "Ridge(alpha=10) in its place",
    lambda _: Ridge(10),
    lambda _: "Ridge(alpha=10)",
    ("from sklearn.linear_model import Ridge",),
    is_around_core=True,
)


def scaled_inputs(is_sparse: bool = False) -> Wrap:
    return Wrap(
        "standardised inputs",
        lambda inner: make_pipeline(StandardScaler(with_mean=not is_sparse), inner),
        lambda inner: f"make_pipeline(StandardScaler({'with_mean=False' * is_sparse}), {inner})",
        (_PIPELINE, _SCALER),
        is_around_core=True,
    )


def bagged(is_classifier: bool) -> Wrap:
    cls = BaggingClassifier if is_classifier else BaggingRegressor
    return Wrap(
        f"{BAGS} bagged copies",
        lambda inner: cls(inner, BAGS, max_samples=0.6, random_state=0),
        lambda inner: f"{cls.__name__}({inner}, {BAGS}, max_samples=0.6, random_state=0)",
        (f"from sklearn.ensemble import {cls.__name__}",),
        is_around_core=True,
    )


EACH_TARGET = Wrap(
    "",
    MultiOutputClassifier,
    lambda inner: f"MultiOutputClassifier({inner})",
    ("from sklearn.multioutput import MultiOutputClassifier",),
)


def ignoring(keys: list[Any]) -> Wrap:
    return _in_front("", Ignoring, keys)


def new_units(lines: Mapping[Any, Line]) -> Wrap:
    return _in_front("converted units", NewUnits, lines)


def _in_front(words: str, step: type, argument: Any) -> Wrap:
    return Wrap(
        words,
        lambda inner: make_pipeline(step(argument), inner),
        lambda inner: f"make_pipeline(fw.{step.__name__}({argument}), {inner})",
        (_FITWRIGHT, _PIPELINE),
    )


def new_shares(factors: Mapping[Any, float]) -> Wrap:
    return Wrap(
        "new class shares",
        lambda inner: NewShares(inner, factors),
        lambda inner: f"fw.NewShares({inner}, {factors})",
        (_FITWRIGHT,),
    )
