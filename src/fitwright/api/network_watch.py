"""The diagnosis of one of Fitwright's own networks, from the training that made it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.learners.course import Taught
from fitwright.learners.tables.lesson import Lesson
from fitwright.model.diagnosis import Conclusion
from fitwright.model.model import Model
from fitwright.training.journal import Journal
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Inquiry, Suspect
from fitwright.verbs.diagnose.lab import laboratory
from fitwright.verbs.diagnose.networks.stall import Stall
from fitwright.verbs.diagnose.networks.traits import described
from fitwright.verbs.diagnose.subject import Rivals, Swaps
from fitwright.verbs.diagnose.subjects.own_network import OwnNetwork
from fitwright.verbs.diagnose.subjects.recipe import Maker

FEWEST_TESTED = 100
TRIALS = 7  # variants to make room for
MUCH_LEFT = 0.5  # of the baseline's loss
FAIR = 0.6  # the share of the model's time that each of them needs


@dataclass(frozen=True)
class Examination:
    """The case has the test rows too, which the training never did."""

    model: Model
    case: Case
    lesson: Lesson
    budget: Budget  # for predicting the test rows

    @cached_property
    def tested(self) -> tuple[Rows, Matrix]:
        """As many test rows as there is time for, with the model's predictions."""
        order = np.random.default_rng(self.case.seed).permutation(self.case.test)
        parts, pace, done = [np.empty((0, self.case.y.shape[1]))], Budget(np.inf), 0
        count = FEWEST_TESTED
        while count > 0 and done < len(order):
            parts.append(
                self.model.outputs(self.lesson.sample.features.take(order[done : done + count]))
            )
            done += len(parts[-1])
            count = int(min(2 * done, self.budget.left / pace.spent * done))
        predicted = np.vstack(parts)
        ranks = np.argsort(rows := order[: len(predicted)])
        return rows[ranks], predicted[ranks]

    def concluded(
        self,
        inquiry: Inquiry,
        taught: Sequence[Taught],
        maker: Maker,
        budget: Budget,
        rivals: Sequence[str] = (),
    ) -> Conclusion:
        """The first of `taught` is the model. The others, and the methods in `rivals`, judge it."""
        winner, (tested, on_test) = taught[0], self.tested
        hardware = winner.course.hardware.alone
        shared = {key: value for key, value in winner.course.shared.items() if key != "side"}
        course = replace(
            winner.course,
            lesson=self.lesson,
            hardware=hardware,
            journal=Journal(hardware),
            later_rows=0,
            shared=shared,
        )
        case = replace(described(self.case), test=tested, folds=course.folds)
        seconds = budget.left / TRIALS
        is_affordable = winner.name == "probe" or seconds >= FAIR * winner.seconds
        subject = OwnNetwork(
            case=case,
            course=course,
            maker=maker,
            name=winner.name,
            options=winner.options,
            rate=winner.rate,
            seconds=seconds,
            is_affordable=is_affordable,
            kind=course.kind,
        )
        fits = subject.fit_of(winner)

        def deployed(rows: Rows, swaps: Swaps) -> Matrix:
            assert fits[0].predict
            is_known = not swaps and np.isin(rows, tested).all()
            return on_test[tested.searchsorted(rows)] if is_known else fits[0].predict(rows, swaps)

        with laboratory(case, budget, one_at_a_time=True) as lab:
            others = [subject.as_method(name) for name in rivals]
            for each in taught[1:]:
                other = replace(subject, name=each.name, options=each.options, words=each.title)
                if np.array_equal(each.course.folds[0].valid, fits[0].fold.valid):
                    lab.remember(other, other.fit_of(each)[:1])
                    others.append(other)
            if winner.name == "probe":  # its features are known, so another penalty takes no time
                others += subject.variants("richer")
            lab.remember(subject, fits)
            reservation = (
                _untried_training(taught) if is_affordable else too_little_time(winner.seconds)
            )
            stall = Stall(subject, reservation, has_split_checked=course.kind == "text")
            suspect = Suspect(subject, subject, Rivals(others), False, deployed, stall)
            return inquiry.ask_about_the_model(lab, suspect)


def _untried_training(taught: Sequence[Taught]) -> str:
    """Other penalties cannot show whether the frozen features are what limits a probe."""
    left = taught[0].losses.sum() / (taught[0].baseline_loss or 1)
    if left < MUCH_LEFT or any(each.name != "probe" for each in taught):
        return ""
    return (
        f"The frozen features leave {left:.0%} of the baseline's loss. That may be noise, or they "
        "may be too limited: a fit with --method fine-tune and more time would tell."
    )


def too_little_time(training: float) -> str:
    seconds = 10 * round(1 + 1.2 * TRIALS * training / 10)
    return (
        "No fault shows in how it trained, but other settings had no time for a fair trial. "
        f"`fitwright diagnose` with --time {seconds} would give them one."
    )
