"""A network's tensors as the table that a diagnosis puts its questions to."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from fitwright.api.cases import Brief, case_of, read_test
from fitwright.api.tensors import Tensors
from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.core.progress import quiet
from fitwright.data.media import likeness
from fitwright.data.media.decoded import CHUNK
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import ModuleOptions
from fitwright.verbs.diagnose.networks import traits
from fitwright.verbs.diagnose.subjects.recipe import Makeable, RecipeSubject
from fitwright.verbs.diagnose.subjects.surgery import are_codes
from fitwright.verbs.search.problem import Problem, pose

MOST_COLUMNS = 200  # a wider input is taken as a whole, like an image
Columns = dict[str, Array]


def posed(
    brief: Brief, train: Tensors, test: Tensors | None, outputs: int, loss: Any
) -> tuple[Problem, Case, RecipeSubject]:
    """With a quick model for questions about the columns."""
    x, y = train.x, train.y
    assert y is not None
    is_unlike = test and test.y is not None and test.y[0].numel() != y[0].numel()
    if is_unlike or (test and test.x.shape[1:] != x.shape[1:]):
        raise FitwrightError("The test inputs or targets differ in shape from the training ones.")
    is_flat = x.ndim == 2 and x.shape[1] <= MOST_COLUMNS and x.is_floating_point()
    described = () if is_flat else traits.NAMES["codes" if are_codes(x) else "tensor"]
    inputs = described or [f"x{place}" for place in range(x.shape[1])]
    task, targets = _task(y, outputs, loss)

    def table(part: Tensors) -> Columns:
        values = (
            part.x.double().numpy()
            if is_flat
            else traits.traits_of(lambda rows: _pictures(part.x[rows]), len(part.x))
        )
        return dict(zip(inputs, values.T, strict=True)) | (
            {} if part.y is None else targets(part.y)
        )

    own = checked.names(ModuleOptions)
    options = {name: value for name, value in brief.options.items() if name not in own}
    options["kinds"] = dict.fromkeys(inputs, "number")
    labels = np.unique(np.concatenate(list((known := targets(y)).values())))
    if task == "classify" and len(labels) == 2:  # as a net's one output is
        options["positive"] = str(labels[1])
    request = replace(brief.request, target=tuple(known), task=task, opens_files=False)
    with quiet():
        problem = pose(table(train), None, request.using(None, options), brief.budget.seconds)
    case, lesson = case_of(problem, read_test(table(test), problem) if test else None)
    case = replace(case, keeps_copies_together=False)
    if described:
        chunks = train.followed_by(test, case)[0].split(CHUNK)
        alike = likeness.copies(np.vstack([likeness.sketched(_pictures(each)) for each in chunks]))
        case = replace(case, table=replace(case.table, alike=alike, traits=described))
    return problem, case, RecipeSubject(case, lesson, _NoMaker(), ()).probe


def _task(y: Tensor, outputs: int, loss: Any) -> tuple[str, Callable[[Tensor], Columns]]:
    """With the function from targets to the columns of a table."""
    flat = y.reshape(len(y), -1).double()
    is_single, is_binary = flat.shape[1] == 1, ((flat == 0) | (flat == 1)).all()
    if is_single and outputs == 1 and not is_binary:
        return "regress", lambda y: {"y": y.flatten().double().numpy()}
    if is_single and flat.equal(flat.round()) and 0 <= flat.min() <= flat.max() < max(outputs, 2):
        return "classify", lambda y: {"y": y.flatten().long().numpy()}
    if flat.shape[1] == outputs and is_binary:
        if (flat.sum(1) == 1).all() and "bce" not in type(loss).__name__.lower():
            return "classify", lambda y: {"y": y.argmax(1).numpy()}
        return "classify", lambda y: {f"y{at}": each.long().numpy() for at, each in enumerate(y.T)}
    raise FitwrightError(
        f"Cannot pair {outputs} outputs with targets of shape {tuple(y.shape)}, from "
        f"{flat.min():g} to {flat.max():g}. Targets are classes numbered from 0, a 0 or 1 for each "
        "output, or one amount."
    )


def _pictures(x: Tensor) -> Array:
    """Any examples, laid out like images."""
    is_image = x.ndim == 4 and x.shape[1] <= 4
    x = x.movedim(1, -1) if is_image else x.reshape(len(x), -1, x.shape[-1], 1)
    return x.float().nan_to_num(0, 0, 0).numpy()


class _NoMaker:
    """The quick model is never a remedy."""

    def code(self, subject: Makeable) -> str:
        return ""

    def build(self, subject: Makeable) -> None:
        return None
