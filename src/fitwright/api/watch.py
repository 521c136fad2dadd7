"""The diagnosis within a fit: before the search, during it, and from the fits that it leaves."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fitwright.api.cases import affordable_rows, case_of
from fitwright.api.makers import ModelMaker
from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.errors import listing
from fitwright.core.method import Choice
from fitwright.core.options import changed
from fitwright.core.progress import log
from fitwright.data.source import Sheet
from fitwright.learners.tables.run import Run
from fitwright.model.diagnosis import Conclusion
from fitwright.model.model import Model, Predictor
from fitwright.model.text_model import TextModel
from fitwright.verbs.diagnose import giveaways
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Inquiry, Suspect
from fitwright.verbs.diagnose.lab import Trial, laboratory
from fitwright.verbs.diagnose.lone import Lone, shortlist
from fitwright.verbs.diagnose.steering import Steering
from fitwright.verbs.diagnose.subject import Fit, Rivals, scored_rows
from fitwright.verbs.diagnose.subjects.recipe import RecipeSubject, step_of
from fitwright.verbs.search.assembly import Found
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.search import Interrupted

M = TypeVar("M", Model, TextModel)
PROBE_ROWS = 4000
FEWEST_HELD_OUT, MOST_HELD_OUT_CELLS = 1500, 50_000
# Shares of the budget: to read a search's fits, to check test rows, to try a named method's rivals.
READING, TESTING, TRYING = 0.005, 0.06, 0.15


def without_restatements(
    problem: Problem, case: Case, lones: Sequence[Lone], inquiry: Inquiry
) -> Problem:
    restating = giveaways.restatements(case, lones)
    if not 0 < len(restating) < len(problem.schema.inputs):
        return problem
    inquiry.add([found := giveaways.exclusion(restating)])
    log.warning("Leaving out %s: the target under another name.", listing(found.columns))
    return problem.recast(dict.fromkeys(found.columns, "leak"))


def concluded(model: M, diagnose: Callable[[], Conclusion | None], budget: Budget) -> M:
    record = model.record
    try:
        record = replace(record, conclusion=diagnose())
    except KeyboardInterrupt:
        raise Interrupted(model) from None
    except Exception as error:  # it must not cost the user a finished model
        warnings.warn(f"Skipped the diagnosis: {error!r}", RuntimeWarning, stacklevel=4)
    return replace(model, record=replace(record, seconds=budget.spent))


@dataclass(frozen=True)
class Watch:
    problem: Problem  # without the columns that restate the target
    blank: RecipeSubject  # the model that is yet to be found
    inquiry: Inquiry
    budget: Budget

    @staticmethod
    def before_search(
        problem: Problem, data: Any, valid: Any, test: Sheet | None, budget: Budget
    ) -> "Watch":
        inquiry = Inquiry()
        case, lesson = case_of(problem, test)
        lones = shortlist(case)
        if (honest := without_restatements(problem, case, lones, inquiry)) is not problem:
            problem = honest
            case, lesson = case_of(problem, test)
            lones = shortlist(case)
        blank = RecipeSubject(case, lesson, ModelMaker(problem, data, valid), ())
        if problem.request.options.diagnose:
            with laboratory(case, Budget(max(2, 0.1 * budget.seconds))) as lab:
                lab.limit(PROBE_ROWS)
                inquiry.ask_about_leaks(lab, Suspect(blank, blank.probe, Rivals(), True), lones)
        return Watch(problem, blank, inquiry, budget)

    @property
    def seconds_needed(self) -> float:
        request = self.problem.request
        share = TRYING if request.method_names else READING
        share += TESTING * bool(len(self.blank.case.test))
        return share * self.budget.seconds * request.options.diagnose

    @cached_property
    def _steering(self) -> Steering:
        return Steering(lambda run: Trial(self.blank.case, *self._candidate(run)))

    def advise(self, runs: Sequence[Run]) -> Choice | None:
        return self._steering(runs)

    def after_search(self, found: Found) -> Conclusion | None:
        problem, budget, model = self.problem, self.budget, found.model
        if not problem.request.options.diagnose:
            return self.inquiry.concluded() if self.inquiry.answers else None
        self.inquiry.add(self._steering.findings)
        # Variants of a model that leaks would only be compared on how well they leak.
        is_settled = not problem.request.method_names or self.inquiry.has_kept_leak
        subject = replace(self.blank, steps=model.recipe.steps, is_settled=is_settled)
        seconds = model.leaderboard[0].fit_seconds * 2 / len(problem.validation.lessons)
        fits = self._fits(
            subject, found.held_out, seconds, lambda x: model.calibration(found.first_fold(x))
        )
        allowed = min(budget.left - 0.2, max(TRYING * budget.seconds, self.seconds_needed))
        with laboratory(subject.case, Budget(max(allowed, 0.01))) as lab:
            if is_settled:
                candidates = dict(map(self._candidate, found.runs))
                for known, its_fits in (*candidates.items(), (subject, fits)):
                    lab.remember(known, its_fits)
                rivals = Rivals(list(candidates))
            else:
                rivals, rows = subject.rivals(max(allowed, 1)), affordable_rows(problem, allowed)
                if len(problem.train) <= rows and lab.affords(seconds, 0.2):
                    lab.remember(subject, fits)
                else:
                    lab.limit(rows)
                    lab.pace(subject)
            suspect = Suspect(
                subject, subject.probe, rivals, True, subject.predicting(model.outputs)
            )
            return self.inquiry.ask_about_the_model(lab, suspect)

    def _candidate(self, run: Run) -> tuple[RecipeSubject, tuple[Fit, ...]]:
        subject = self.blank.having(step_of(run.method.name, **changed(run.options)))
        return subject, self._fits(subject, run.unflattered, 0, lambda x: run.best.first_fold(x))

    def _fits(
        self, subject: RecipeSubject, held_out: Matrix, seconds: float, first_fold: Predictor
    ) -> tuple[Fit, ...]:
        """A search keeps every fold's predictions, but only the first fold's model."""
        folds, predict = subject.case.folds, subject.predicting(first_fold)
        every = max(1, min(held_out.size // MOST_HELD_OUT_CELLS, len(held_out) // FEWEST_HELD_OUT))
        parts = np.split(held_out, np.cumsum([len(fold.valid) for fold in folds])[:-1])
        fits = [
            Fit(replace(fold, valid=fold.valid[::every]), part[::every], seconds, None, None)
            for fold, part in zip(folds, parts, strict=True)
        ]
        fits[0] = replace(
            fits[0], predict_training=lambda: predict(scored_rows(folds[0]), {}), predict=predict
        )
        return tuple(fits)
