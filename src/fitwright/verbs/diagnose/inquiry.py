"""The questions in order, and the verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fitwright.core.errors import FitwrightError
from fitwright.core.options import option
from fitwright.data.schema import Kind
from fitwright.model.diagnosis import Conclusion, Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose import giveaways, remarks
from fitwright.verbs.diagnose.capacity import Capacity
from fitwright.verbs.diagnose.crossings import crossings
from fitwright.verbs.diagnose.curves import curve_findings
from fitwright.verbs.diagnose.evidence import MATERIAL, Answer, Repair
from fitwright.verbs.diagnose.exposure import Exposure
from fitwright.verbs.diagnose.flattery import flattery_of
from fitwright.verbs.diagnose.handed import as_handed_over
from fitwright.verbs.diagnose.lab import Lab, Trial
from fitwright.verbs.diagnose.lone import Lone, shortlist
from fitwright.verbs.diagnose.mismatch import mismatch
from fitwright.verbs.diagnose.parting import Parting
from fitwright.verbs.diagnose.subject import Predict, Rivals, Subject
from fitwright.verbs.diagnose.undeclared import undeclared
from fitwright.verbs.diagnose.variations import Variations, leader, vary

# Held out, to call a model healthy.
FEWEST_ROWS, FEWEST_GROUPS, FEWEST_OF_OTHER_CLASSES = 80, 10, 8
FEWEST_TESTED = 20
FOR_THE_TEST = 0.15  # the share of the budget that is kept for test rows


@dataclass(frozen=True)
class DiagnoseOptions:
    trust: tuple[str, ...] = option((), "Columns that are known before the target, and so no leak.")
    kinds: dict[str, Kind] = option({}, "Column kinds to use instead of those inferred.")
    folds: int = option(4, "Validation folds.", ge=2, le=100)


@dataclass(frozen=True)
class ModuleOptions:
    epochs: int = option(10, "The passes over the rows that the user's own training makes.", ge=1)
    batch_size: int | None = option(None, "Its rows for each step; a loader's own, or 32.", ge=1)


class Specialist:
    """What one kind of model adds to the questions. This one adds nothing."""

    def leads(self, lab: Lab, base: Trial) -> Sequence[Subject]:
        return ()

    def explained(self, lab: Lab, tried: Variations, answers: list[Answer]) -> list[Answer]:
        return answers

    def doubt(self, usual: str) -> str:
        return usual

    def of_test_rows(self, exposure: Exposure, stand_in: Subject) -> Iterator[Answer]:
        return mismatch(exposure, stand_in)

    def of_the_split(self, lab: Lab, base: Trial, predict: Predict) -> Iterator[Finding]:
        yield from ()

    def remarks(self, lab: Lab, tried: Variations) -> Iterator[Finding]:
        base = tried.base
        yield from remarks.negative_r2(lab.case, base.rows, base.predicted, "held-out")
        yield from remarks.imbalance(base)
        yield from remarks.weak_segments(base)
        yield from remarks.wrong_labels(leader([base, *tried.trials], base) or base)
        yield from curve_findings(lab, base)


@dataclass(frozen=True)
class Suspect:
    """The model in question, with those that help to judge it."""

    subject: Subject
    probe: Subject  # a quick, flexible model, for questions about the data
    rivals: Rivals
    uses_probe: bool = False  # in the subject's place, for experiments on leaks and mismatch
    deployed: Predict | None = None  # what predicts the test rows, if not the folds' models
    specialist: Specialist = field(default_factory=Specialist)

    @property
    def stand_in(self) -> Subject:
        return self.probe if self.uses_probe else self.subject

    def without(self, columns: Sequence[str]) -> "Suspect":
        subject, probe = self.subject.without(columns), self.probe.without(columns)
        return replace(self, subject=subject, probe=probe, rivals=self.rivals.without(columns))


@dataclass
class Inquiry:
    """`answers` fills up as the questions are asked."""

    answers: list[Answer] = field(default_factory=list)
    leaks: tuple[str, ...] = ()  # columns that give the target away

    def add(self, findings: Iterable[Finding]) -> None:
        self.answers += map(Answer, findings)

    def ask_about_leaks(self, lab: Lab, suspect: Suspect, lones: Sequence[Lone]) -> None:
        """Groups come first: within one, any column can seem to give the target away."""
        case, subject = lab.case, suspect.subject
        who = "a quick model" if suspect.uses_probe else "the model"
        if np.isin(case.folds[0].valid, case.train).all():  # else the split is the user's
            self.add(found := list(undeclared(Parting(lab, suspect.stand_in, who))))
            if hidden := [name for each in found if each.is_fault for name in each.columns]:
                lab.regroup(hidden[0])
                lones = shortlist(lab.case)
        if leak := giveaways.leaking_columns(lab, subject, suspect.stand_in, suspect.probe, lones):
            self.leaks = leak.columns
            repair = (subject.without(self.leaks), leak.remedy) if leak.remedy else None
            self.answers.append(Answer(leak, repair=repair))
        self.add(crossings(Parting(lab, suspect.stand_in.without(self.leaks), who)))

    def ask_about_the_model(self, lab: Lab, suspect: Suspect) -> Conclusion:
        case, specialist = lab.case, suspect.specialist
        while not (trials := lab.trials([suspect.subject], 2, 0.3)):
            error, rows = lab.errors.get(suspect.subject), len(lab.folds[0].train) // 4
            if not isinstance(error, TimeoutError) or rows < FEWEST_ROWS or lab.budget.left <= 0:
                return self._without_a_fit(error)
            lab.limit(rows)
        with lab.keeping(FOR_THE_TEST if len(case.test) else 0):
            tried = vary(lab, trials[0], suspect.rivals, specialist.leads(lab, trials[0]))
            base, capacity = tried.base, Capacity(lab, tried)
            self.answers += specialist.explained(lab, tried, list(capacity.answers()))
        if base.fits[0].predict:
            self.add(specialist.of_the_split(lab, base, _deployed(suspect, base)[0]))
        if base.fits[0].predict and (len(case.test) or case.given):  # a diverged fit cannot predict
            exposure = Exposure.of(lab, base, _deployed(suspect, base))
            # Refits say little of a model that leaks, or whose training is erratic.
            kinds = {answer.finding.kind for answer in self.answers}
            if case.given and not kinds & {"leakage", "optimization"}:
                self.answers += as_handed_over(exposure)
            if (count := len(case.test)) >= FEWEST_TESTED:
                self.answers += specialist.of_test_rows(exposure, suspect.stand_in)
            elif count:
                self.add([Finding("test", f"{count} test rows are too few to show a mismatch.")])
        self.add(specialist.remarks(lab, tried))
        self.add(self._remarks(lab, tried))
        is_hurried = len(case.train) > 20 * len(base.rows)  # so the rows are few for want of time
        doubt = (is_hurried and specialist.doubt("")) or _too_few(base)
        return self.concluded(doubt or specialist.doubt(capacity.doubt), _health(tried))

    def concluded(self, doubt: str = "", health: str = "") -> Conclusion:
        notes = [answer.finding for answer in self.answers if not answer.finding.is_fault]
        if not (faults := [answer.finding for answer in self._faults]):
            return Conclusion("inconclusive" if doubt else "healthy", doubt or health, tuple(notes))
        remedy = self.repair[1] if self.repair else None
        return Conclusion(faults[0].kind, faults[0].sentence, (*faults, *notes), remedy)

    @property
    def has_kept_leak(self) -> bool:
        return any(answer.finding.remedy for answer in self._faults)

    @property
    def repair(self) -> Repair | None:
        """For the costliest fault that has one. Later faults' repairs leave out any leak too."""
        faults = sorted(self._faults, key=lambda answer: answer.finding.kind == "leakage")
        return next((answer.repair for answer in faults if answer.repair), None)

    @property
    def _faults(self) -> list[Answer]:
        """A leak comes first whatever it costs, since it falsifies every other figure."""
        faults = (answer for answer in self.answers if answer.finding.is_fault)
        return sorted(faults, key=lambda answer: (answer.finding.kind != "leakage", -answer.cost))

    def _remarks(self, lab: Lab, tried: Variations) -> Iterator[Finding]:
        base, case = tried.base, lab.case
        if not any(answer.finding.kind == "flattery" for answer in self.answers):
            yield from flattery_of([base, *tried.trials])
        if (used := len(lab.folds[0].train)) < len(case.folds[0].train):
            yield Finding(
                "sample",
                f"To fit the time, each experiment trained on only {used:,} rows. That overstates "
                "overfitting; more time uses more rows.",
            )

    def _without_a_fit(self, error: Exception | None) -> Conclusion:
        if error is None or isinstance(error, TimeoutError):
            doubt = "Even on few rows, one fit needs over a third of the time. Allow more."
            return self.concluded(doubt)
        cause = f"{type(error).__name__}: {error}"
        raise FitwrightError(f"The model cannot be fitted on these rows. {cause}") from error


