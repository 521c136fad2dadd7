"""From a finished tournament to a model with its record."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import workers
from fitwright.core.options import build, changed
from fitwright.learners.catalogue import find
from fitwright.learners.course import Course, Taught
from fitwright.learners.media import scratch, tuning
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.tables.catalogue import stores_examples
from fitwright.learners.tables.predictors import blended
from fitwright.learners.tables.run import Run
from fitwright.learners.weights import described, placed
from fitwright.metrics.scores import Score
from fitwright.model.mistakes import Suspects
from fitwright.model.model import Model, Predictor
from fitwright.model.record import Entry, NetworkRecord, Step
from fitwright.nets.anatomy import layers_of, numbered_layers, size_of
from fitwright.verbs.search.assembly import INTERRUPTED, Finish, sampling_notes, step_of
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.leaderboard import best_first, entry_of
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.selection import Selector
from fitwright.verbs.search.tournament import Tournament

FEWEST_TO_BLEND_ON = 100  # held-out rows
TIMING = 0.04  # seconds of prediction, to time a network by


@dataclass(frozen=True, eq=False)
class _Member:
    """A table method's run, on the rows that the network held out."""

    run: Run
    places: Rows

    @property
    def predictor(self) -> Predictor:
        return self.run.predictor

    @property
    def predicted(self) -> Matrix:
        return self.run.predicted[self.places]

    @property
    def unflattered(self) -> Matrix:
        return self.run.unflattered[self.places]


def assemble(
    whole: Problem, tournament: Tournament, contest: Contest | None
) -> tuple[Model, Taught] | None:
    """The best network, blended with the contest's runs; and that blend as if it were taught. None
    if the runs are better on their own."""
    winner = tournament.winner
    problem, order = whole.narrowed(winner.course.folds), np.argsort(whole.validation.rows)
    rows, truth = problem.validation.rows, problem.validation.loss.truth
    places = order[whole.validation.rows[order].searchsorted(rows)]
    members = [_Member(run, places) for run in (contest.runs if contest else ())]
    with workers() as pool:
        finish = Finish.of(problem, Selector(problem, [*members, winner]), pool)
    shares, decision = finish.shares, finish.selection.decision
    is_unproven = (
        len(rows) < min(FEWEST_TO_BLEND_ON, len(order) / 10) and not whole.request.method_names
    )
    if len(members) > 1 and (winner not in shares or is_unproven):
        return None
    entries = [_entry(whole, each, shares.get(each, 0.0), finish) for each in tournament.taught]
    for member in members[1:]:
        assert contest
        score = problem.bootstrap.score(
            problem.metric, problem.outcome(member.unflattered, decision)
        )
        entries.append(
            replace(entry_of(contest, member.run, shares.get(member, 0.0), decision), score=score)
        )
    entries.append(_baseline(problem, finish))
    board = (_head(entries, finish.assessment.score), *best_first(entries, problem))
    steps = [step_of(member.run, shares[member]) for member in members if member in shares]
    if winner in shares:
        steps.append(
            Step(winner.name, changed(winner.options), _steps(winner), None, shares[winner])
        )

    features = problem.plan.lesson.sample.features
    worst = Suspects.of(problem.target, features.take(rows), truth, finish.held_out)
    shown = tuple(problem.plan.row_numbers[worst.rows].tolist())
    network = replace(_network(winner), shown_rows=shown) if winner in shares else None
    runs = [member.run for member in members if member in shares]
    notes = (
        *tournament.notes,
        *_notes(tournament, winner),
        *(sampling_notes(contest, runs) if contest else ()),
    )
    model = finish.model(tuple(steps), board, notes, tournament.budget.spent, network)
    stores = any(step.options.get("demonstrations") for step in steps) or any(
        stores_examples(step.method, step.options) for step in steps[: -1 if network else None]
    )
    model = replace(
        model, gallery=worst.gallery, record=replace(model.record, stores_examples=stores)
    )

    def predict(rows: Rows) -> Matrix:
        own = (
            winner.predict(rows) if m is winner else m.run.best.first_fold(features.take(rows))
            for m in shares
        )
        return blended(list(own), list(shares.values()), finish.selection.link)

    if list(shares) == [winner]:
        return model, winner
    return model, replace(
        winner, predicted=finish.held_out, unflattered=finish.held_out, predict=predict
    )


