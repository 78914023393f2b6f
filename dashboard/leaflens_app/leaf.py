"""The leaf on screen. It lives in one session's memory, and is never written to disk."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from leaflens import images
from leaflens.data.examples import Example
from leaflens.errors import LeafLensError
from leaflens.explain import overlay

if TYPE_CHECKING:
    from leaflens.diagnosis import Diagnosis
    from leaflens.models.model import Passes

_SHOWN_SIDE = 2048


@dataclass
class Leaf:
    """A photo, and what each model has said of it, so that none runs twice."""

    name: str
    picture: Image.Image
    shown: str
    """The photo as an address, in more detail than the models see, for zooming."""
    label: str | None = None
    """An example's label in its data set."""
    drawn: bool = False
    answers: dict[str, "Diagnosis | LeafLensError"] = field(default_factory=dict)

    @classmethod
    def from_upload(cls, data: bytes, name: str) -> "Leaf":
        """Decoded as the command decodes it, so that both give one answer."""
        picture = images.decode(data, name)
        large = images.decode(data, name, _SHOWN_SIDE // 2)
        return cls(name, picture, overlay.data_url(images.fit(large, _SHOWN_SIDE)))

    @classmethod
    def from_example(cls, example: Example) -> "Leaf":
        """An example leaf."""
        shown = overlay.data_url(example.picture)
        return cls(
            f"Example: {example.title}", example.picture, shown, example.label, not example.label
        )

    def answer(self, model: str) -> "Diagnosis | LeafLensError":
        """One model's diagnosis, or why it cannot give one."""
        from leaflens.diagnosis import examine
        from leaflens.models.model import load_model

        if model not in self.answers:
            try:
                loaded = load_model(model)
                self.answers[model] = examine(self._passes, loaded, self.name, drawn=self.drawn)
            except LeafLensError as error:
                self.answers[model] = error
        return self.answers[model]

    def forget_failures(self) -> None:
        """Let the models that could not answer try again."""
        self.answers = {k: v for k, v in self.answers.items() if not isinstance(v, LeafLensError)}

    @cached_property
    def _passes(self) -> "Passes":
        from leaflens.models.model import Passes

        return Passes(self.picture)
