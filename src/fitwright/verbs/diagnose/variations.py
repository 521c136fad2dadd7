"""Trying a model's variants and rivals.

Variants are tried on a few folds, the promising ones are taken further in the same direction, and
the best of each direction is confirmed on all folds.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from fitwright.verbs.diagnose.evidence import MATERIAL
from fitwright.verbs.diagnose.lab import Lab, Trial
from fitwright.verbs.diagnose.subject import Direction, Rivals, Subject

PROMISING = 0.96  # the ratio of losses from which a variant is worth more fits
ILL_SUITED = 1.15  # where every usual rival is this much worse, the data needs another kind
CLOSE_FIT = 0.5  # training loss against held-out loss
NEGLIGIBLE = 5e-4  # of the baseline's loss: a model with less has nothing left to explain
STEPS = 3
ENOUGH_TO_SCREEN = 1400  # held-out rows
USUAL_VARIANTS = 12


@dataclass(frozen=True)
class Variations:
    base: Trial
    variants: dict[Direction, list[Trial]]
    rivals: list[Trial]
    is_complete: bool = True  # whether the likeliest direction and enough rivals had their turn

    @property
    def own(self) -> list[Trial]:
        return list(chain.from_iterable(self.variants.values()))

    @property
    def trials(self) -> list[Trial]:
        return self.own + self.rivals

    @property
    def floor(self) -> float:
        """The least held-out loss seen. What cannot be predicted costs no more than this."""
        return self.base.loss * min([1, *(trial.ratio_to(self.base) for trial in self.trials)])

    @property
    def fits_closely(self) -> bool:
        """Whether the training loss is already so low that it cannot be the trouble."""
        return self.base.training_loss < min(CLOSE_FIT * self.base.loss, self.floor)

    @property
    def learned_nothing(self) -> bool:
        return self.base.loss > (1 - MATERIAL) * self.base.baseline_loss


def leader(trials: Iterable[Trial], base: Trial, by_folds: bool = True) -> Trial | None:
    """The best of those with the most folds: the others have already been passed over."""
    return min(
        trials, key=lambda trial: (-len(trial.fits) * by_folds, trial.ratio_to(base)), default=None
    )


def vary(lab: Lab, base: Trial, rivals: Rivals, leads: Sequence[Subject] = ()) -> Variations:
    """`leads` are changes to the training that there is already a reason to try."""
    folds = _screening_folds(lab, base)
    if base.loss < NEGLIGIBLE * base.baseline_loss:
        return Variations(lab.trials([base.subject], len(lab.folds), 0.6)[0], {}, [])
    led = lab.trials(leads, folds, 0.5)
    base, *others = lab.trials([base.subject, *rivals.usual], folds, 0.3)
    directions = _open_directions(Variations(base, {}, others))
    variants = _climb(lab, base, directions, folds, led)
    is_beaten = Variations(base, variants, others).floor < (1 - MATERIAL) * base.loss
    if is_beaten or all(other.ratio_to(base) > ILL_SUITED for other in others):
        others += lab.trials(rivals.spare, folds, 0.25)
    leaders = filter(None, (leader(trials, base) for trials in (*variants.values(), others)))
    finalists = [trial.subject for trial in leaders if trial.ratio_to(base) < PROMISING]
    lab.trials([base.subject, *finalists], len(lab.folds), 0.6)

    had_turn = variants[directions[0]] or not base.subject.variants(directions[0])
    is_complete = bool(had_turn and others and len(others) + sum(map(len, variants.values())) > 1)
    variants = {way: lab.known(t.subject for t in trials) for way, trials in variants.items()}
    base, *others = lab.known(trial.subject for trial in (base, *others))
    return Variations(base, variants, others, is_complete)


def _screening_folds(lab: Lab, base: Trial) -> int:
    wanted = min(-(-ENOUGH_TO_SCREEN // len(lab.folds[0].valid)), len(lab.folds))
    seconds = USUAL_VARIANTS * base.fits[0].seconds
    return next((count for count in range(wanted, 1, -1) if lab.affords(count * seconds, 0.4)), 1)


def _open_directions(so_far: Variations) -> list[Direction]:
    """Those that the training loss leaves open, the likeliest first."""
    base = so_far.base
    if so_far.fits_closely:
        return ["smaller"]
    if abs(base.training_loss - base.loss) < 0.05 * base.loss and not so_far.learned_nothing:
        return ["optimiser", "richer"]
    if base.training_loss < so_far.floor:
        return ["smaller", "optimiser", "richer"]
    return ["optimiser", "richer", "smaller"]


def _climb(
    lab: Lab, base: Trial, directions: Sequence[Direction], folds: int, led: list[Trial]
) -> dict[Direction, list[Trial]]:
    climbs: dict[Direction, list[Trial]] = {direction: [] for direction in directions}
    starts, seen = dict.fromkeys(directions, base), {t.subject.code for t in (base, *led)}
    if led:
        climbs["optimiser"] = list(led)
    best = leader((trial for trial in led if trial.subject.variants("optimiser")), base)
    if best and best.ratio_to(base) < 1 - 2 * MATERIAL:  # the rest is better judged from there
        starts["optimiser"] = best
    for _ in range(STEPS):
        queues = ([(way, v) for v in start.subject.variants(way)] for way, start in starts.items())
        ways: dict[Subject, Direction] = {}
        for way, variant in filter(None, chain.from_iterable(zip_longest(*queues))):
            if variant.code not in seen:
                seen.add(variant.code)
                ways[variant] = way
        for trial in lab.trials(list(ways), folds, 0.45):
            climbs[ways[trial.subject]].append(trial)
        starts = {
            way: best
            for way, start in starts.items()
            if (best := leader(climbs[way], base)) and best.ratio_to(start) < PROMISING
        }
        if lab.budget.left < 0.35 * lab.budget.seconds:
            break
    return climbs