def _head(entries: list[Entry], score: Score) -> Entry:
    first, *others = members = [entry for entry in entries if entry.share] or entries[-1:]
    costs: dict[str, Any] = {
        name: sum(getattr(m, name) for m in members)
        for name in ("fit_seconds", "predict_seconds", "size")
    }
    head = replace(first, method="blend", options={}, rounds=1) if others else first
    return replace(head, name="final model", score=score, share=0.0, **costs)


def _steps(taught: Taught) -> int:
    return getattr(taught.options, "steps", 1)


def as_taught(model: Model, problem: Problem, course: Course) -> Taught | None:
    """A stored network as it was trained, if these are its rows and it held some of them out."""
    step, held, fold = model.recipe.steps[-1], model.record.held_out, course.folds[0]
    numbers = np.concatenate(
        [part.sheet.numbers for part in (problem.train, problem.valid) if part]
    )
    valid = fold.valid[np.isin(numbers[fold.valid], held.rows)]
    is_alike = len(valid) == len(held.rows) and len(problem.train) == model.record.rows
    if step.method == "probe" or not is_alike or vars(model.target) != vars(problem.target):
        return None
    if not (isinstance(model.predictor, StoredNetwork) and model.record.network):
        return None
    course = replace(course, folds=[replace(fold, valid=valid)])
    net = placed(copy.deepcopy(model.predictor.net), course.hardware)
    predicted, curve = course.predict(net, valid), model.record.network.curve
    return Taught(
        step.method,
        build(find(step.method).options, step.options),
        course,
        net,
        predicted,
        predicted,
        lambda rows: course.predict(net, rows),
        course.seconds_for_a_row(net),
        ending="finished" if np.isfinite(curve[-1][2]) else "diverged",
        seconds=model.leaderboard[0].fit_seconds,
        rate=scratch.RATES.get(step.method) or tuning.rate_for(net),
    )


def _entry(whole: Problem, taught: Taught, share: float, finish: Finish) -> Entry:
    problem = whole.narrowed(taught.course.folds)
    outcome = problem.outcome(taught.calibrated(taught.unflattered), finish.selection.decision)
    exact = replace(taught.course, hardware=taught.course.hardware.exact)
    return Entry(
        name=taught.title,
        method=taught.name,
        options=changed(taught.options),
        rounds=_steps(taught),
        score=problem.bootstrap.score(problem.metric, outcome),
        fit_seconds=taught.seconds,
        predict_seconds=exact.seconds_for_a_row(
            taught.net, int(np.clip(TIMING / taught.seconds_for_a_row, 2, 64))
        ),
        size=4 * size_of(taught.net),
        share=share,
    )


def _baseline(problem: Problem, finish: Finish) -> Entry:
    average = np.average(problem.train.y, 0, problem.train.weight)
    predicted = np.tile(average, (len(problem.validation.rows), 1))
    score = problem.bootstrap.score(
        problem.metric, problem.outcome(predicted, finish.selection.decision)
    )
    return Entry("baseline", "baseline", {}, 1, score, 0.0, 0.0, average.nbytes, 0.0)


def _network(taught: Taught) -> NetworkRecord:
    net, course = taught.net, taught.course
    is_pretrained = net.blueprint.architecture == "pretrained"
    layers = (numbered_layers(net.body) if is_pretrained else layers_of(net.body)) | {
        "head": net.head
    }
    listed = described(layers, lambda: course.predict(net, course.train[:1]))
    if taught.name == "probe":
        listed = (*(replace(layer, is_trained=False) for layer in listed[:-1]), listed[-1])
    if course.kind == "text":
        read = f"text, in windows of {net.blueprint.window} tokens"
        return NetworkRecord(
            str(course.hardware), read, listed, *taught.curve, (), net.blueprint.reference
        )
    form, size = net.blueprint.form, net.blueprint.size
    seen = f", seen at {size[1]} by {size[0]}" if size and size != form.shape[:2] else ""
    return NetworkRecord(str(course.hardware), f"{form}{seen}", listed, *taught.curve)


def _notes(tournament: Tournament, winner: Taught) -> Iterator[str]:
    yield from winner.notes
    if tournament.is_interrupted:
        yield INTERRUPTED
    elif winner.is_cut_short:
        yield "The time decided how far this model got; more --time may help."
