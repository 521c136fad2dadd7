"""The worst mistakes as pictures or texts. They go into a report, and never into a model file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.media.scenes import Scenes
from fitwright.data.schema import Features
from fitwright.data.target import Quantity, Target
from fitwright.metrics.detection import Found, Matches
from fitwright.metrics.losses import Loss
from fitwright.report.blocks import Box, Gallery, Photo, Table, figure

SHOWN, SCENES_SHOWN = 24, 3  # of the latter, as many good ones as bad
THUMBNAIL, SCENE = 160, 480
_WARNING = "This page holds these {noun}, so take care whom you pass it to."
QUOTING, QUOTED = _WARNING.format(noun="texts"), 300  # characters


@dataclass(frozen=True)
class Suspects:
    """The rows with the worst mistakes so far, the worst first."""

    rows: Rows  # of those that were last given
    losses: Array
    exhibits: list[Any]  # photos, or a text with what went wrong
    noun: str

    @staticmethod
    def of(
        target: Target,
        features: Features,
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
        told = [_told(target, y[[row]], predicted[[row]]) for row in rows]
        exhibits: list[Any]
        if (media := features.media) is None:
            texts = (" | ".join(each[row].as_py() for each in features.strings) for row in rows)
            noun, exhibits = "texts", list(zip(map(shortened, texts), told, strict=True))
        else:
            noun = "images" if media.form.kind == "image" else "spectrograms"
            pictures = zip(media.pictures(rows), media.names[rows], told, strict=True)
            exhibits = [Photo(*_encoded(x, THUMBNAIL), str(name), t) for x, name, t in pictures]
        losses = np.append(losses[rows], earlier.losses if earlier else ())
        exhibits += earlier.exhibits if earlier else ()
        worst = np.argsort(-losses, kind="stable")[:SHOWN]
        return Suspects(rows, losses[worst], [exhibits[place] for place in worst], noun)

    @property
    def gallery(self) -> Gallery | Table | None:
        title = "Worst mistakes"
        caption = f"A confident mistake is often a wrong label. {_WARNING.format(noun=self.noun)}"
        if self.exhibits and self.noun == "texts":
            return Table(title, ("text", "mistake"), self.exhibits, "<<", caption, page_only=True)
        return Gallery(title, self.exhibits, caption) if self.exhibits else None


def shortened(text: str) -> str:
    return text if len(text) <= QUOTED else text[:QUOTED] + "..."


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
