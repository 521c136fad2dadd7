"""A folder or zip with a subfolder for each class, perhaps within train, val and test."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fitwright.core.errors import FitwrightError, listing
from fitwright.data.media.collection import Collection, part_named
from fitwright.data.media.decoded import FORMS
from fitwright.data.media.shelves import Listing, Opener, kind_of
from fitwright.data.media.trees import files_of

_HAS_ENDING = re.compile(r"\.\d*[A-Za-z]\w{0,9}$")
_PAPERS = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|authors|makefile|citation)\b")


@dataclass(frozen=True)
class Folder:
    name: str
    files: dict[str, Opener]

    @staticmethod
    def at(path: Path, encoding: str | None = None) -> "Folder":
        return Folder(path.resolve().name or str(path), files_of(path, encoding))

    @cached_property
    def kind(self) -> str:
        if not (kinds := Counter(filter(None, map(kind_of, self.files)))):
            held = f"only {listing(self.files, 4)}" if self.files else "no files"
            raise FitwrightError(
                f"{self.name} has no images or recordings: it holds {held}. For a table, give the "
                "path of the file itself."
            )
        return kinds.most_common(1)[0][0]

    @cached_property
    def items(self) -> list[str]:
        """A file without an ending counts too: some cameras and downloads leave it out."""

        def is_bare(name: str) -> bool:
            return not (_HAS_ENDING.search(name) or _PAPERS.match(name))

        return [n for n in self.files if kind_of(n) == self.kind or is_bare(n.rpartition("/")[2])]

    def parts(self) -> dict[str, Collection]:
        """Without a train folder and such, everything is the part "train"."""
        folders = self._part_folders
        if not folders:
            return _parted_within_classes(self._under(""))
        parts = {part: self._under(folder + "/") for part, folder in folders.items()}
        if "train" not in parts:
            return parts
        known, test = set(parts["train"].labels or ()), parts.get("test")
        if test and known.isdisjoint(test.labels or ()):  # a folder such as test/unknown
            parts["test"] = replace(test, labels=None)
        if outside := len(self.items) - sum(len(part.keys) for part in parts.values()):
            note = f"Left out {outside:,} files that are outside {listing(folders.values())}."
            parts["train"] = replace(parts["train"], notes=(*parts["train"].notes, note))
        return parts

    def whole(self) -> Collection:
        labels = {
            key: label
            for part in self.parts().values()
            for key, label in zip(part.keys, part.labels or (), strict=False)
        }
        return self._labelled(self.name, self.items, [labels.get(key) for key in self.items])

    @cached_property
    def _part_folders(self) -> dict[str, str]:
        """Classes may be called "train" or "test tube", so parts must look like nothing else."""
        names = [name for name in self.items if kind_of(name)]
        start = len(_wrapping(names, "", keep_parts=True))
        tops = dict.fromkeys(name[: name.find("/", start)] for name in names if "/" in name[start:])
        parts = {top: part_named(top[start:]) for top in tops}
        named = {part: top for top, part in parts.items() if part}
        most_within = max((len(_subfolders(names, top + "/")) for top in named.values()), default=0)
        is_alone = None not in parts.values() and ("train" in named or most_within)
        if not (is_alone or (most_within > 1 and ("train" in named or len(named) > 1))):
            return {}
        if len(named) < len(claims := [top for top, part in parts.items() if part]):
            raise FitwrightError(
                f"Cannot tell which of {listing(claims)} in {self.name} is for what. Give the "
                "training folder as the data, and others with --valid and --test."
            )
        return named

    def _under(self, prefix: str) -> Collection:
        name = f"{self.name}/{prefix}".rstrip("/")
        prefix = _wrapping([n for n in self.items if n.startswith(prefix) and kind_of(n)], prefix)
        keys = [key for key in self.items if key.startswith(prefix)]
        folders = (key.removeprefix(prefix).partition("/") for key in keys)
        return self._labelled(name, keys, [top if slash else None for top, slash, _ in folders])

    def _labelled(self, name: str, keys: list[str], labels: list[str | None]) -> Collection:
        notes = []
        if others := [n for n in self.files if kind_of(n) not in (None, self.kind)]:
            noun = FORMS[self.kind].noun
            notes.append(
                f"Left out {len(others):,} files that are not {noun}: {listing(others, 3)}."
            )
        shelf = Listing(self.files)
        return Collection(
            name, self.kind, shelf, keys, labels if any(labels) else None, True, tuple(notes)
        )


def _parted_within_classes(whole: Collection) -> dict[str, Collection]:
    """The other way round, as in cats/train and cats/test."""
    members: dict[str | None, list[tuple[str, str]]] = {}
    for key, label in zip(whole.keys, whole.labels or (), strict=False):
        if label:
            folder, slash, _ = ("/" + key).partition(f"/{label}/")[2].partition("/")
            members.setdefault(part_named(folder) if slash else None, []).append((key, label))
    if None in members or "train" not in members:
        return {"train": whole}
    return {
        str(part): replace(whole, name=f"{whole.name}/*/{part}", keys=keys, labels=labels)
        for part, (keys, labels) in (
            (part, zip(*pairs, strict=True)) for part, pairs in members.items()
        )
    }


def _subfolders(names: list[str], prefix: str) -> set[str]:
    within = (name[len(prefix) :].partition("/") for name in names if name.startswith(prefix))
    return {top for top, slash, _ in within if slash}


def _wrapping(names: list[str], prefix: str, keep_parts: bool = False) -> str:
    """The folders that all the names lie in, short of one that may be a class."""
    while len(tops := {name[len(prefix) :].partition("/")[0] for name in names}) == 1:
        inner = prefix + (top := tops.pop()) + "/"
        has_files = any("/" not in name[len(inner) :] for name in names)
        if len(_subfolders(names, inner)) <= has_files or (keep_parts and part_named(top)):
            break
        prefix = inner
    return prefix
