"""Device, precision and processes. Nothing else in Fitwright decides these."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from accelerate import PartialState, utils
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from fitwright.core.budget import cores
from fitwright.core.errors import FitwrightError, quoted
from fitwright.training.options import usual_device

T = TypeVar("T")
WORTH_REROUTING = 2**22  # multiplications in a linear layer


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32  # of matrix products; weights always have 32 bits
    rank: int = 0
    processes: int = 1

    @staticmethod
    def of(device: str | None = None, precision: str = "full") -> "Hardware":
        """In this process alone."""
        chosen = _device(device or usual_device.get())
        torch.set_num_threads(min(torch.get_num_threads(), cores()))  # it ignores a CPU quota
        return Hardware(chosen, torch.float32 if precision == "full" else _fastest(chosen))

    def in_company(self) -> "Hardware":
        """With the other processes, if `accelerate launch` or `torchrun` started several."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return self
        state = PartialState(cpu=self.device.type != "cuda")
        return Hardware(state.device, self.dtype, state.process_index, state.num_processes)

    @property
    def alone(self) -> "Hardware":
        return replace(self, rank=0, processes=1)

    @property
    def exact(self) -> "Hardware":
        return replace(self, dtype=torch.float32)

    def computing(self) -> AbstractContextManager[Any]:
        """For forward passes."""
        if self.dtype != torch.float32:
            return torch.autocast(self.device.type, self.dtype)
        is_rerouted = self.device.type == "cpu" and torch.backends.mkldnn.is_available()
        return (
            _LinearAsConvolution() if is_rerouted and not torch.is_grad_enabled() else nullcontext()
        )

    def scaler(self) -> torch.amp.GradScaler:
        """Small gradients vanish in float16 unless the loss is scaled up."""
        return torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)

    def agree(self, value: T) -> T:
        """The first process's value. Whatever depends on a clock goes through here."""
        return utils.broadcast_object_list([value])[0] if self.processes > 1 else value

    def gather(self, value: T) -> list[T]:
        return utils.gather_object([value]) if self.processes > 1 else [value]

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.processes > 1 and (listed := list(tensors)):
            total = utils.reduce(torch.cat([tensor.flatten() for tensor in listed]), "sum")
            for tensor, part in zip(listed, total.split([t.numel() for t in listed]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    @contextmanager
    def own_randomness(self, seed: int) -> Iterator[None]:
        """Seeded, and leaving the user's random numbers as they were."""
        devices = [] if self.device.type == "cpu" else [self.device.index or 0]
        with torch.random.fork_rng(devices, device_type=self.device.type if devices else "cuda"):
            self.seed(seed)
            yield

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index or 0].manual_seed(seed)
        elif self.device.type == "mps":
            torch.mps.manual_seed(seed)

    def __str__(self) -> str:
        name = f"{torch.get_num_threads()} CPU thread{'s' * (torch.get_num_threads() > 1)}"
        if self.device.type != "cpu":
            name = (
                torch.cuda.get_device_name(self.device)
                if self.device.type == "cuda"
                else "an Apple GPU"
            )
        company = f", in each of {self.processes} processes" * (self.processes > 1)
        return f"{name}, {str(self.dtype).removeprefix('torch.')}{company}"


def within_memory(work: Callable[[int], T], size: int) -> tuple[T, int]:
    """`work(size)`, halving the size whenever memory runs out; and the size that fitted."""
    while True:
        try:
            return work(size), size
        except (RuntimeError, MemoryError) as error:
            if not (isinstance(error, MemoryError) or utils.memory.should_reduce_batch_size(error)):
                raise
            if size == 1:
                raise FitwrightError(
                    "Memory ran out even on one example at a time. Use a smaller --set size=N, "
                    "or a smaller network."
                ) from None
        size = (size + 1) // 2
        utils.memory.clear_device_cache(garbage_collection=True)


def _device(name: str) -> torch.device:
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    name = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if name not in present:
        raise FitwrightError(f"There is no device {quoted(name)} here, only {', '.join(present)}.")
    return torch.device(name)


def _fastest(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float32
    features = torch.cpu.get_capabilities()
    return (
        torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32
    )


class _LinearAsConvolution(TorchFunctionMode):
    """PyTorch gives linear layers to MKL, which is several times slower on AMD's processors than
    oneDNN is at the same product, written as a convolution."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (
            func is not functional.linear
            or kwargs
            or args[0].numel() * len(args[1]) < WORTH_REROUTING
        ):
            return func(*args, **(kwargs or {}))
        x, weight, *bias = args
        pixels = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
        products = functional.conv2d(pixels, weight[:, :, None, None], *bias)
        return products.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
