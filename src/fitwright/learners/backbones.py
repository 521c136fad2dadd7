"""Loading a pretrained network within a budget, and choosing one that this machine can afford."""

import time
from contextlib import AbstractContextManager
from functools import cache

import torch

from fitwright.core.budget import clock_stopped
from fitwright.core.progress import log
from fitwright.learners.weights import placed
from fitwright.nets import checkpoints, pretrained
from fitwright.nets.pretrained import Backbone
from fitwright.training.hardware import Hardware

USUAL = "timm/convnext_tiny.fb_in22k"
SMALL = "timm/mobilenetv3_large_100.ra_in1k"
# These learned without labels, so they may suit what ImageNet's classes do not.
OTHER, LARGE_OTHER = (f"timm/vit_{size}_patch14_dinov2.lvd142m" for size in ("small", "base"))
FOR_SOUND = "openai/whisper-tiny"
FOR_BOXES = "timm/resnet18.a1_in1k"
_OPERATIONS = {
    USUAL: 3.7e9,
    OTHER: 4.6e9,
    LARGE_OTHER: 47e9,
}  # for an image, at the size first tried
_LOADING = 2  # seconds
_EFFICIENCY = 0.55  # of a whole network, against one matrix product


def fetching(checkpoint: checkpoints.Checkpoint) -> AbstractContextManager[None]:
    """The clock stands still during a download, which happens once and says nothing of the data."""
    if not (is_here := checkpoint.is_here):
        log.info("Fetching %s. That does not count against the time.", checkpoint.name)
    return clock_stopped(not is_here)


def loaded(name: str, hardware: Hardware, sound: tuple[int, int] | None = None) -> Backbone:
    checkpoint = checkpoints.find(name)
    with fetching(checkpoint), hardware.own_randomness(0):
        backbone = pretrained.loaded(checkpoint, sound)
    placed(backbone.body, hardware)
    return backbone


def for_images(rows: int, classes: int, seconds: float, hardware: Hardware) -> str:
    """A few examples through a good network teach more than many through a weak one."""
    operations = _EFFICIENCY * operations_a_second(hardware) * seconds
    enough = min(rows, max(200, 10 * classes))
    return USUAL if enough * _OPERATIONS[USUAL] < 0.6 * operations else SMALL


def second_opinion(rows: int, sample: int, seconds: float, hardware: Hardware) -> str | None:
    """A backbone of another kind, if trying it on the sample takes little of the time."""
    operations = _EFFICIENCY * operations_a_second(hardware) * (seconds - _LOADING)
    if max(rows, 1000) * _OPERATIONS[LARGE_OTHER] < 0.1 * operations:
        return LARGE_OTHER
    return OTHER if sample * _OPERATIONS[OTHER] < 0.08 * operations else None


def or_one_at_hand(name: str) -> str:
    """Without a connection, a backbone that was fetched before is far better than none."""
    try:
        return checkpoints.find(name).name
    except checkpoints.UnreachableError:
        if at_hand := next(filter(checkpoints.is_cached, (USUAL, OTHER, SMALL, LARGE_OTHER)), None):
            return at_hand
        raise


@cache
def operations_a_second(hardware: Hardware) -> float:
    side = 768 if hardware.device.type == "cpu" else 4096
    x, times = torch.ones(side, side, device=hardware.device), []
    with torch.no_grad(), hardware.computing():
        for _ in range(4):
            started = time.perf_counter()
            float(torch.nn.functional.linear(x, x)[0, 0])
            times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)
