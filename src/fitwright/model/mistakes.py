"""The worst mistakes as pictures. They go into a report, and never into a model file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media.decoded import Media
from fitwright.data.media.scenes import Scenes
from fitwright.data.target import Quantity, Target
from fitwright.metrics.detection import Found, Matches
from fitwright.metrics.losses import Loss
from fitwright.report.blocks import Box, Gallery, Photo, figure

SHOWN, SCENES_SHOWN = 24, 3  # of the latter, as many good ones as bad
THUMBNAIL, SCENE = 160, 480
_WARNING = "This page holds these {noun}, so take care whom you pass it to."


@dataclass(frozen=True)
class Suspects:
    """The rows with the worst mistakes so far, the worst first."""

    rows: Rows  # of those that were last given
    losses: Array
    photos: list[Photo]
    noun: str

    @staticmethod
    def of(
        target: Target,
        media: Media,
        y: Matrix,
        predicted: Matrix,
        earlier: "Suspects | None" = None,
    ) -> "Suspects":
        losses = Loss("squared" if isinstance(target, Quantity) else target.link, y)(predicted)
        if not isinstance(target, Quantity):
            decided = predicted >= (
                0.5 if target.positive else predicted.max(axis=1, keepdims=True)
            )
            losses = losses * (decided != y).any(axis=1)
        rows = np.argsort(-losses, kind="stable")[: min(SHOWN, np.count_nonzero(losses))]
        photos = [
            Photo(
                *_encoded(picture, THUMBNAIL),
                str(media.names[row]),
                _told(target, y[[row]], predicted[[row]]),
            )
            for row, picture in zip(rows, media.pictures(rows), strict=True)
        ]
        losses = np.append(losses[rows], earlier.losses if earlier else ())
        photos += earlier.photos if earlier else ()
        worst = np.argsort(-losses, kind="stable")[:SHOWN]
        noun = "images" if media.form.kind == "image" else "spectrograms"
        return Suspects(rows, losses[worst], [photos[place] for place in worst], noun)

    @property
    def gallery(self) -> Gallery | None:
        caption = f"A confident mistake is often a wrong label. {_WARNING.format(noun=self.noun)}"
        return Gallery("Worst mistakes", self.photos, caption) if self.photos else None


def drawn_scenes(
    scenes: Scenes, found: Sequence[Found], labels: Sequence[str], threshold: float
) -> Gallery:
    matches = Matches.of(found, scenes.boxes, len(labels), 0.5)
    hits, alarms = matches.counts(threshold)
    wanted = matches.wanted.sum(axis=1)
    order = np.argsort((2 * hits + 1) / (hits + alarms + wanted + 1), kind="stable")
    rows = np.array(list(dict.fromkeys([*order[:SCENES_SHOWN], *order[-SCENES_SHOWN:]])))
    height, width = scenes.media.form.shape[:2]
    photos = []
    for row, picture in zip(rows, scenes.media.pictures(rows), strict=True):
        sure, unit = found[row].above(threshold), np.array([width, height] * 2)
        boxes = [Box(tuple(corners / unit), "", 0) for corners in scenes.boxes[row].corners]
        boxes += [
            Box(tuple(corners / unit), f"{labels[label]} {score:.0%}", int(label))
            for corners, label, score in zip(sure.corners, sure.labels, sure.scores, strict=True)
        ]
        told = f"found {hits[row]} of {wanted[row]}, with {alarms[row]} false"
        photos.append(Photo(*_encoded(picture, SCENE), str(scenes.media.names[row]), told, boxes))
    caption = f"Dashed boxes are the annotations. {_WARNING.format(noun='images')}"
    return Gallery("The worst and the best images", photos, caption)


def _told(target: Target, y: Matrix, predicted: Matrix) -> str:
    if isinstance(target, Quantity):
        return f"is {figure(target.truth(y)[0])}, predicted {figure(target.decode(predicted)[0])}"
    decided = predicted >= 0.5 if target.positive else predicted
    truth, guess = (", ".join(map(str, target.decode(each).ravel())) for each in (y, decided))
    chance = f" at {target.probabilities(predicted).max():.0%}" * (len(target.names) == 1)
    return f"is {truth}, predicted {guess}{chance}"


def _encoded(picture: Array, side: int) -> tuple[bytes, tuple[int, int]]:
    from PIL import Image

    image = Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)
    image.thumbnail((side, side))
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue(), image.size
