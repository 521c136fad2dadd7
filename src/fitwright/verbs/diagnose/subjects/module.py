"""A user's `torch.nn.Module` as a subject."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import listing
from fitwright.data.splits import Fold
from fitwright.nets.anatomy import copied
from fitwright.training.batches import Batch, Batches
from fitwright.training.loop import Loop, Phase
from fitwright.training.losses import row_losses
from fitwright.training.pace import Pace
from fitwright.training.phases import clipping
from fitwright.verbs.diagnose.networks.drift import TONE
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.subject import Direction, Fit, Line, Swaps, scored_rows
from fitwright.verbs.diagnose.subjects import changes, surgery
from fitwright.verbs.diagnose.subjects.changes import Change, Regimen
from fitwright.verbs.diagnose.subjects.setting import Setting

STEPS_BETWEEN_CHECKS = 20
ROWS_MEASURED, VALUES_MEASURED = 256, 2**18  # in one batch, unless the user's own are larger


@dataclass(frozen=True, eq=False)
class ModuleSubject:
    setting: Setting
    made: Mapping[str, Change] = field(default_factory=dict)  # a later one of a name replaces it
    ignored: tuple[str, ...] = ()

    by_gradient, is_ensemble, recalibrates = True, False, False

    @property
    def changes(self) -> str:
        words = [change.words for change in self.made.values()]
        return " and ".join(words + [f"no {listing(self.ignored)}"] * bool(self.ignored))

    @property
    def code(self) -> str:
        places = [self.setting.columns.index(name) for name in self.ignored]
        lines = [f"x[:, {places}] = 0"] * bool(places) + [
            change.code for change in self.made.values()
        ]
        return "\n".join(lines)

    @cached_property
    def regimen(self) -> Regimen:
        regimen = Regimen.of(self.setting)
        for change in self.made.values():
            regimen = change.apply(regimen)
        return regimen

    def having(self, *news: Change) -> "ModuleSubject":
        return replace(self, made={**self.made, **{change.name: change for change in news}})

    def includes(self, other: "ModuleSubject") -> bool:
        return other.made.items() <= self.made.items()

    def variants(self, direction: Direction) -> list["ModuleSubject"]:
        if "net" in self.made:  # what is done to a stand-in says nothing of the user's net
            return []
        found = [
            self.having(each) for each in changes.variants(self.setting, self.regimen, direction)
        ]
        if self.made and direction == "optimiser":  # one stall may have hidden another
            found += [remedy for sign in self.known_signs for remedy in self.remedies(sign)]
        return found

    @cached_property
    def known_signs(self) -> list[Sign]:
        return list(self.setting.signs())

    @cached_property
    def in_smaller_batches(self) -> "ModuleSubject | None":
        change = changes.smaller_batches(self.setting)
        return self.having(change) if change else None

    @cached_property
    def shallower(self) -> "ModuleSubject | None":
        change = changes.shallower(self.setting)
        return self.having(change) if change else None

    def remedies(self, sign: Sign) -> list["ModuleSubject"]:
        return [self.having(*each) for each in changes.remedies(self.setting, self.regimen, sign)]

    def specimen(self, fit: Fit) -> Specimen:
        batches, setting = self._batches(fit.fold.train), self.setting
        rows = min(ROWS_MEASURED, max(batches.size, VALUES_MEASURED // setting.x[0].numel()))
        return Specimen(self._started(), fit.model, self._phase, batches, setting.hardware, rows)

    def without(self, columns: Sequence[str]) -> "ModuleSubject":
        return replace(self, ignored=(*self.ignored, *columns)) if columns else self

    def reweighted(self, factors: Array) -> None:
        """Its outputs are the user's to adjust."""

    def converted(self, units: Mapping[str, Line]) -> None:
        """So are its inputs."""

    def build(self) -> nn.Module:
        return self._trained(self.setting.case.train, Budget(math.inf))[0].eval()

    def train(self, fold: Fold, budget: Budget) -> Fit:
        started = time.monotonic()
        net, has_diverged = self._trained(fold.train, budget)
        setting, loss = self.setting, self.regimen.loss

        def raw(rows: Rows, swaps: Swaps) -> Matrix:
            with np.errstate(all="ignore"):
                return setting.predicted(net, self._inputs(rows, swaps), loss)

        calibrated = setting.calibration(fold.valid, held_out := raw(fold.valid, {}), loss)
        has_diverged = has_diverged or not np.isfinite(held_out).all()
        return Fit(
            fold,
            calibrated(held_out),
            time.monotonic() - started,
            lambda: calibrated(raw(scored_rows(fold), {})),
            None if has_diverged else lambda rows, swaps: calibrated(raw(rows, swaps)),
            model=None if has_diverged else net,
        )

    def _trained(self, rows: Rows, budget: Budget) -> tuple[nn.Module, bool]:
        """With whether it diverged."""
        net, batches, hardware = self._started(), self._batches(rows), self.setting.hardware
        pace = Pace(batches.steps_in(self.regimen.epochs), decay=self.regimen.decay)
        with hardware.own_randomness(batches.seed):
            for report in Loop([self._phase(net.train())], batches, pace, hardware).run(
                Budget(math.inf)
            ):
                if report.step % STEPS_BETWEEN_CHECKS == 0 and not report.losses[0].isfinite():
                    return net, True
                if budget.left < 0:
                    raise TimeoutError
        return net, False

    def _started(self) -> nn.Module:
        setting = self.setting
        with setting.hardware.own_randomness(setting.case.seed):
            net = copied(setting.net)
            for edit in self.regimen.edits:
                net = edit(net)
        if self.ignored:  # an infinite scale makes a column zero
            scale = [math.inf if name in self.ignored else 1 for name in setting.columns]
            mask = surgery.Rescale(torch.zeros(()), torch.tensor(scale, dtype=setting.x.dtype))
            net = (
                type(net)(mask, net)
                if isinstance(net, surgery.StandIn)
                else nn.Sequential(mask, net)
            )
        return net.to(setting.hardware.device)

    def _phase(self, net: nn.Module) -> Phase:
        setting, regimen = self.setting, self.regimen
        link, squashed = setting.case.target.link, setting.squashing(net)

        def loss(net: nn.Module, batch: Batch, progress: float) -> Tensor:
            x, own, y, weight = cast(tuple[Tensor, ...], batch)
            if regimen.loss:
                return regimen.loss(net(x), own).mean()
            name: Any = "squared" if link == "identity" else "cross-entropy"
            return (row_losses(name, link, setting.scores(net(x), squashed), y) * weight).mean()

        optimizer = regimen.optimizer(net)
        most = max(group["lr"] for group in optimizer.param_groups)
        for group in optimizer.param_groups:
            group["lr"] *= regimen.rate / most
            if regimen.weight_decay is not None:
                group["weight_decay"] = regimen.weight_decay
        return Phase(
            net, loss, optimizer, edit_grads=(clipping(regimen.clip),) * bool(regimen.clip)
        )

    def _batches(self, rows: Rows) -> Batches:
        setting, case = self.setting, self.setting.case
        columns = (
            setting.x,
            setting.y,
            *(torch.from_numpy(each).float() for each in (case.y, case.weight)),
        )

        def load(rows: Rows) -> Batch:
            places = torch.from_numpy(rows)
            return tuple(column[places].to(setting.hardware.device) for column in columns)

        return Batches(rows, load, self.regimen.batch_size, case.seed)

    def _inputs(self, rows: Rows, swaps: Swaps) -> Tensor:
        x = self.setting.x[rows]
        for name, swap in swaps.items():
            place = slice(None) if name == TONE else self.setting.columns.index(name)
            new = (
                x[:, place] * swap[0] + swap[1]
                if isinstance(swap, tuple)
                else self.setting.x[swap, place]
            )
            x[:, place] = new if x.is_floating_point() else new.round().clamp(0, 255)
        return x
