"""Naming the cause of a network's fault: the sign whose own remedy cured it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, cast

from fitwright.model.diagnosis import Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.capacity import Cure
from fitwright.verbs.diagnose.crossings import crossings
from fitwright.verbs.diagnose.evidence import Answer, bars
from fitwright.verbs.diagnose.exposure import Exposure
from fitwright.verbs.diagnose.inquiry import Specialist
from fitwright.verbs.diagnose.lab import Lab, Trial
from fitwright.verbs.diagnose.networks import drift
from fitwright.verbs.diagnose.networks.curvature import curvature
from fitwright.verbs.diagnose.networks.signs import CAUSES, Sign, signs_of
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.networks.traits import Glimpse
from fitwright.verbs.diagnose.subject import Fit, Predict, Subject
from fitwright.verbs.diagnose.variations import Variations, leader

ENOUGH = 0.3  # of the best sign's gain, for an earlier sign to be the cause
SHARPER, FEWEST_ROWS = 1.5, 20
_CUT_SHORT = (
    "No cause of a stall was found. To judge its size and its length of training, allow enough "
    "time to train it about ten times."
)
LEARNED = 0.1  # of the baseline's loss: with less on its training rows, a net has not stalled


class Trainable(Subject, Protocol):
    @property
    def known_signs(self) -> Sequence[Sign]:
        """Those that show without any training."""

    @property
    def in_smaller_batches(self) -> "Trainable | None": ...

    @property
    def shallower(self) -> "Trainable | None": ...

    def includes(self, other: Any) -> bool:
        """Whether it has all of the other's changes."""

    def specimen(self, fit: Fit) -> Specimen | None: ...

    def remedies(self, sign: Sign) -> Sequence[Subject]: ...


