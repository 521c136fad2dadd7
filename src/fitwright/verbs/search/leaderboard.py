"""Each candidate's score and costs, under the final model's."""

from dataclasses import replace

import numpy as np

from fitwright.core.options import changed
from fitwright.learners.tables.run import Run
from fitwright.metrics.scores import Score
from fitwright.model.decision import Decision
from fitwright.model.model import Predictor
from fitwright.model.record import Entry
from fitwright.store.codec import arrays_of
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.pacing import seconds_for_a_row
from fitwright.verbs.search.problem import Problem


def leaderboard(
    contest: Contest,
    shares: dict[Run, float],
    decision: Decision | None,
    final: Predictor,
    score: Score,
) -> tuple[Entry, ...]:
    entries = [entry_of(contest, run, shares.get(run, 0.0), decision) for run in contest.runs]
    members = [entry for entry in entries if entry.share]
    head = replace(
        members[0]
        if len(members) == 1
        else replace(members[0], method="blend", options={}, rounds=1),
        name="final model",
        score=score,
        fit_seconds=sum(entry.fit_seconds for entry in members),
        predict_seconds=seconds_for_a_row(final, contest.problem.train.features),
        size=_size(final),
        share=0.0,
    )
    return (head, *best_first(entries, contest.problem))


def best_first(entries: list[Entry], problem: Problem) -> list[Entry]:
    sign = -1 if problem.metric.higher_is_better else 1
    return sorted(entries, key=lambda entry: sign * entry.score.value)


def entry_of(contest: Contest, run: Run, share: float, decision: Decision | None) -> Entry:
    problem, predicted = contest.problem, run.unflattered
    if run is contest.runs[0] and not problem.shape.is_regression:
        # The baseline's class shares differ by chance between folds, which is not a ranking.
        predicted = np.broadcast_to(predicted.mean(axis=0), predicted.shape)
    return Entry(
        name=contest.name(run),
        method=run.method.name,
        options=changed(run.options),
        rounds=run.best.rounds,
        score=problem.bootstrap.score(problem.metric, problem.outcome(predicted, decision)),
        fit_seconds=run.seconds,
        predict_seconds=seconds_for_a_row(run.best.predictor, problem.train.features),
        size=_size(run.best.predictor),
        share=share,
    )


def _size(predictor: Predictor) -> int:
    return sum(array.nbytes for array in arrays_of(predictor))
