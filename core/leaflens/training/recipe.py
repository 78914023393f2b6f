"""A recipe is data: one of the TOML files in `recipes/`, or the user's own."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from leaflens.data.augment import Augmentation
from leaflens.errors import DataError
from leaflens.models.card import DINOV2_SMALL, Architecture, Record, SeqRnnSettings

_FOLDER = Path(__file__).parent / "recipes"


class Recipe(Record):
    """Everything that decides a model, but the photos and the seed."""

    architecture: Architecture
    backbone: str
    size: int = Field(default=224, ge=32, le=1024)
    """Pixels a side in training."""
    read_size: int | None = Field(default=None, ge=32, le=1024)
    """Pixels a side in validation and use; by default `size`."""
    steps: PositiveInt
    batch: int = Field(ge=2)
    learning_rate: PositiveFloat
    optimiser: Literal["adam", "adamw"] = "adamw"
    schedule: Literal["constant", "one_cycle"] = "one_cycle"
    weight_decay: float = Field(default=0.0, ge=0)
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    validations: PositiveInt = 4
    """How many times `val` is scored. The best state is kept."""
    augmentation: Augmentation = Augmentation()

    seq_rnn: SeqRnnSettings = SeqRnnSettings()
    views: float = Field(default=1.0, ge=0, le=100)
    """Seq-RNN: augmented views cached for each photo, on average."""
    transplant: float = Field(default=0.0, ge=0, le=1)
    """Seq-RNN: the chance that a diseased photo keeps only its most attended cells."""
    evidence: float = Field(default=0.0, ge=0)
    """Seq-RNN: the weight of the loss that asks for a high ζ only on diseased photos."""

    check_backbone: str = DINOV2_SMALL
    check_size: int = Field(default=336, ge=32, le=1024)
    precision: float = Field(default=0.93, gt=0, le=1)
    """The share of `ok` answers that must be right on `val`, in every domain."""
    int8: bool = False
    """Store the weights in a quarter of the space. Calibration sees the rounded weights."""


def names() -> list[str]:
    """The recipes that the package ships."""
    return sorted(file.stem for file in _FOLDER.glob("*.toml"))


def load(source: str | Path) -> Recipe:
    """A shipped recipe by name, or a TOML file."""
    file = _FOLDER / f"{source}.toml" if source in names() else Path(source)
    try:
        return Recipe.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except OSError as error:
        raise DataError(
            f"There is no recipe {source}. Give a TOML file, or one of: {', '.join(names())}."
        ) from error
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise DataError(f"The recipe {source} has wrong settings. {faults}.") from error
    except ValueError as error:
        raise DataError(f"The recipe {source} is not TOML in UTF-8: {error}.") from error
