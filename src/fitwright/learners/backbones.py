"""Loading a pretrained network within a budget, and choosing one that this machine can afford."""

import time

import torch

from fitwright.core.budget import clock_stopped
from fitwright.core.progress import log
from fitwright.learners.weights import placed
from fitwright.nets import checkpoints, pretrained
from fitwright.nets.pretrained import Backbone
from fitwright.training.hardware import Hardware

LARGE = "timm/vit_base_patch14_dinov2.lvd142m"
USUAL = "timm/vit_small_patch14_dinov2.lvd142m"
SMALL = "timm/mobilenetv3_large_100.ra_in1k"
FOR_SOUND = "openai/whisper-tiny"
FOR_BOXES = "timm/resnet18.a1_in1k"
# Operations for one image, at the size at which each would be used.
_LARGE_AT_BEST, _USUAL_AT_LEAST = 47e9, 4.6e9
_EFFICIENCY = 0.55  # of a whole network, against one matrix product


def loaded(name: str, hardware: Hardware, sound: tuple[int, int] | None = None) -> Backbone:
    """The clock stands still during a download, which happens once and says nothing of the data."""
    checkpoint = checkpoints.find(name)
    if not (is_here := checkpoint.is_here):
        log.info("Fetching %s. That does not count against the time.", checkpoint.name)
    with clock_stopped(not is_here), hardware.own_randomness(0):
        backbone = pretrained.loaded(checkpoint, sound)
    placed(backbone.body, hardware)
    return backbone


def for_images(rows: int, classes: int, seconds: float, hardware: Hardware) -> str:
    """A few examples through a good network teach more than many through a weak one."""
    operations = _EFFICIENCY * _operations_a_second(hardware) * seconds
    if max(rows, 1000) * _LARGE_AT_BEST < 0.1 * operations:
        return LARGE
    enough = min(rows, max(200, 10 * classes))
    return USUAL if enough * _USUAL_AT_LEAST < 0.6 * operations else SMALL


def or_one_at_hand(name: str) -> str:
    """Without a connection, a backbone that was fetched before is far better than none."""
    try:
        return checkpoints.find(name).name
    except checkpoints.UnreachableError:
        if at_hand := next(filter(checkpoints.is_cached, (USUAL, SMALL, LARGE)), None):
            return at_hand
        raise


def _operations_a_second(hardware: Hardware) -> float:
    side = 768 if hardware.device.type == "cpu" else 4096
    x, times = torch.ones(side, side, device=hardware.device), []
    with torch.no_grad(), hardware.computing():
        for _ in range(4):
            started = time.perf_counter()
            float(torch.nn.functional.linear(x, x)[0, 0])
            times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)