@dataclass
class Stall(Specialist):
    subject: Trainable
    reservation: str = ""  # why the variants' trials are no fair test, if they are not
    rows: int = 0  # that a fold has when none are cut to fit the time
    has_split_checked: bool = False  # before the network was trained
    suspicions: list[tuple[Sign, Sequence[Subject]]] = field(default_factory=list)

    def leads(self, lab: Lab, base: Trial) -> list[Subject]:
        self.subject = base.subject  # type: ignore[assignment]
        signs = list(self.subject.known_signs)
        has_learned = base.training_loss < LEARNED * base.baseline_loss
        if not has_learned and (specimen := self.subject.specimen(base.fits[0])):
            signs += signs_of(specimen, lab.budget.within(0.3 * lab.budget.left))
        self.suspicions = [(sign, self.subject.remedies(sign)) for sign in sorted(signs, key=_rank)]
        usual = filter(None, (self.subject.in_smaller_batches, self.subject.shallower))
        return [*(remedy for _, remedies in self.suspicions for remedy in remedies), *usual]

    def explained(self, lab: Lab, tried: Variations, answers: list[Answer]) -> list[Answer]:
        base, cures = tried.base, []
        if len(base.rows) < FEWEST_ROWS:  # a bootstrap of so few would prove anything
            return [Answer(_note(sign, None)) for sign, _ in self.suspicions]
        for sign, remedies in self.suspicions:
            if best := leader(lab.known(remedies), base, by_folds=False):
                cures.append((sign, _taken_further(Cure(base, best), tried)))
        proven = [(sign, cure) for sign, cure in cures if _ends_a_stall(cure)]
        if len(lab.folds[0].train) < self.rows / 2:
            # Fewer rows are also fewer steps, which any net would be the better for having back.
            self.reservation = _CUT_SHORT
            proven = [(sign, cure) for sign, cure in proven if sign.cause != "learning-rate-low"]
            answers = []
        most = max((cure.experiment.gain for _, cure in proven), default=0)
        causes = [(sign, cure) for sign, cure in proven if cure.experiment.gain >= ENOUGH * most]
        causes = causes or list(self._depth(lab, base))
        sharpness = next(self._sharpness(lab, base), None)
        answers = (
            self._with_cause(answers, *causes[0])
            if causes
            else self._without_a_sign(answers, sharpness)
        )
        named = {answer.finding.cause for answer in answers}
        tried_for = {sign.cause: cure for sign, cure in cures}
        notes = [
            _note(sign, tried_for.get(sign.cause))
            for sign, _ in self.suspicions
            if sign.cause not in named
        ]
        if sharpness and sharpness[0].cause not in named:
            notes.append(replace(_note(*sharpness), kind="sharpness"))
        return answers + list(map(Answer, notes))

    def doubt(self, usual: str) -> str:
        return self.reservation or usual

    def of_test_rows(self, exposure: Exposure, stand_in: Subject) -> Iterator[Answer]:
        if not exposure.case.table.traits:
            return super().of_test_rows(exposure, stand_in)
        return drift.mismatch(exposure, stand_in)

    def of_the_split(self, lab: Lab, base: Trial, predict: Predict) -> Iterator[Finding]:
        if lab.case.table.traits and not self.has_split_checked:
            yield from crossings(
                Glimpse(lab, base.subject, "", base, lambda rows: predict(rows, {}))
            )

    def _with_cause(self, answers: list[Answer], sign: Sign, cure: Cure) -> list[Answer]:
        """A net that has stalled says nothing yet about its capacity."""
        if sign.cause != "nan-loss" and any(s.cause == "nan-loss" for s, _ in self.suspicions):
            sign = replace(sign, sentence=f"The loss became NaN or infinite. {sign.sentence}")
        own = next((each for each in answers if each.finding.kind == "optimization"), None)
        cost = max(cure.base.loss * cure.experiment.gain, own.cost if own else 0)
        repairs = [each.repair for each in answers if each.repair] or [
            (cure.trial.subject, cure.remedy)
        ]
        answer = Answer(_fault("optimization", sign, cure), cost, repairs[0])
        others = [
            replace(each, cost=0) if each.finding.kind == "model-bias" else each
            for each in answers
            if each is not own and each.finding.kind != "small-gain"
        ]
        return [answer, *others]

    def _without_a_sign(
        self, answers: list[Answer], sharpness: tuple[Sign, Cure] | None
    ) -> list[Answer]:
        found = [sharpness] if sharpness and sharpness[0].figures["ratio"] > SHARPER else []

        def named(answer: Answer) -> Answer:
            kind, experiment = answer.finding.kind, answer.finding.experiment
            if kind == "model-bias":
                # Beside another fault a rival's gain counts half, but these are of the same family.
                is_halved = sum(each.finding.is_fault for each in answers) > 1
                return replace(answer, cost=answer.cost * (1 + is_halved))
            for sign, cure in found if answer.finding.is_fault else ():
                if cure.is_proven and experiment and cure.experiment.gain > 0.8 * experiment.gain:
                    return replace(answer, finding=_fault(kind, sign, cure))
            return answer

        return list(map(named, answers))

    def _depth(self, lab: Lab, base: Trial) -> Iterator[tuple[Sign, Cure]]:
        for trial in lab.known(filter(None, [self.subject.shallower])):
            if (cure := Cure(base, trial)).is_proven and not cure.is_overfit:
                sentence = (
                    "A shallower net fits even the training rows better, so this one is not too "
                    "limited: it is too deep for its training."
                )
                yield Sign("depth", sentence), cure

    def _sharpness(self, lab: Lab, base: Trial) -> Iterator[tuple[Sign, Cure]]:
        """The Hessian's greatest eigenvalue where training ends, with large and small batches."""
        for trial in lab.known(filter(None, [self.subject.in_smaller_batches])):
            specimens = [each.subject.specimen(each.fits[0]) for each in (base, trial)]  # type: ignore[attr-defined]
            if lab.budget.left <= 0 or not all(each and each.end for each in specimens):
                return
            large, small = (curvature(each.end, each.loss) for each in specimens)
            if large and small and small.greatest > 0:
                sizes = [each.batches.size for each in specimens]
                ratio = large.greatest / small.greatest
                how = "sharper" if ratio > SHARPER else "no sharper"
                sentence = (
                    f"Batches of {sizes[0]:,} end in a {how} minimum than batches of {sizes[1]:,}: "
                    f"the Hessian's greatest eigenvalue is {rough(large.greatest)} against "
                    f"{rough(small.greatest)}."
                )
                labels = [f"batches of {size:,}" for size in sizes]
                picture = bars("Sharpness", labels, eigenvalue=(large.greatest, small.greatest))
                figures = {
                    "large_batches": large.greatest,
                    "small_batches": small.greatest,
                    "ratio": ratio,
                }
                yield Sign("sharp-minimum", sentence, picture, figures), Cure(base, trial)


def _ends_a_stall(cure: Cure) -> bool:
    return cure.is_safe and not cure.is_overfit


def _taken_further(cure: Cure, tried: Variations) -> Cure:
    """A remedy that helps may show its effect on the training rows only with a further change."""
    if _ends_a_stall(cure) or not cure.is_proven:
        return cure
    further = (t for t in tried.own if cast(Trainable, t.subject).includes(cure.trial.subject))
    return next(filter(_ends_a_stall, (Cure(cure.base, trial) for trial in further)), cure)


def _rank(sign: Sign) -> float:
    is_late = sign.figures.get("in_training")
    return CAUSES.index("learning-rate-high") + 0.5 if is_late else CAUSES.index(sign.cause)


def _fault(kind: str, sign: Sign, cure: Cure) -> Finding:
    finding = cure.finding(kind, f"{sign.sentence} {cure.told}.", is_fault=True)
    return replace(
        finding, picture=sign.picture or finding.picture, figures=sign.figures, cause=sign.cause
    )


def _note(sign: Sign, cure: Cure | None) -> Finding:
    note = Finding(
        "training", sign.sentence, picture=sign.picture, figures=sign.figures, cause=sign.cause
    )
    if cure is None:
        return replace(note, sentence=f"{sign.sentence} No remedy for that was tried.")
    helped = cure.experiment.low > 0
    outcome = cure.told if helped else f"Trying {cure.trial.subject.changes} did not help"
    sentence, remedy = f"{sign.sentence} {outcome}.", cure.remedy if helped else None
    return replace(note, sentence=sentence, experiment=cure.experiment, remedy=remedy)
