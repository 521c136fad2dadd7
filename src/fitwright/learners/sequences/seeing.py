"""An image as a source to translate: a few vectors from a frozen, pretrained network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core.errors import FitwrightError
from fitwright.data.media.decoded import Media
from fitwright.learners import backbones
from fitwright.learners.media.network import as_input, front_of
from fitwright.learners.media.stored import Blueprint
from fitwright.learners.sequences.practice import Practice
from fitwright.learners.text.windows import in_batches
from fitwright.nets import pretrained
from fitwright.training.hardware import Hardware

GRID, SIDE = 4, 128
COST = 64  # of an image, in tokens


class Eye(nn.Module):
    def __init__(self, blueprint: Blueprint, backbone: Any) -> None:
        super().__init__()
        self.front, self.backbone = front_of(blueprint), backbone.requires_grad_(False)
        self.width: int = blueprint.settings["width"]

    @staticmethod
    def of(blueprint: Blueprint) -> "Eye":
        return Eye(blueprint, pretrained.rebuilt(blueprint.settings["description"]))

    def train(self, mode: bool = True) -> "Eye":
        return super().train(False)

    def forward(self, x: Tensor) -> Tensor:
        """(count, patches, width), by rows."""
        patches = functional.adaptive_avg_pool2d(self.backbone.grid(self.front(x)).float(), GRID)
        return functional.layer_norm(patches.flatten(2).mT, patches.shape[1:2])

    def seen(self, images: Sequence[Media], hardware: Hardware) -> list[Tensor]:
        def work(rows: Any) -> Tensor:
            pixels = np.concatenate([images[row].windows(np.arange(1)) for row in rows])
            return self(as_input(pixels, hardware.device)).float().cpu()  # type: ignore[no-any-return]

        return in_batches(np.full(len(images), COST), work, hardware)


def eye_for(options: Any, practice: Practice) -> tuple[Blueprint, Eye]:
    backbone = backbones.loaded(options.backbone or backbones.USUAL, practice.hardware)
    side = options.size or backbone.multiple * -(-min(SIDE, backbone.side) // backbone.multiple)
    if not backbone.accepts(side, side) and not backbone.accepts(side := backbone.side, side):
        raise FitwrightError(f"{backbone.name} is not made for images.")
    with torch.no_grad():
        blank = torch.zeros(1, len(backbone.mean), side, side, device=practice.hardware.device)
        width = backbone.body.grid(blank).shape[1]  # type: ignore[operator]
    settings = {"name": backbone.name, "description": backbone.description, "width": width}
    frame = practice.job.frame
    blueprint = Blueprint(
        "pretrained", settings, frame, (side, side), backbone.mean, backbone.spread
    )
    return blueprint, Eye(blueprint, backbone.body)
