"""Pretrained weights from Hugging Face: downloaded once, and never asked about again."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
from tqdm import tqdm

from leaflens.errors import DownloadError, ModelError
from leaflens.progress import Progress

_FILE = "model.safetensors"


def weights_file(name: str, progress: Progress | None = None) -> Path:
    """The local file of a timm model's weights. The network is used only when there is none.

    With no `progress`, a download draws its own bar on stderr.
    """
    repository = None
    with suppress(RuntimeError):  # An unknown tag.
        repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        raise ModelError(f"{name} has no pretrained weights. Choose a timm model that has them.")
    cached = huggingface_hub.try_to_load_from_cache(repository, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # The download retries for half a minute when there is no network. This asks only once.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(repository, _FILE))
        bar = _bar(progress) if progress else None
        return Path(huggingface_hub.hf_hub_download(repository, _FILE, tqdm_class=bar))
    except Exception as error:  # Its HTTP client's errors share no base class with its own.
        raise DownloadError(
            f"The backbone {name} is not on this computer and could not be downloaded from "
            "huggingface.co. Connect to the internet and try again; it is needed only once."
        ) from error


def _bar(progress: Progress) -> type[Any]:
    class Forwarding(tqdm):  # type: ignore[misc]
        def display(self, *args: object, **options: object) -> None:
            progress("Downloading the backbone (needed only once)", self.n, self.total or 0)

    return Forwarding
