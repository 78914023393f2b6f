"""A named set of labelled photos."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from leaflens import images
from leaflens.data import download
from leaflens.errors import DataError


@dataclass(frozen=True)
class Item:
    """One row of a collection. Labels, crops and domains are the user's own strings."""

    path: str
    """The name that the collection knows it by."""
    file: Path
    sha256: str
    label: str
    crop: str = ""
    domain: str = ""
    split: str = ""
    group: str = ""
    leaf_mask: Path | None = None
    url: str = ""
    """Where to get the photo when `file` is not there yet."""

    def local_file(self) -> Path:
        """The photo's file, downloaded first if need be."""
        if self.url and not self.file.exists():
            download.fetch(self.url, self.sha256, self.file)
        return self.file

    def picture(self) -> Image.Image:
        """The upright photo."""
        return images.load(self.local_file())


@dataclass(frozen=True)
class Collection:
    """Items, and what a model trained on them needs to know of their source."""

    name: str
    items: tuple[Item, ...]
    licence: str = "not stated"
    non_leaves: tuple[Item, ...] = ()
    """Photos with no leaf. They set a threshold, and are never trained on."""

    def split(self, name: str) -> list[Item]:
        """The items of `train`, `val` or `test`."""
        return [item for item in self.items if item.split == name]

    def restricted(self, domains: Iterable[str], without_crop: str | None) -> "Collection":
        """Only these domains (all, if none is named), and nothing of one crop."""
        wanted = set(domains)
        self._require("domain", wanted)
        self._require("crop", {without_crop} if without_crop else set())
        items = [
            item
            for item in self.items
            if (not wanted or item.domain in wanted) and item.crop != (without_crop or None)
        ]
        return replace(self, items=tuple(items))

    def _require(self, column: str, values: set[str]) -> None:
        known = {getattr(item, column) for item in self.items}
        if unknown := values - known:
            raise DataError(
                f"The collection {self.name} has no {column} named {', '.join(sorted(unknown))}. "
                f"It has: {', '.join(sorted(known - {''})) or 'none'}."
            )
