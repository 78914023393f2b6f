"""After training: the gallery from `train`, and the temperature and thresholds from `val`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from leaflens.data.collection import Item
from leaflens.models import backbones, calibration
from leaflens.models.calibration import Gallery
from leaflens.models.card import Calibration
from leaflens.progress import Progress
from leaflens.training.cache import FeatureCache
from leaflens.training.learners import Learner
from leaflens.training.views import Viewer, plain

_GALLERY_SIZE = 224
_GALLERY_PER_KIND = 60  # Photos of one label, crop and domain.


def make_gallery(learner: Learner, progress: Progress) -> Gallery:
    """A sample of the training photos that covers every label, crop and domain."""
    kinds: dict[tuple[str, str, str], list[Item]] = {}
    for item in sorted(learner.train, key=lambda item: item.sha256):
        kinds.setdefault((item.label, item.crop, item.domain), []).append(item)
    items = [item for kind in kinds.values() for item in kind[:_GALLERY_PER_KIND]]
    size = min(_GALLERY_SIZE, learner.recipe.check_size)
    summaries = _summaries(items, learner.recipe.check_backbone, size, progress)
    return Gallery(functional.normalize(summaries), learner.label_indices(items))


def calibrate(
    learner: Learner,
    logits: Tensor,
    gallery: Gallery,
    non_leaves: Sequence[Item],
    progress: Progress,
) -> Calibration:
    """Fit to the `val` photos' logits, and to `val` photos without a leaf if there are any."""
    recipe, val = learner.recipe, learner.val
    summaries = _summaries([*val, *non_leaves], recipe.check_backbone, recipe.check_size, progress)
    truth, guesses = learner.label_indices(val), logits.argmax(1)
    domains = [item.domain for item in val]
    familiarity = torch.tensor(list(map(gallery.likeness, summaries, guesses.tolist())))
    leafness = torch.tensor(list(map(gallery.likeness, summaries)))
    log_temperature, slope = calibration.fit_temperature(logits, truth, familiarity, domains)
    fitted = Calibration(
        backbone=recipe.check_backbone,
        size=recipe.check_size,
        log_temperature=log_temperature,
        slope=slope,
        min_confidence=1,
        min_familiarity=calibration.familiarity_threshold(familiarity, domains),
        min_leafness=calibration.leafness_threshold(*leafness.tensor_split([len(val)]))
        if non_leaves
        else None,
    )
    confidence = calibration.probabilities(logits, familiarity[:, None], fitted).amax(1)
    confidence[familiarity < fitted.min_familiarity] = 0
    level = calibration.confidence_threshold(
        confidence, guesses == truth, domains, recipe.precision
    )
    return fitted.model_copy(update={"min_confidence": level})


def _summaries(items: Sequence[Item], backbone: str, size: int, progress: Progress) -> Tensor:
    cache = FeatureCache(backbones.frozen(backbone), Viewer(size))
    cache.fill(plain(items), f"Summarising photos at {size} px", progress)
    return cache.summaries(plain(items)).cpu()
