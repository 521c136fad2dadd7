"""Running a detector over decoded images."""

from collections.abc import Sequence

import numpy as np
import torch

from fitwright.core.arrays import Matrix
from fitwright.core.budget import workers
from fitwright.data.media.decoded import Media
from fitwright.learners.media.network import PIXELS_AT_ONCE, as_input
from fitwright.learners.objects.stored import StoredDetector
from fitwright.learners.weights import filled
from fitwright.metrics.detection import Found
from fitwright.nets import pretrained
from fitwright.nets.detectors import Detector
from fitwright.nets.fronts import Pixels
from fitwright.nets.proposals import selective_search
from fitwright.training.hardware import Hardware, within_memory


def restored(stored: StoredDetector) -> Detector:
    def build() -> Detector:
        channels = len(stored.weights["front.mean"])
        front = Pixels(None, [0] * channels, [1] * channels)
        model = pretrained.rebuilt(stored.backbone).model
        return Detector(stored.generation, front, model, stored.classes, stored.anchors)

    return filled(build, stored.weights)


def regions_of(generation: str, media: Media) -> list[Matrix] | None:
    """For a detector that does not propose its own."""
    if generation == "faster-rcnn":
        return None
    with workers() as pool:
        return list(
            pool.map(
                lambda row: selective_search(media.windows(row)[0]), np.arange(len(media))[:, None]
            )
        )


def found_in(
    net: Detector, media: Media, regions: Sequence[Matrix] | None, hardware: Hardware
) -> list[Found]:
    def in_batches(size: int) -> list[Found]:
        found = []
        for rows in np.array_split(np.arange(len(media)), -(-len(media) // size)):
            x = as_input(media.windows(rows), hardware.device)
            own = [torch.from_numpy(regions[row]).to(x.device) for row in rows if regions]
            with torch.no_grad(), hardware.computing():
                for each in net(x, own)[0]:
                    corners, labels, scores = (
                        each[key].cpu().numpy() for key in ("boxes", "labels", "scores")
                    )
                    found.append(Found(corners.astype(float), labels - 1, scores.astype(float)))
        return found

    pixels = int(np.prod(media.form.shape[:2]))
    return within_memory(in_batches, max(1, PIXELS_AT_ONCE[hardware.device.type] // pixels))[0]
