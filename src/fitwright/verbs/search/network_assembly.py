"""From a finished tournament to a model with its record."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitwright.core.budget import workers
from fitwright.core.options import build, changed
from fitwright.learners.catalogue import find
from fitwright.learners.media.course import Course, Taught
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.media.tuning import numbered_layers
from fitwright.learners.weights import described, placed
from fitwright.model.mistakes import Suspects
from fitwright.model.model import Model
from fitwright.model.record import Entry, NetworkRecord, Step
from fitwright.nets.anatomy import layers_of, size_of
from fitwright.verbs.search.assembly import INTERRUPTED, Finish
from fitwright.verbs.search.leaderboard import best_first
from fitwright.verbs.search.networks import Tournament
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.selection import Selector

TIMING = 0.04  # seconds of prediction, to time a network by


def assemble(whole: Problem, tournament: Tournament) -> Model:
    winner = tournament.winner
    problem = whole.narrowed(winner.course.folds)
    with workers() as pool:
        finish = Finish.of(problem, Selector(problem, [winner]), pool)
    entries = [_entry(whole, each, each is winner, finish) for each in tournament.taught]
    entries.append(_baseline(problem, finish))
    head = replace(entries[tournament.taught.index(winner)], name="final model", share=0.0)
    board = (replace(head, score=finish.assessment.score), *best_first(entries, problem))

    rows, truth = problem.validation.rows, problem.validation.loss.truth
    worst = Suspects.of(problem.target, winner.course.media.take(rows), truth, finish.held_out)
    shown = problem.plan.row_numbers[worst.rows]
    model = finish.model(
        (Step(winner.name, changed(winner.options), head.rounds, None, 1.0),),
        board,
        (*tournament.notes, *_notes(tournament, winner)),
        tournament.budget.spent,
        network=replace(_network(winner), shown_rows=tuple(shown.tolist())),
    )
    return replace(model, gallery=worst.gallery)


def as_taught(model: Model, problem: Problem, course: Course) -> Taught | None:
    """A stored network as it was trained, if these are its rows and it held some of them out."""
    (step,), held, fold = model.recipe.steps, model.record.held_out, course.folds[0]
    numbers = np.concatenate(
        [part.sheet.numbers for part in (problem.train, problem.valid) if part]
    )
    valid = fold.valid[np.isin(numbers[fold.valid], held.rows)]
    is_alike = len(valid) == len(held.rows) and len(problem.train) == model.record.rows
    if step.method == "probe" or not is_alike or vars(model.target) != vars(problem.target):
        return None
    assert isinstance(model.predictor, StoredNetwork) and model.record.network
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
    )


def _entry(whole: Problem, taught: Taught, is_winner: bool, finish: Finish) -> Entry:
    problem = whole.narrowed(taught.course.folds)
    outcome = problem.outcome(taught.calibrated(taught.unflattered), finish.selection.decision)
    exact = replace(taught.course, hardware=taught.course.hardware.exact)
    return Entry(
        name=taught.title,
        method=taught.name,
        options=changed(taught.options),
        rounds=getattr(taught.options, "steps", 1),
        score=problem.bootstrap.score(problem.metric, outcome),
        fit_seconds=taught.seconds,
        predict_seconds=exact.seconds_for_a_row(
            taught.net, int(np.clip(TIMING / taught.seconds_for_a_row, 2, 64))
        ),
        size=4 * size_of(taught.net),
        share=float(is_winner),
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
    layers = (numbered_layers(net) if is_pretrained else layers_of(net.body)) | {"head": net.head}
    listed = described(layers, lambda: course.predict(net, course.train[:1]))
    if taught.name == "probe":
        listed = (*(replace(layer, is_trained=False) for layer in listed[:-1]), listed[-1])
    form, size = net.blueprint.form, net.blueprint.size
    seen = f", seen at {size[1]} by {size[0]}" if size and size != form.shape[:2] else ""
    return NetworkRecord(str(course.hardware), f"{form}{seen}", listed, *taught.curve)


def _notes(tournament: Tournament, winner: Taught) -> Iterator[str]:
    yield from winner.notes
    if tournament.is_interrupted:
        yield INTERRUPTED
    elif winner.is_cut_short:
        yield "The time decided how far this model got; more --time may help."
