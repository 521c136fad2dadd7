"""`fit`: look for leaks, search, and diagnose what was found."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fitwright.api.arguments import MetricLike, Names, Options, budget_of, name, names, with_target
from fitwright.api.cases import Inputs, read_test
from fitwright.api.tables import fit_table
from fitwright.api.watch import Watch
from fitwright.core.budget import Budget
from fitwright.core.cluster import connected
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.extras import require_nets
from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.data.reading import WithTarget
from fitwright.model.model import Model
from fitwright.model.record import Recipe
from fitwright.training.options import predicting_on
from fitwright.verbs.search.problem import pose
from fitwright.verbs.search.request import TEXT_TASKS, Request
from fitwright.verbs.search.text_problem import pose_text, task_of


def fit(
    data: Any,
    target: Any = None,
    *,
    task: str | None = None,
    method: str | Choice | Sequence[str | Choice] | Recipe | None = None,
    time: float | Budget = 60,
    metric: MetricLike | None = None,
    valid: Any = None,
    test: Any = None,
    group: str | None = None,
    order: str | None = None,
    weight: str | None = None,
    drop: Names = (),
    seed: int | None = None,
    cluster: Any = None,
    options: Options | None = None,
) -> Model | Any:
    """Find a model that predicts `target` from the other columns of `data`.

    Args:
        data: A path, a pandas, Polars or Arrow table, a list of dicts, an array, or `(X, y)`.
            For images and recordings: a folder, a zip, an .npz, or a table that names files.
            For text tasks also: CoNLL, SQuAD's JSON, plain text, or a list of strings.
        target: A column's name, the names of several binary columns, or the values themselves.
        task: "classify", "regress", "locate", "tag", "answer", "translate", "generate" or "embed";
            inferred from the data where it can be.
        method: One or more names or `method(...)` results, or a model's `recipe`.
        time: Seconds of wall-clock time. A recipe takes as long as it needs.
        metric: A metric's name, or a function `f(y_true, y_pred)`.
        valid: Rows that drive the selection, in place of folds of `data`.
        test: Rows to score and check for mismatch, once. They never influence the model.
        group: A column whose rows must stay on one side of every split.
        order: A date or number column; validation rows always come later than training rows.
        weight: A column of row weights, for training and for scores.
        drop: Columns not to learn from.
        seed: Seeds every random choice; 0, or a recipe's own, unless given.
        cluster: A Dask scheduler's address, or a Dask client, to train the table methods on.
        options: Settings of the reader, the fit and the methods; see `methods()`.

    Returns:
        A `Model`; a `Locator` for the task "locate"; or a `TextModel` for the tasks on text.

    Raises:
        FitwrightError: On a mistake in the data or the arguments.
        Interrupted: On Ctrl-C, with the best model so far.
    """
    budget, (data, target) = budget_of(time), with_target(data, target)
    if seed is None:
        seed = method.seed if isinstance(method, Recipe) else 0
    roles = name(group), name(order), name(weight)
    request = Request(target, task, metric, *roles, names(drop), int(seed))
    request = request.using(method, options or {})
    with connected(cluster) as client:
        return _fitted(replace(request, cluster=client), data, valid, test, budget)


def _fitted(request: Request, data: Any, valid: Any, test: Any, budget: Budget) -> Any:
    if text_task := task_of(data, request):
        _refuse_a_cluster(request)
        posed = pose_text(text_task, data, valid, test, request, budget.seconds)
        require_nets()
        from fitwright.api.sequences import fit_text_model

        with predicting_on(request.machine.device):
            return fit_text_model(posed, data, valid, budget)
    if unused := changed(request.text) | changed(request.decoding):
        raise FitwrightError(f"{listing(unused)} is only for the tasks {listing(TEXT_TASKS)}.")
    inputs = Inputs.of(data, valid, test, request)
    if inputs.has_boxes:
        _refuse_a_cluster(request)
        require_nets()
        from fitwright.api.detectors import fit_detector

        with predicting_on(request.machine.device):
            return fit_detector(inputs, request, budget)
    problem = pose(inputs.train, inputs.valid, request, budget.seconds)
    # The test rows are read before the search, so that a mistake there cannot cost a model.
    test = WithTarget.if_pair(inputs.test, problem.target.names)
    if not (problem.schema.medium or problem.request.reads_text):
        watch = Watch.before_search(problem, data, valid, read_test(test, problem), budget)
        return fit_table(watch, test, budget)
    if problem.schema.medium:
        _refuse_a_cluster(request)
    from fitwright.api import networks, texts

    with predicting_on(request.machine.device):
        with_network = networks.fit_media if problem.schema.medium else texts.fit_texts
        return with_network(problem, data, valid, test, budget)


def _refuse_a_cluster(request: Request) -> None:
    if request.cluster:
        raise FitwrightError(
            "A cluster trains table methods, and this needs a network. To spread that over several "
            "processes or machines, start the same command with `accelerate launch -m fitwright`."
        )
