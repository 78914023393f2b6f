"""Photo to Diagnosis: what the page, the command and the Python API all call."""

import html
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import torch
from PIL import Image
from torch import Tensor

from leaflens import images
from leaflens.errors import ModelError, PhotoError
from leaflens.explain import overlay
from leaflens.explain.attention import Steps, combine
from leaflens.explain.overlay import Map
from leaflens.explain.top_activation import top_activation
from leaflens.models import calibration, store
from leaflens.models.card import is_healthy
from leaflens.models.gallery import Likeness
from leaflens.models.model import Model, Passes, load_model

Status = Literal["ok", "unsure", "not_a_leaf", "error"]
Photo = str | os.PathLike[str] | bytes | Image.Image

_TOP = 5
_MAP_SIDE = 336
_HEALTHY_MEANS = (
    "Healthy means none of the diseases that this model knows; "
    "nutrient, spray and sun damage have no label."
)
_DOUBTS = {
    calibration.Doubt.UNFAMILIAR: (
        "This photo is unlike the training photos labelled {label}. It may show a crop or a "
        "disease that the model does not know. If not, try a sharp close-up of one leaf."
    ),
    calibration.Doubt.MARKED: (
        "The best guess is healthy, but the model also found marks that look like disease. "
        "Check the places that its attention map shows, and photograph them closer."
    ),
}


@dataclass(frozen=True)
class Guess:
    """A label and its calibrated probability."""

    label: str
    confidence: float

    @property
    def percent(self) -> str:
        """The probability for people. It never claims certainty either way."""
        level = self.confidence
        return ">99%" if level > 0.99 else "<1%" if level < 0.01 else f"{level:.0%}"

    def __str__(self) -> str:
        return f"{self.label} {self.percent}"


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One model's answer for one photo."""

    path: str
    model: str
    status: Status
    message: str
    top: tuple[Guess, ...] = ()
    """The leading diagnoses, best first. Empty for `not_a_leaf` and `error`."""
    picture: Image.Image | None = field(default=None, repr=False)
    maps: dict[str, Map] = field(default_factory=dict, repr=False)
    """`attention` and `top_activation`, each spanning the whole upright photo."""
    steps: Steps | None = field(default=None, repr=False)
    """Every λ_t, when a Seq-RNN ran."""
    beside: "Diagnosis | None" = field(default=None, repr=False)
    """The answer of the model of the other kind, which gave the other map."""

    @property
    def label(self) -> str | None:
        """The best guess, also when unsure."""
        return self.top[0].label if self.top else None

    @property
    def confidence(self) -> float | None:
        """The best guess's calibrated probability."""
        return self.top[0].confidence if self.top else None

    def overlay(self, name: str) -> Image.Image:
        """The photo with one of `maps` drawn over it."""
        if self.picture is None or name not in self.maps:
            raise ModelError(f"{self.path} has no map {name}. It has: {', '.join(self.maps)}.")
        if self.status == "not_a_leaf":
            return overlay.captioned(self.picture, "No leaf was found.")
        return overlay.overlay(self.picture, self.maps[name])

    def to_dict(self) -> dict[str, object]:
        """The fields of a line of `leaflens diagnose --json`."""
        return {
            "path": self.path,
            "status": self.status,
            "label": self.label,
            "confidence": self.confidence,
            "top": [{"label": guess.label, "confidence": guess.confidence} for guess in self.top],
            "lesion_fraction": None,
            "message": self.message,
            "model": self.model,
        }

    def _repr_html_(self) -> str:
        guesses = ", ".join(map(str, self.top[:3]))
        lines = (f"{self.path} ({self.model}): {self.status}", guesses, self.message)
        figures = "".join(
            f'<figure style="display:inline-block;width:min(45%,360px);margin:0 1em 0 0">'
            f'<img src="{overlay.data_url(self.overlay(name))}" alt="{name}" style="width:100%">'
            f"<figcaption>{name}</figcaption></figure>"
            for name in self.maps
        )
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines) + figures


