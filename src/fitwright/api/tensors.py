"""A user's data for a network, as tensors in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from fitwright.core.budget import Budget, free_memory
from fitwright.core.errors import FitwrightError
from fitwright.data.reading import WithTarget
from fitwright.training.hardware import Hardware
from fitwright.verbs.diagnose.case import Case

FEWEST_ROWS, MOST_ROWS, READ_AT_ONCE = 300, 50_000, 64
COPIES = 6  # of the inputs that a diagnosis may hold


@dataclass(frozen=True)
class Tensors:
    x: Tensor
    y: Tensor | None
    batch_size: int | None  # of a loader
    whole: int  # how many examples there are, of which these may be a sample

    @staticmethod
    def of(data: Any, dtype: torch.dtype, name: str, seconds: float) -> "Tensors":
        data, whole = WithTarget.if_pair(data), 0
        if isinstance(data, DataLoader | Dataset):
            with Hardware.of("cpu").own_randomness(0):  # a data set may draw augmentations
                parts, whole = _collected(data, name, Budget(seconds))
        else:
            parts = [data.inputs, data.target] if isinstance(data, WithTarget) else [data]
        x, *rest = (_tensor(part, dtype, name) for part in parts)
        if x.ndim == 0 or not len(x) or any(y.shape[:1] != x.shape[:1] for y in rest):
            raise FitwrightError(f"The inputs and targets of {name} need a row for each example.")
        x, batch_size = x[:, None] if x.ndim == 1 else x, getattr(data, "batch_size", None)
        return Tensors(x, next(iter(rest), None), batch_size, max(whole, len(x)))

    def followed_by(self, test: "Tensors | None", case: Case) -> tuple[Tensor, Tensor]:
        """The inputs and targets of the case's rows. Unknown test targets are arbitrary."""
        assert self.y is not None
        x, y = self.x[rows := case.numbers[case.train] - 1], self.y[rows]
        if test is None:
            return x, y
        rows = case.numbers[case.test] - 1
        known = y[np.zeros_like(rows)] if test.y is None else test.y[rows].reshape(-1, *y.shape[1:])
        return torch.cat([x, test.x[rows].to(x)]), torch.cat([y, known.to(y)])


def _collected(data: Any, name: str, budget: Budget) -> tuple[list[Tensor], int]:
    """As many examples as time and memory allow, in the data set's order; and how many it has."""
    loader = data if isinstance(data, DataLoader) else DataLoader(data, READ_AT_ONCE)
    rows: Any = ()
    if not isinstance(loader.dataset, IterableDataset) and loader.batch_size:
        repeats = getattr(loader.sampler, "replacement", False)
        rows = range(len(loader.dataset)) if repeats else sorted(set(loader.sampler))  # type: ignore[arg-type]
        rows = np.random.default_rng(0).permutation(rows)
        same = {"collate_fn": loader.collate_fn, "num_workers": loader.num_workers}
        loader = DataLoader(loader.dataset, READ_AT_ONCE, sampler=rows.tolist(), **same)  # type: ignore[arg-type]
    batches, count, memory = [], 0, free_memory()
    for batch in loader:
        batches.append(fields := _fields(batch, name))
        count, memory = count + len(fields[0]), memory - COPIES * fields[0].nbytes
        if count >= MOST_ROWS or memory < 0 or (budget.left < 0 and count >= FEWEST_ROWS):
            break
    order = np.argsort(rows[:count]) if len(rows) else slice(None)
    try:
        return [torch.cat(parts)[order] for parts in zip(*batches, strict=True)], len(rows)
    except RuntimeError:
        raise FitwrightError(
            f"The examples of {name} differ in shape. Pad or resize them."
        ) from None


def _fields(batch: Any, name: str) -> list[Tensor]:
    fields = list(batch) if isinstance(batch, list | tuple) else [batch]
    if len(fields) > 2 or not all(isinstance(each, Tensor) for each in fields):
        raise FitwrightError(f"Each batch of {name} must be a tensor of inputs and one of targets.")
    return fields


def _tensor(values: Any, dtype: torch.dtype, name: str) -> Tensor:
    """NumPy's 64 bits are seldom meant, so its numbers take the network's type."""
    try:
        tensor = (
            values.detach().cpu()
            if isinstance(values, Tensor)
            else torch.tensor(np.asarray(values))
        )
    except (TypeError, ValueError):
        raise FitwrightError(
            f"Cannot make a tensor of {name}: it needs numbers, and examples of one shape. "
            "Give tensors or arrays as (x, y), a Dataset or a DataLoader."
        ) from None
    return tensor.to(dtype) if tensor.is_floating_point() else tensor
