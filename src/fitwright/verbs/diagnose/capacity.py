"""Does the model fit its training rows too badly, or too well?

A variant or a rival that lowers the held-out loss has cured something. What it did to the training
loss says which fault that was.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fitwright.model.diagnosis import Experiment, Finding, Picture, Remedy
from fitwright.report.blocks import percent, rough
from fitwright.verbs.diagnose.curves import Halving
from fitwright.verbs.diagnose.evidence import MATERIAL, Answer, is_proven
from fitwright.verbs.diagnose.lab import Lab, Trial, training_and_unseen
from fitwright.verbs.diagnose.variations import PROMISING, Variations, leader

LOWER = 0.95  # a training loss counts as lower from here
DIVERGED = 1e9  # times the baseline's loss
FAMILY_TIE = 1.04  # within this, a remedy that keeps the user's kind of model is preferred
ALIGNED = ("log_loss", "rmse", "mse", "rmsle", "r2")  # metrics that rank models as the loss does

_SENTENCES = {
    "optimization": "Training stops short of what this model can do. With {changes}, it fits even "
    "its training rows better ({training}).",
    "overfitting": "The model learns noise in its training rows. With {changes}, unseen rows are "
    "predicted better ({training}).",
    "model-bias": "The model is too limited for this data. With {changes}, training rows are "
    "fitted better ({training}), and the gain holds on unseen rows.",
}
_NO_FAULT = (
    ". That is no fault in this model, which fits its training rows well and gains little from "
    "constraints."
)


@dataclass(frozen=True)
class Cure:
    """A trial, judged against the model as it is."""

    base: Trial
    trial: Trial

    @cached_property
    def experiment(self) -> Experiment:
        return self.trial.against(self.base, f"The same folds, with {self.trial.subject.changes}.")

    @cached_property
    def remedy(self) -> Remedy:
        case, subject, scores = self.base.case, self.trial.subject, None
        if case.metric.name != "log_loss":
            before, after = (case.score(each.rows, each.predicted) for each in self._pair)
            scores = case.metric.name, before, after
        return Remedy(f"Fit it with {subject.changes}.", subject.code, self.experiment, scores)

    @property
    def ratio(self) -> float:
        """Below 1 if it is better by the user's metric."""
        metric = self.base.case.metric
        if metric.name in ALIGNED or not self.remedy.scores:
            return self.trial.ratio_to(self.base)
        _, before, after = self.remedy.scores
        return 1 + (after - before) / (abs(before) or 1) * (-1 if metric.higher_is_better else 1)

    @property
    def is_proven(self) -> bool:
        return is_proven(self.experiment) and not self.ratio >= 1

    @property
    def is_overfit(self) -> bool:
        """Whether it helps by fitting the training rows less closely."""
        return self.trial.training_loss >= LOWER * self.base.training_loss

    @property
    def is_safe(self) -> bool:
        """It was picked from several, so about a standard error of its gain may be luck."""
        luck = (self.experiment.gain - self.experiment.low) / 2
        return self.is_proven and self.experiment.gain >= MATERIAL + min(luck, MATERIAL)

    @property
    def picture(self) -> Picture:
        labels = "as it is", self.trial.subject.changes
        return training_and_unseen(self.base.case.measure.capitalize(), labels, self._pair)

    @property
    def told(self) -> str:
        measure, gain = self.experiment.measure, percent(self.experiment.gain)
        return f"With {self.trial.subject.changes}, {measure} falls by {gain}"

    def finding(self, kind: str, sentence: str, is_fault: bool = False) -> Finding:
        return Finding(kind, sentence, is_fault, self.experiment, self.picture, self.remedy)

    @property
    def _pair(self) -> tuple[Trial, Trial]:
        return self.base.beside(self.trial), self.trial.beside(self.base)


