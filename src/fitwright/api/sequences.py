"""`fit` and `diagnose` for the tasks on text. Importing this imports PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.api.cases import Brief
from fitwright.api.fitting import fit
from fitwright.api.makers import Spelling, choice_of
from fitwright.api.network_watch import FAIR, TRIALS, too_little_time
from fitwright.api.networks import CUT_SHORT, MOST_TO_DIAGNOSE, TRAINING_AGAIN, closing_seconds
from fitwright.api.untrained import against_a_control
from fitwright.api.watch import concluded
from fitwright.core.arrays import Rows
from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.core.progress import quiet
from fitwright.data.splits import Fold
from fitwright.learners.sequences.practice import Learned, Practice
from fitwright.model.diagnosis import Conclusion, Experiment, Finding
from fitwright.model.findings import Diagnosis
from fitwright.model.tasks.base import TextAssessment
from fitwright.model.text_model import TextModel
from fitwright.training.journal import Journal
from fitwright.verbs.diagnose.inquiry import Inquiry, Suspect
from fitwright.verbs.diagnose.lab import laboratory
from fitwright.verbs.diagnose.networks.sequences import TextCase, TextStall, shortfalls
from fitwright.verbs.diagnose.subject import Rivals
from fitwright.verbs.diagnose.subjects.own_skill import OwnSkill
from fitwright.verbs.diagnose.subjects.recipe import Makeable
from fitwright.verbs.search.search import Interrupted
from fitwright.verbs.search.sequences import USUAL, Scored, learn, practice_of, solve
from fitwright.verbs.search.text_problem import UNTRAINED, TextProblem, pose_text

DIAGNOSING_SHARE = {False: 0.05, True: 0.3}  # by whether a control must be trained
FEWEST_EXAMINED, MOST_TESTED = 100, 400
SCORING_SHARE = 0.05


def fit_text_model(problem: TextProblem, data: Any, valid: Any, budget: Budget) -> TextModel:
    practice, closing = practice_of(problem), closing_seconds(budget)
    share = DIAGNOSING_SHARE[problem.job.name == "classify" and bool(problem.job.target)]
    kept = closing + problem.request.options.diagnose * share * budget.seconds
    model, learned = solve(problem, practice, replace(budget, seconds=budget.seconds - kept))
    if learned.is_interrupted:
        raise Interrupted(model)

    def diagnose() -> Conclusion | None:
        if not problem.request.options.diagnose or practice.hardware.rank:
            return None
        allowed = Budget(max(min(budget.left - closing, MOST_TO_DIAGNOSE * budget.seconds), 0.01))
        if not learned.trail:
            return against_a_control(model, problem, data, allowed)[0]
        maker = _Maker(problem, data, valid, math.ceil(budget.seconds))
        test, held = model.record.test, model.record.assessment
        by_score = shortfalls(test, held) if test and held else None
        return _examined(problem, practice, learned, maker, Inquiry(), allowed, by_score)

    model = concluded(model, diagnose, budget)
    practice.journal.close()
    return model


def diagnose_text_model(model: TextModel, brief: Brief) -> Diagnosis:
    budget, inquiry, (step,) = brief.budget, Inquiry(), model.recipe.steps
    asked = replace(brief.request, seed=brief.request.seed or model.recipe.seed)
    request = asked.using(model.recipe, brief.options)
    problem = pose_text(model.task, brief.data, None, brief.test, request, budget.seconds)
    title = f"Diagnosis, on {problem.examples.name}"
    if step.method in UNTRAINED:
        return Diagnosis.of(title, *against_a_control(model, problem, brief.data, budget))
    practice = practice_of(problem)
    learned = learn(Choice(step.method, step.options), practice, TRAINING_AGAIN * budget.left)
    if learned.options.steps < step.options["steps"]:
        inquiry.add([Finding("sample", CUT_SHORT)])
    maker = _Maker(problem, brief.data, None, max(60, math.ceil(model.record.seconds)))
    borrowing = USUAL[model.task][0]
    is_rival = "backbone" not in step.options and model.task in ("tag", "answer", "generate")
    by_score = _shortfalls(problem, learned, SCORING_SHARE * budget.seconds)
    conclusion = _examined(
        problem, practice, learned, maker, inquiry, budget, by_score, (borrowing,) * is_rival
    )
    repair = inquiry.repair[0].build if inquiry.repair else None
    return Diagnosis.of(title, conclusion, repair)


def _shortfalls(problem: TextProblem, learned: Learned, seconds: float) -> Experiment | None:
    def answer(inputs: Sequence[Any]) -> Sequence[Any]:
        return learned.answers(inputs, problem.request.decoding)

    def assessed(rows: Rows) -> TextAssessment:
        return problem.job.assess(*Scored.of(answer, problem.examples.take(rows), Budget(seconds)))

    if not len(problem.test) or problem.job.name in ("generate", "embed"):
        return None
    return shortfalls(assessed(problem.test), assessed(problem.fold.valid))


def _examined(
    problem: TextProblem,
    practice: Practice,
    learned: Learned,
    maker: "_Maker",
    inquiry: Inquiry,
    budget: Budget,
    by_score: Experiment | None,
    rivals: tuple[str, ...] = (),
) -> Conclusion:
    trail, examples, job = learned.trail, problem.examples, problem.job
    assert trail
    count = max(learned.options.held_out, FEWEST_EXAMINED * (budget.seconds > 10))
    fold = Fold(problem.fold.train, np.sort(problem.fold.valid[:count]))
    test, texts = (
        np.sort(problem.test[: min(count, MOST_TESTED)]),
        list(map(job.text, examples.inputs)),
    )
    case = TextCase.of(
        texts, examples.numbers, practice.sizes, problem.units, fold, test, practice.seed
    )
    case = replace(case, unit=job.unit, untrained=trail.untrained)
    alone, seconds = practice.hardware.alone, budget.left / TRIALS
    subject = OwnSkill(
        case=case,
        practice=replace(practice, hardware=alone, journal=Journal(alone)),
        maker=maker,
        name=learned.name,
        options=learned.options,
        rate=trail.training.rate,
        seconds=seconds,
        is_affordable=seconds >= FAIR * learned.seconds,
    )
    with laboratory(case, budget, one_at_a_time=True) as lab:
        lab.remember(subject, [subject.fit_of(learned, fold)])
        reservation = "" if subject.is_affordable else too_little_time(learned.seconds)
        stall = TextStall(subject, reservation, by_score=by_score)
        others = Rivals([subject.as_method(name) for name in rivals])
        return inquiry.ask_about_the_model(lab, Suspect(subject, subject, others, specialist=stall))


@dataclass(frozen=True)
class _Maker:
    problem: TextProblem
    data: Any
    valid: Any
    seconds: int

    def code(self, subject: Makeable) -> str:
        return Spelling(self.data).of(self._arguments(subject))

    def build(self, subject: Makeable) -> Any:
        return quiet()(fit)(self.data, **self._arguments(subject))

    def _arguments(self, subject: Makeable) -> dict[str, Any]:
        request = self.problem.request
        return Spelling.stated(
            target=request.target,
            task=self.problem.job.name,
            method=(choice_of(subject),),
            valid=self.valid,
            group=request.group,
            drop=request.drop,
            time=self.seconds,
            seed=request.seed or None,
            options=changed(request.reading) | changed(request.text) | changed(request.decoding),
        )
