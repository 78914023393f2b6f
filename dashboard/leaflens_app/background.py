"""Slow start-up work, done once for all sessions while the page is already on screen."""

import threading
from contextlib import suppress
from functools import cache

from leaflens.data import examples, reference
from leaflens.data.collection import Item
from leaflens.data.examples import Example
from leaflens.errors import LeafLensError
from leaflens.models import store


class Warming(threading.Thread):
    """Imports torch, downloads the backbone if need be, and loads the shipped models."""

    stage = "Loading the models"
    fraction: float | None = None

    def run(self) -> None:
        from leaflens.models import hub, model

        for name in store.DEFAULTS.values():
            with suppress(LeafLensError):  # The page meets it again, and says what is missing.
                hub.weights_file(store.read_card(store.find(name)).calibration.backbone, self._at)
            self.stage, self.fraction = Warming.stage, None
            with suppress(LeafLensError):
                model.load_model(name)

    def _at(self, stage: str, done: int, total: int) -> None:
        self.stage, self.fraction = stage, min(1, done / total) if total else None


@cache
def warming() -> Warming:
    """The one loader, started on first call."""
    loader = Warming(daemon=True)
    loader.start()
    return loader


def example_leaves() -> list[Example]:
    """Real photos once they are here, and drawn leaves until then."""
    items, download = _example_download()
    return (not download.is_alive() and _real(items)) or _drawings()


@cache
def _example_download() -> tuple[tuple[Item, ...], threading.Thread]:
    items = examples.real_items()

    def fetch() -> None:
        with suppress(LeafLensError, OSError):  # Drawn leaves stand in, and the page says why.
            reference.fetch(items)

    download = threading.Thread(target=fetch, daemon=True)
    download.start()
    download.join(1.5)
    return tuple(items), download


_real = cache(examples.real)
_drawings = cache(examples.drawings)
