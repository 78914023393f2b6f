"""Finding models: those that the package ships, and those in the workspace. Needs no torch."""

import json
import re
from pathlib import Path

from pydantic import ValidationError

from leaflens import paths
from leaflens.errors import ModelError
from leaflens.models.card import FORMAT_VERSION, Architecture, Card

CARD_FILE = "model.json"
DEFAULTS: dict[Architecture, str] = {"seq_rnn": "default", "cnn": "cnn"}
_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,63}", re.IGNORECASE)


def folders() -> dict[str, Path]:
    """Every model's folder by name, shipped ones first.

    A workspace's model keeps its name even if a later release ships one that is called the same.
    """
    return {
        card.parent.name: card.parent
        for root in (paths.assets(), paths.home())
        for card in sorted((root / "models").glob(f"*/{CARD_FILE}"))
    }


def find(name: str) -> Path:
    """The folder of the model with this name."""
    known = folders()
    if name not in known:
        raise ModelError(f"There is no model named {name}. Choose from: {', '.join(known)}.")
    return known[name]


def vacant_folder(name: str) -> Path:
    """Where a new model of this name goes. Models are never overwritten."""
    if not _NAME.fullmatch(name):
        raise ModelError(
            f"A model cannot be named {name!r}. Use up to 64 letters, digits, '-' and '_', "
            "and no name that Windows reserves."
        )
    folder = paths.home() / "models" / name
    if folder.exists() or name.lower() in map(str.lower, folders()):
        raise ModelError(f"There is already a model named {name}. Choose another name.")
    return folder


def read_card(folder: Path) -> Card:
    """A model's record."""
    try:
        record = json.loads((folder / CARD_FILE).read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"The model {folder.name} was saved by a newer LeafLens. Upgrade to use it."
            )
        return Card.model_validate(record)
    except (OSError, ValueError, KeyError, TypeError, ValidationError) as error:
        raise damaged(folder, CARD_FILE) from error


def cards() -> tuple[dict[str, Card], list[ModelError]]:
    """The models that can be read, and what is wrong with the others."""
    readable, faults = {}, []
    for name, folder in folders().items():
        try:
            readable[name] = read_card(folder)
        except ModelError as error:
            faults.append(error)
    return readable, faults


def damaged(folder: Path, file: str) -> ModelError:
    """The error for a model whose file cannot be used."""
    return ModelError(
        f"The model {folder.name} is damaged: {folder / file} cannot be read. "
        "Restore it from a copy, or train it again."
    )
