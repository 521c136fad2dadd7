"""Advice to a search, from the fits that it has made so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fitwright.core.method import Choice
from fitwright.learners.tables.run import Run
from fitwright.model.diagnosis import Experiment, Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.capacity import LOWER
from fitwright.verbs.diagnose.evidence import is_proven
from fitwright.verbs.diagnose.lab import Trial, training_and_unseen
from fitwright.verbs.diagnose.subject import Direction
from fitwright.verbs.diagnose.subjects.methods import varied
from fitwright.verbs.diagnose.subjects.recipe import step_of
from fitwright.verbs.diagnose.variations import CLOSE_FIT

_WORDS = {"richer": ("model bias", "richer"), "smaller": ("overfitting", "more constrained")}


@dataclass
class Steering:
    """If bias beat a candidate, try a richer leader; if overfitting did, try it constrained."""

    trial_of: Callable[[Run], Trial]
    findings: list[Finding] = field(default_factory=list)

    def __call__(self, runs: Sequence[Run]) -> Choice | None:
        if len(runs) < 2:
            return None
        leader, *beaten = sorted(runs, key=lambda run: run.best.loss)
        best = self.trial_of(leader)
        for run in reversed(beaten):
            worse, names = self.trial_of(run), (run.method.name, leader.method.name)
            experiment = best.against(worse, f"The same folds, from {' to '.join(names)}.")
            if not (is_proven(experiment) and (direction := _direction(best, worse))):
                continue
            start = leader if direction == "richer" else run
            for step in varied(step_of(start.method.name, **vars(start.options)), direction):
                self.findings.append(_finding(names, (worse, best), experiment, direction))
                return Choice(step.method, step.options)
        return None


def _finding(
    names: Sequence[str], trials: Sequence[Trial], experiment: Experiment, direction: Direction
) -> Finding:
    fault, cure = _WORDS[direction]
    training = [trial.training_loss for trial in trials]
    sentence = (
        f"The first {names[0]} model suffered from {fault} (training {experiment.measure} "
        f"{rough(training[0])}, against {rough(training[1])} for {names[1]}), so the search "
        f"tried a {cure} model next."
    )
    picture = training_and_unseen(experiment.measure.capitalize(), names, trials)
    return Finding("search", sentence, False, experiment, picture)


def _direction(best: Trial, worse: Trial) -> Direction | None:
    if worse.training_loss < LOWER * best.training_loss:
        return "smaller"
    # A leader that already fits its training rows closely has nothing to gain from more room.
    has_room = best.training_loss >= CLOSE_FIT * best.loss
    return "richer" if has_room and best.training_loss < LOWER * worse.training_loss else None
