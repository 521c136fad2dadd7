"""The diagnosis of zero-shot models, and of vectors that followed no held-out loss."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fitwright.api.fitting import fit
from fitwright.api.makers import Spelling
from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.core.progress import quiet
from fitwright.model.diagnosis import Conclusion
from fitwright.model.tasks.base import Examples
from fitwright.model.text_model import TextModel
from fitwright.verbs.diagnose import controls
from fitwright.verbs.search.sequences import Scored
from fitwright.verbs.search.text_problem import TextProblem

MOST_EXAMINED, FEWEST_LABELS = 400, 60


def against_a_control(
    model: TextModel, problem: TextProblem, data: Any, budget: Budget
) -> tuple[Conclusion, Callable[[], Any] | None]:
    """With a way to make the repaired model, if there is one."""

    def answer(inputs: Sequence[Any]) -> Sequence[Any]:
        return model.solver.answers(inputs, model.decoding())

    known = problem.examples.take(problem.fold.train).labelled
    known = known.take(np.random.default_rng(problem.request.seed).permutation(len(known)))
    if model.task == "embed":
        some = known.take(range(min(len(known), MOST_EXAMINED)))
        texts = Scored.of(answer, some, budget.within(budget.left / 3)).examples.inputs
        return controls.of_vectors(texts, answer), None
    if len(known) < FEWEST_LABELS:
        doubt = f"To judge the names, give {FEWEST_LABELS} texts a label, and name it as --target."
        return Conclusion("inconclusive", doubt, ()), None
    some = known.take(range(min(len(known) // 2, MOST_EXAMINED)))
    held, chances = Scored.of(answer, some, budget.within(budget.left / 4))
    rest = known.take(range(len(held), len(known)))
    learned = _from_labels(model, rest, budget).predict(list(held.inputs))
    named = np.array(model.classes)[np.argmax(chances, axis=1)]
    probe, request = Choice("probe", {"backbone": _backbone(model)}), problem.request
    kinds = {"kinds": dict.fromkeys(model.job.sources, "text")}
    arguments = Spelling.stated(
        target=model.job.target,
        task="classify",
        method=(probe,),
        drop=request.drop,
        options=changed(request.reading) | kinds,
    )
    own, control = (1.0 * (each.astype(str) != held.truths) for each in (named, learned))
    conclusion = controls.of_names(own, control, Spelling(data).of(dict(arguments)))
    return conclusion, (lambda: quiet()(fit)(data, **arguments)) if conclusion.remedy else None


def _from_labels(model: TextModel, examples: Examples, budget: Budget) -> Any:
    """On the same backbone, so that the labels are all that differs."""
    options = {"diagnose": False, "backbone": _backbone(model)}
    return quiet()(fit)(
        {"text": list(examples.inputs), "label": list(examples.truths)},
        "label",
        task="classify",
        method="probe",
        time=max(0.7 * budget.left, 2),
        options=options | {"kinds": {"text": "text"}},
    )


def _backbone(model: TextModel) -> str:
    return str(model.recipe.steps[0].options["backbone"])
