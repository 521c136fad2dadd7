"""What a diagnosis found. It holds figures and row numbers, never a row."""

from dataclasses import field

from fitwright.core.stored import stored

FAULTS = ("leakage", "optimization", "model-bias", "overfitting", "mismatch")


@stored("experiment", by_value=True)
class Experiment:
    """A loss under two conditions. `gain` is the share by which `after` is below `before`."""

    description: str
    measure: str
    before: float
    after: float
    gain: float
    low: float  # the interval for the gain
    high: float
    rows: int


@stored("remedy", by_value=True)
class Remedy:
    description: str
    code: str  # a command, or Python
    experiment: Experiment
    scores: tuple[str, float, float] | None = None  # the user's metric, before and after


@stored("picture", by_value=True)
class Picture:
    title: str
    labels: tuple[str, ...]
    series: dict[str, tuple[float, ...]]  # a value for each label
    is_line: bool = False


@stored("finding", by_value=True)
class Finding:
    kind: str  # one of FAULTS, or the topic of a note
    sentence: str
    is_fault: bool = False
    experiment: Experiment | None = None
    picture: Picture | None = None
    remedy: Remedy | None = None
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()  # data row numbers, from 1
    figures: dict[str, float] = field(default_factory=dict)
    cause: str | None = None  # of a mismatch: "inputs", "class shares" or "relationship"

    @property
    def is_warning(self) -> bool:
        """Whether a score must not be read without it."""
        return self.is_fault or self.kind == "split"


@stored("conclusion", by_value=True)
class Conclusion:
    verdict: str
    summary: str
    findings: tuple[Finding, ...]  # the faults by falling cost, then the notes
    remedy: Remedy | None = None  # the one behind the repaired model
