"""A conclusion as a report."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from fitwright.model.diagnosis import FAULTS, Conclusion, Experiment, Finding, Remedy
from fitwright.report.blocks import Block, Chart, Evidence, Notice, percent, rough
from fitwright.report.report import Report

_TITLES = {"split": "Warning", "negative-r2": "Negative R²", "test": "Test rows"}


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    """Why a model falls short: a `verdict`, its `findings`, and the `repaired` model."""

    conclusion: Conclusion
    repair: Callable[[], Any] | None = None

    @staticmethod
    def of(
        title: str, conclusion: Conclusion, repair: Callable[[], Any] | None = None
    ) -> "Diagnosis":
        blocks = [verdict_block(conclusion), *finding_blocks(conclusion)]
        return Diagnosis(title, blocks, asdict(conclusion), conclusion, repair)

    @property
    def verdict(self) -> str:
        return self.conclusion.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.conclusion.findings

    @property
    def remedy(self) -> Remedy | None:
        return self.conclusion.remedy

    @property
    def is_fault(self) -> bool:
        return self.verdict in FAULTS

    @cached_property
    def repaired(self) -> Any:
        """The best remedied model, fitted on the training rows when first asked for; or None."""
        return self.repair() if self.repair else None


def verdict_block(conclusion: Conclusion) -> Notice:
    tone: Any = "fault" if conclusion.verdict in FAULTS else "headline"
    return Notice(f"Verdict: {conclusion.verdict}. {conclusion.summary}", tone)


def finding_blocks(conclusion: Conclusion, *, leading: bool | None = None) -> Iterator[Block]:
    """All findings, or only those that qualify the score, or only the others."""
    for finding in conclusion.findings:
        if leading not in (None, finding.is_warning):
            continue
        picture, remedy, steps = finding.picture, finding.remedy, []
        if finding.experiment:
            steps.append(("Experiment", _told(finding.experiment)))
        if remedy:
            is_told = remedy.experiment == finding.experiment
            words = [remedy.description, "" if is_told else _result(remedy.experiment)]
            if remedy.scores:
                name, before, after = remedy.scores
                words.append(f"{name} went from {rough(before)} to {rough(after)}.")
            steps.append(("Remedy", " ".join(filter(None, words))))
        yield Evidence(
            _TITLES.get(finding.kind, finding.kind.replace("-", " ").capitalize()),
            "" if finding.sentence == conclusion.summary else finding.sentence,
            finding.is_warning,
            steps,
            remedy.code if remedy else "",
            Chart(**vars(picture)) if picture else None,
        )


def _told(experiment: Experiment) -> str:
    return f"{experiment.description} {_result(experiment)}"


def _result(experiment: Experiment) -> str:
    before, after = rough(experiment.before), rough(experiment.after)
    gain, low, high = experiment.gain, experiment.low, experiment.high
    if gain < 0:
        gain, low, high = -gain, -high, -low
    way = "rose" if experiment.gain < 0 else "fell"
    if gain > 2:
        return f"{experiment.measure.capitalize()} rose from {before} to {after}."
    return (
        f"{experiment.measure.capitalize()} {way} from {before} to {after}, by {percent(gain)} "
        f"(95% interval {percent(low)} to {percent(high)}; {experiment.rows:,} rows)."
    )
