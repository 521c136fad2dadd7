"""Boxes around objects, from Pascal VOC or COCO annotations."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.media.collection import Boxes, Collection, part_named
from fitwright.data.media.folders import Folder
from fitwright.data.media.shelves import Disk, Listing, kind_of

MOST_JSON_FILES = 12  # more than these are a file for each image, which COCO is not
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
Object = tuple[str, list[float], bool]  # a label, corners, and whether to ignore it


@dataclass(frozen=True)
class _Annotation:
    file: str  # that it was read from
    image: str  # as that file names it
    boxes: Boxes


def annotated_parts(folder: Folder) -> dict[str, Collection]:
    """Empty if there are no annotations. An image without one is left out, not taken as bare."""
    if not (annotations := [*_voc(folder)] or [*_cocos(folder)]):
        return {}
    images: dict[str, list[str]] = defaultdict(list)
    for name in filter(kind_of, folder.files):
        images[PurePosixPath(name).stem].append(name)
    listed, lost = _image_sets(folder), []
    parts: dict[str, dict[str, Boxes]] = defaultdict(dict)
    for each in annotations:
        own = PurePosixPath(each.file)
        stems = [own.stem] * (own.suffix.lower() == ".xml") + [PurePosixPath(each.image).stem]
        if not (stem := next((stem for stem in stems if stem in images), None)):
            lost.append(each.image or each.file)
            continue
        image = max(images[stem], key=lambda name: _kinship(name, each))
        file = [own.stem] * (own.suffix.lower() == ".json")
        words = (*own.parent.parts[::-1], *file, *PurePosixPath(image).parent.parts[::-1])
        parts[listed.get(stem) or next(filter(None, map(part_named, words)), "train")][image] = (
            each.boxes
        )
    held_out = {*parts.get("valid", ()), *parts.get("test", ())}
    parts["train"] = {
        image: boxes for image, boxes in parts["train"].items() if image not in held_out
    }
    parts = {part: found for part, found in parts.items() if found}
    if not parts:
        raise FitwrightError(
            f"{folder.name} lacks its annotations' images, such as {listing(lost, 3)}."
        )
    notes = []
    if lost:
        notes.append(f"Left out {len(lost):,} annotations without an image: {listing(lost, 3)}.")
    if bare := sum(map(len, images.values())) - len(set().union(*parts.values())):
        notes.append(f"Left out {bare:,} images that have no annotation.")
    return {
        part: Collection(
            f"{folder.name}/{part}" if len(parts) > 1 else folder.name,
            "image",
            Listing(folder.files),
            list(found),
            notes=tuple(notes) * (part == "train"),
            boxes=list(found.values()),
        )
        for part, found in parts.items()
    }


def coco_file(path: Path, folder: str | None) -> Collection:
    """Its images are beside it, in a folder images, or where the COCO release keeps them."""
    with _naming(path.name), path.open("rb") as file:
        annotations = list(_coco(path.name, json.load(file)))
    if not annotations:
        raise FitwrightError(f"{path.name} is no COCO file: it needs images and annotations.")
    here, up = path.parent, path.resolve().parent.parent
    usual = here, here / "images", up / "images", up / path.stem.rpartition("_")[2], up
    shelf, boxes = Disk((Path(folder),) if folder else usual), [each.boxes for each in annotations]
    return Collection(path.name, "image", shelf, [each.image for each in annotations], boxes=boxes)


def _kinship(image: str, annotation: _Annotation) -> tuple[bool, bool, int]:
    """Among images of one name: the one that the annotation spells out, or else lies nearest to."""
    folders = set(image.split("/")[:-1]) & set(annotation.file.split("/")[:-1])
    is_named = ("/" + image).endswith("/" + annotation.image.removeprefix("./"))
    return is_named, part_named(image) == part_named(annotation.file), len(folders)


def _voc(folder: Folder) -> Iterator[_Annotation]:
    for name in (name for name in folder.files if name.lower().endswith(".xml")):
        with _naming(name), folder.files[name]() as file:
            root = ElementTree.parse(file).getroot()
            if root.tag == "annotation":
                size = [root.findtext(f"size/{side}") for side in ("width", "height")]
                boxes = _boxes(list(map(_voc_object, root.findall("object"))), size)
                yield _Annotation(name, _plain(root.findtext("filename", "")), boxes)


def _voc_object(element: ElementTree.Element) -> Object:
    corners = [
        float(element.findtext(f"bndbox/{corner}", "").replace(",", ".")) for corner in _CORNERS
    ]
    is_difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return element.findtext("name", ""), corners, is_difficult


def _image_sets(folder: Folder) -> dict[str, str]:
    """The part of each image that ImageSets/Main lists."""
    parts: dict[str, str] = {}
    for name in folder.files:
        path = PurePosixPath(name.lower())
        if path.parent.name == "main" and path.stem.isalpha() and (part := part_named(path.stem)):
            with _naming(name), folder.files[name]() as file:
                lines = file.read().decode("utf-8-sig").splitlines()
            for stem in map(_plain, lines):  # an image that is also held out is not for training
                parts[stem] = min(part, parts.get(stem, part), key=("test", "valid", "train").index)
    return parts


def _cocos(folder: Folder) -> Iterator[_Annotation]:
    names = [name for name in folder.files if name.lower().endswith(".json")]
    names = [name for name in names if "instances" in name] or names
    for name in names if len(names) <= MOST_JSON_FILES else ():
        with _naming(name), folder.files[name]() as file:
            if b'"bbox"' in (content := file.read()):
                yield from _coco(name, json.loads(content))


def _coco(name: str, content: Any) -> Iterator[_Annotation]:
    if not isinstance(content, dict) or not {"images", "annotations"} <= set(content):
        return
    labels = {each["id"]: each["name"] or each["id"] for each in content.get("categories", ())}
    objects: dict[Any, list[Object]] = defaultdict(list)
    for each in content["annotations"]:
        left, top, width, height = map(float, each["bbox"])
        label = str(labels.get(each["category_id"], each["category_id"]))
        corners = [left, top, left + width, top + height]
        objects[str(each["image_id"])].append((label, corners, bool(each.get("iscrowd"))))
    for image in content["images"]:
        boxes = _boxes(objects[str(image["id"])], [image.get("width"), image.get("height")])
        yield _Annotation(name, _plain(image["file_name"]), boxes)


def _boxes(objects: list[Object], size: list[Any]) -> Boxes:
    corners = np.array([corners for _, corners, _ in objects], float).reshape(-1, 2, 2)
    if not np.isfinite(corners).all() or not all(label.strip() for label, _, _ in objects):
        raise ValueError("an object lacks a name or a corner")
    width, height = (float(side or 0) for side in size)
    return Boxes(
        np.sort(corners, axis=1).reshape(-1, 4),  # some tools keep the order of the drawing
        np.array([unicodedata.normalize("NFC", label.strip()) for label, _, _ in objects], object),
        np.array([is_ignored for _, _, is_ignored in objects], bool),
        (width, height) if width > 0 and height > 0 else None,
    )


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/"))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SyntaxError) as error:
        raise FitwrightError(
            f"Cannot read the annotations in {name} ({type(error).__name__}: {error}). Mend or "
            "remove that file."
        ) from None