def _deployed(suspect: Suspect, base: Trial) -> list[Predict]:
    """With an order, only the latest fold's model is nearly as fresh as the real one."""
    models = [suspect.deployed] if suspect.deployed else [f.predict for f in base.fits if f.predict]
    return models if base.case.splitter.times is None else models[:1]


def _too_few(base: Trial) -> str:
    case = base.case
    fewest, what = (FEWEST_GROUPS, "groups") if case.splitter.grouped else (FEWEST_ROWS, "rows")
    if (count := len(np.unique(case.splitter.units[base.rows]))) < fewest:
        return f"{count} held-out {what} are too few to rule out a fault."
    if case.has_one_label:
        others = len(base.rows) - np.bincount(case.classes[base.rows]).max()
        if others < FEWEST_OF_OTHER_CLASSES:
            which = "held-out rows outside the commonest class"
            return f"{others} {which} are too few to rule out a fault."
    return ""


def _health(tried: Variations) -> str:
    base, count = tried.base, len(tried.trials)
    opening = "No fault shows" + f" against {count} other settings and models" * (count > 1)
    if tried.floor < (1 - MATERIAL) * base.loss:
        return f"{opening}, though one of them may do better."
    if tried.learned_nothing:
        return f"{opening}, but the model hardly beats the average: the columns say little."
    remains = f"The {base.case.measure} that remains, {rough(base.loss)},"
    return f"{opening}. {remains} is probably noise, or needs more data."