def diagnose(
    photo: Photo,
    model: str | Model = store.DEFAULTS["seq_rnn"],
    *,
    beside: str | Model | bool = True,
    name: str | None = None,
) -> Diagnosis:
    """Diagnose a photo given as a path, as bytes or as a Pillow image.

    `beside` is the model that gives the second map: True takes the shipped one of the other
    kind, and False runs none. Raises PhotoError if the photo cannot be read.
    """
    if isinstance(photo, Image.Image):
        picture = images.from_picture(photo, name or "The photo")
    elif isinstance(photo, bytes):
        picture = images.decode(photo, name or "The photo")
    elif isinstance(photo, str | os.PathLike):
        picture, name = images.load(Path(photo)), name or os.fspath(photo)
    else:
        raise PhotoError(
            f"A {type(photo).__name__} is no photo. Give a path, bytes or a Pillow image."
        )
    passes, first = Passes(picture), _loaded(model)
    result = examine(passes, first, name or "photo")
    if beside is False:
        return result
    second = examine(passes, companion(first) if beside is True else _loaded(beside), result.path)
    return replace(
        result, maps=second.maps | result.maps, steps=result.steps or second.steps, beside=second
    )


def companion(model: Model) -> Model:
    """The shipped model of the other kind."""
    return load_model(store.DEFAULTS["cnn" if model.head else "seq_rnn"])


def examine(passes: Passes, model: Model, path: str, *, drawn: bool = False) -> Diagnosis:
    """One model's answer and its own map. A `drawn` leaf skips the checks of likeness."""
    reading = _read(passes, model)
    limits = model.card.calibration
    best = int(reading.logits.argmax())
    likeness = Likeness(limits.min_familiarity, 1) if drawn else model.likeness(passes, best)
    chances = calibration.probabilities(reading.logits, likeness.cosine, limits)
    order = chances.argsort(descending=True, stable=True)[:_TOP].tolist()
    top = tuple(Guess(model.card.labels[i], round(float(chances[i]), 4)) for i in order)
    status: Status = "unsure"
    if drawn:
        message = "This leaf is drawn, to demonstrate the page. The answer means nothing."
    elif not _is_leaf(passes, model, likeness):
        status, top = "not_a_leaf", ()
        message = "No leaf was found. Photograph one leaf, in focus, so that it fills the frame."
    elif doubt := calibration.doubt(top[0].label, likeness, reading.evidence, limits):
        message = _DOUBTS[doubt].format(label=top[0].label)
    elif top[0].confidence <= limits.min_confidence:
        message = (
            f"Confidence is too low to rely on: {top[0]}, then {top[1]}, where a firm answer needs "
            f"over {limits.min_confidence:.0%}. Try a closer photo, or another leaf from the plant."
        )
    else:
        status, message = "ok", ""
    if top and is_healthy(top[0].label) and not drawn:
        message = f"{message} {_HEALTHY_MEANS}".strip()
    return Diagnosis(
        path, model.name, status, message, top, passes.picture, reading.maps, reading.steps
    )


@dataclass(frozen=True)
class _Reading:
    logits: Tensor
    maps: dict[str, Map]
    steps: Steps | None = None
    evidence: float = 0.0


def _loaded(model: str | Model) -> Model:
    return load_model(model) if isinstance(model, str) else model


@torch.no_grad()
def _read(passes: Passes, model: Model) -> _Reading:
    features = passes.through(model.backbone, model.card.preprocessing.size)
    size = images.scaled(passes.picture.size, _MAP_SIDE)
    if model.head is None:
        heat = _spanning(top_activation(features.stage(-1)[0]).cpu().numpy(), size)
        return _Reading(features.output[0].cpu(), {"top_activation": heat})
    output = model.head(features.joined(model.head.settings.layers).float())
    heat = _spanning(combine(output, model.head.settings), size)
    maps = {"attention": heat / heat.sum()}
    return _Reading(output.logits[0].cpu(), maps, Steps.of(output), float(output.evidence()))


def _spanning(grid: Map, size: tuple[int, int]) -> Map:
    """A map in the photo's shape, but never with fewer rows or columns than the model gave."""
    rows, columns = grid.shape
    return overlay.stretched(grid, (max(size[0], columns), max(size[1], rows)))


def _is_leaf(passes: Passes, model: Model, likeness: Likeness) -> bool:
    limits = model.card.calibration
    if limits.min_leafness is not None:
        return model.likeness(passes).cosine >= limits.min_leafness
    if likeness.cosine >= limits.min_familiarity:  # Its own photos count, whatever they show.
        return True
    judge = load_model()
    return judge.likeness(passes).cosine >= (judge.card.calibration.min_leafness or 0)
