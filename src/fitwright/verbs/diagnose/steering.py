"""Advice to a search, from the fits that it has made so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fitwright.core.method import Choice
from fitwright.learners.tables.run import Run
from fitwright.model.diagnosis import Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.capacity import LOWER
from fitwright.verbs.diagnose.evidence import bars, is_proven
from fitwright.verbs.diagnose.lab import Trial
from fitwright.verbs.diagnose.subject import Direction
from fitwright.verbs.diagnose.subjects.methods import varied
from fitwright.verbs.diagnose.subjects.recipe import step_of
from fitwright.verbs.diagnose.variations import CLOSE_FIT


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
            worse = self.trial_of(run)
            experiment = best.against(
                worse, f"The same folds, from {run.method.name} to {leader.method.name}."
            )
            if not is_proven(experiment) or not (direction := _direction(best, worse)):
                continue
            start = leader if direction == "richer" else run
            if not (
                step := next(
                    varied(step_of(start.method.name, **vars(start.options)), direction), None
                )
            ):
                continue
            fault, way = (
                ("model bias", "richer")
                if direction == "richer"
                else ("overfitting", "more constrained")
            )
            sentence = (
                f"The first {run.method.name} model suffered from {fault} (training "
                f"{experiment.measure} "
                f"{rough(worse.training_loss)}, against {rough(best.training_loss)} for "
                f"{leader.method.name}), so the search moved on to {way} models."
            )
            picture = bars(
                experiment.measure.capitalize(),
                (run.method.name, leader.method.name),
                training_rows=(worse.training_loss, best.training_loss),
                unseen_rows=(worse.loss, best.loss),
            )
            self.findings.append(Finding("search", sentence, False, experiment, picture))
            return Choice(step.method, step.options)
        return None


def _direction(best: Trial, worse: Trial) -> Direction | None:
    if worse.training_loss < LOWER * best.training_loss:
        return "smaller"
    # A leader that already fits its training rows closely has nothing to gain from more room.
    has_room = best.training_loss >= CLOSE_FIT * best.loss
    return "richer" if has_room and best.training_loss < LOWER * worse.training_loss else None
