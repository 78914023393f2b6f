"""A trained model in memory, and its folder on disk."""

import shutil
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from leaflens.errors import ModelError
from leaflens.models import backbones, runtime, store, weights
from leaflens.models.backbones import Backbone, Features
from leaflens.models.card import MODEL_PREFIX, Card
from leaflens.models.gallery import Gallery, Likeness
from leaflens.models.seq_rnn import SeqRnn

WEIGHTS_FILE = "weights.safetensors"
HASHES_FILE = "trained_on.txt"
_BUNDLED_BACKBONE = "backbone"
_loading = threading.RLock()


class Passes:
    """One photo's forward passes, so that models on one backbone pay for it once."""

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture
        self._done: dict[tuple[Backbone, int], Features] = {}

    def through(self, backbone: Backbone, size: int) -> Features:
        """A batch of one, so that no answer depends on which photos came with it."""
        if (backbone, size) not in self._done:
            with torch.no_grad(), runtime.mixed_precision():
                self._done[backbone, size] = backbone(runtime.to_pixels([self.picture], size))
        return self._done[backbone, size]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A CNN, or a Seq-RNN on a frozen backbone. Safe to share between threads."""

    name: str
    card: Card
    backbone: Backbone
    head: SeqRnn | None
    gallery: Gallery

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.card.title}, {len(self.card.labels)} labels>"

    def likeness(self, passes: Passes, label: int | None = None) -> Likeness:
        """How like the training photos this one is: those of one label, or all of them."""
        check = self.card.calibration
        summary = passes.through(backbones.frozen(check.backbone), check.size).output[0]
        return self.gallery.likeness(summary, label)


def load_model(name: str = store.DEFAULTS["seq_rnn"]) -> Model:
    """A shipped model, or one from the workspace. It is loaded once and then shared."""
    with _loading:
        return _load(store.find(name))


def frozen_backbone(name: str) -> Backbone:
    """The backbone that a Seq-RNN's recipe names: a pretrained network, or `model:NAME`."""
    if not name.startswith(MODEL_PREFIX):
        return backbones.frozen(name)
    source = load_model(name.removeprefix(MODEL_PREFIX))
    if source.head is not None:
        raise ModelError(f"{source.name} is not a CNN, so it cannot be a backbone. Name a CNN.")
    return source.backbone


def save_model(name: str, card: Card, tensors: dict[str, Tensor], hashes: Iterable[str]) -> None:
    """Write a new model's folder, whole or not at all."""
    folder = store.vacant_folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch) / name
        draft.mkdir()
        (draft / WEIGHTS_FILE).write_bytes(save(tensors))
        (draft / HASHES_FILE).write_text("".join(f"{h}\n" for h in sorted(set(hashes))), "ascii")
        (draft / store.CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", "utf-8")
        if card.backbone.startswith(MODEL_PREFIX):
            # The name alone could come to mean other weights, here or in another workspace.
            source = store.find(card.backbone.removeprefix(MODEL_PREFIX))
            shutil.copytree(source, draft / _BUNDLED_BACKBONE)
        draft.rename(folder)


def _load(folder: Path) -> Model:
    return _build(folder, tuple(file.stat().st_mtime_ns for file in folder.glob("*")))


@lru_cache(maxsize=8)
def _build(folder: Path, version: object) -> Model:
    """`version` tells a deleted model from a new one of the same name."""
    card = store.read_card(folder)
    classes = len(card.labels)
    try:
        tensors = weights.restored(load_file(folder / WEIGHTS_FILE))
        gallery = Gallery(**weights.under("gallery", tensors))
    except (OSError, SafetensorError, TypeError) as error:
        raise store.damaged(folder, WEIGHTS_FILE) from error
    size = card.preprocessing.size
    if card.seq_rnn is None:
        head = None
        backbone = backbones.build(card.backbone, size, classes=classes, pretrained=False)
    else:
        backbone = (
            _load(folder / _BUNDLED_BACKBONE).backbone
            if card.backbone.startswith(MODEL_PREFIX)
            else backbones.frozen(card.backbone)
        )
        head = SeqRnn(backbone.channels(card.seq_rnn.layers), classes, card.seq_rnn)
    network = head or backbone
    try:
        network.load_state_dict(weights.under("network", tensors))
    except RuntimeError as error:
        raise store.damaged(folder, WEIGHTS_FILE) from error
    network.requires_grad_(False).eval().to(runtime.device())
    return Model(folder.name, card, backbone, head, gallery)