@dataclass(frozen=True)
class Capacity:
    lab: Lab
    tried: Variations

    def answers(self) -> Iterator[Answer]:
        answers = list(self._by_kind())
        if not any(answer.finding.is_fault for answer in answers):
            answers = list(self._starved()) or answers
        best = self._best
        for answer in answers:
            yield replace(answer, repair=(best.trial.subject, best.remedy) if best else None)
        shown = [answer.finding.remedy for answer in answers if answer.finding.is_fault]
        if best and all(each and each.experiment.gain < best.experiment.gain for each in shown):
            ending = ", which is the best remedy tried." if shown else _NO_FAULT
            yield Answer(best.finding("better-model", best.told + ending))

    @property
    def doubt(self) -> str:
        """Why the lack of a fault would not show health, if it would not."""
        for cure in self._cures.values():
            if cure.experiment.gain >= 1.5 * MATERIAL and cure.experiment.low <= 0:
                return f"{cure.told}, but on these rows that could be chance."
        if self._memorises and self._best:
            return f"{self._best.told}, but neither constraints nor more rows show why."
        return "" if self.tried.is_complete else "There was too little time to try other models."

    @cached_property
    def _cures(self) -> dict[str, Cure]:
        """For each fault, the trial that best shows it."""
        tried, base = self.tried, self.tried.base
        cures: dict[str, Cure] = {}
        cured = {
            trial: self._cured_by(trial, way)
            for way, trials in (*tried.variants.items(), ("rival", tried.rivals))
            for trial in trials
            if trial.ratio_to(base) < PROMISING
        }
        for kind in _SENTENCES:
            trials = [trial for trial in cured if cured[trial] == kind]
            own = leader((trial for trial in trials if trial in tried.own), base)
            cure = Cure(base, own) if own else None
            # A change within the family is the cleaner proof, unless an earlier fault blurs it.
            if cure and cure.is_proven and not any(each.is_proven for each in cures.values()):
                cures[kind] = cure
            elif best := leader(trials, base):
                cures[kind] = Cure(base, best)
        return cures

    def _cured_by(self, trial: Trial, way: str) -> str | None:
        tried, base = self.tried, self.tried.base
        fits_better = trial.training_loss < LOWER * base.training_loss
        if way in ("richer", "rival"):
            return "model-bias" if fits_better and not tried.fits_closely else None
        if fits_better and (way == "optimiser" or base.subject.by_gradient):
            return "optimization"
        # A machine that has memorised its rows can get probabilities that hide it even from them.
        is_hidden = way == "smaller" and tried.learned_nothing and base.subject.recalibrates
        is_low = base.training_loss < tried.floor
        return (
            "overfitting" if is_low or is_hidden or (way == "smaller" and not fits_better) else None
        )

    def _by_kind(self) -> Iterator[Answer]:
        base, cured = self.tried.base, None
        for kind, cure in self._cures.items():
            if not (cure.is_proven and self._best):
                yield from map(Answer, _hint(kind, cure))
            elif kind != "model-bias" or not cured:
                yield Answer(_fault(kind, cure, base), base.loss * cure.experiment.gain)
                cured = cure.trial if not cured or cure.trial.ratio_to(cured) < 1 else cured
            elif base.training_loss >= self.tried.floor and Cure(cured, cure.trial).is_safe:
                yield Answer(_fault(kind, cure, cured), self._bias_beyond(cured))

    def _bias_beyond(self, cured: Trial) -> float:
        """What another family adds counts half: the earlier fault is this model's own doing."""
        tried, base = self.tried, self.tried.base
        left = (
            (cured.ratio_to(base) - trial.ratio_to(base)) * share
            for trials, share in ((tried.variants.get("richer", []), 1), (tried.rivals, 0.5))
            for trial in trials
        )
        return base.loss * max(left)

    @property
    def _memorises(self) -> bool:
        """Whether it fits closely without being an ensemble, and another model does far better."""
        is_beaten = bool(self._best and self._best.experiment.gain > 2 * MATERIAL)
        return is_beaten and self.tried.fits_closely and not self.tried.base.subject.is_ensemble

    def _starved(self) -> Iterator[Answer]:
        """Overfitting that constraints or more rows relieve, and that only another model cures."""
        base, best = self.tried.base, self._best
        if not (self._memorises and best):
            return
        relief = (cure := self._cures.get("overfitting")) and cure.experiment
        if not (relief and relief.low > 0) and (halving := Halving.of(self.lab, base)):
            relief = halving.experiment
        if relief and relief.low > 0:
            sentence = (
                f"The model memorises its training rows: {base.case.measure} is "
                f"{rough(base.training_loss)} on those, and {rough(base.loss)} on unseen rows."
            )
            finding = replace(best.finding("overfitting", sentence, True), experiment=relief)
            yield Answer(finding, base.loss * best.experiment.gain)

    @cached_property
    def _best(self) -> Cure | None:
        tried = self.tried
        cures = [Cure(tried.base, t) for t in tried.trials if t.ratio_to(tried.base) < 1 - MATERIAL]

        def rank(cure: Cure) -> tuple[int, float]:
            is_aligned = tried.base.case.metric.name in ALIGNED
            tie = FAMILY_TIE if is_aligned and cure.trial in tried.rivals else 1
            return -len(cure.trial.fits), cure.ratio * tie

        return next((cure for cure in sorted(cures, key=rank) if cure.is_safe), None)


def _fault(kind: str, cure: Cure, start: Trial) -> Finding:
    """`start` is the model as it is, or as it would be once an earlier fault is cured."""
    before, after = (rough(trial.training_loss) for trial in (start, cure.trial))
    training = f"training {start.case.measure} goes from {before} to {after}"
    if start is not cure.base:
        training += ", once the other fault is cured"
    elif start.loss > DIVERGED * start.baseline_loss:
        training = "as it is, it diverges, and the errors here are capped"
    sentence = _SENTENCES[kind].format(changes=cure.trial.subject.changes, training=training)
    return cure.finding(kind, sentence, is_fault=True)


def _hint(kind: str, cure: Cure) -> Iterator[Finding]:
    if cure.experiment.low > 0:
        metric = cure.base.case.metric.name
        but = "too weakly to be a fault" if cure.ratio < 1 else f"{metric} is no better"
        yield cure.finding(
            "small-gain", f"{cure.told}. It hints at {kind.replace('-', ' ')}, but {but}."
        )
