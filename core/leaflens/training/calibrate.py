"""After training: the gallery from `train`, and the temperature and thresholds from `val`."""

from collections.abc import Sequence
from dataclasses import astuple

import torch
from torch import Tensor

from leaflens.data.collection import Item
from leaflens.models import backbones, calibration
from leaflens.models.card import Calibration, is_healthy
from leaflens.models.gallery import Gallery
from leaflens.progress import Progress
from leaflens.training.cache import FeatureCache
from leaflens.training.learners import Learner
from leaflens.training.views import Viewer, plain

_GALLERY_SIZE = 224
_GALLERY_PER_KIND = 60  # Photos of one label, crop and domain.
# The share of `val` photos, in the hardest domain, that each check lets through.
_FAMILIAR, _NOT_STRANGE, _UNMARKED = 0.98, 0.95, 0.9


def make_gallery(learner: Learner, progress: Progress) -> Gallery:
    """A sample of the training photos that covers every label, crop and domain."""
    kinds: dict[tuple[str, str, str], list[Item]] = {}
    for item in sorted(learner.train, key=lambda item: item.sha256):
        kinds.setdefault((item.label, item.crop, item.domain), []).append(item)
    items = [item for kind in kinds.values() for item in kind[:_GALLERY_PER_KIND]]
    size = min(_GALLERY_SIZE, learner.recipe.check_size)
    summaries = _summaries(items, learner.recipe.check_backbone, size, progress)
    groups = [item.group or item.sha256 for item in items]
    return Gallery.of(summaries, learner.label_indices(items), groups)


def calibrate(
    learner: Learner,
    logits: Tensor,
    evidence: Tensor,
    gallery: Gallery,
    non_leaves: Sequence[Item],
    progress: Progress,
) -> Calibration:
    """Fit to what the model made of `val`, and to `val` photos without a leaf if there are any."""
    recipe, val = learner.recipe, learner.val
    summaries = _summaries([*val, *non_leaves], recipe.check_backbone, recipe.check_size, progress)
    truth, guesses = learner.label_indices(val), logits.argmax(1)
    domains = [item.domain for item in val]
    likenesses = list(map(gallery.likeness, summaries, guesses.tolist()))
    familiarity, strangeness = torch.tensor([astuple(each) for each in likenesses]).T
    leafness = torch.tensor([gallery.likeness(summary).cosine for summary in summaries])
    leaves, others = leafness.tensor_split([len(val)])
    log_temperature, slope = calibration.fit_temperature(logits, truth, familiarity, domains)
    fitted = Calibration(
        backbone=recipe.check_backbone,
        size=recipe.check_size,
        log_temperature=log_temperature,
        slope=slope,
        min_confidence=1,
        min_familiarity=-calibration.ceiling(-familiarity, domains, _FAMILIAR),
        max_strangeness=calibration.ceiling(strangeness, domains, _NOT_STRANGE),
        max_healthy_evidence=_healthy_ceiling(learner, evidence),
        min_leafness=calibration.leafness_threshold(leaves, others) if non_leaves else None,
    )
    confidence = calibration.probabilities(logits, familiarity[:, None], fitted).amax(1)
    for row, guess in enumerate(guesses.tolist()):
        if calibration.doubt(learner.labels[guess], likenesses[row], float(evidence[row]), fitted):
            confidence[row] = 0
    level = calibration.confidence_threshold(
        confidence, guesses == truth, domains, recipe.precision
    )
    return fitted.model_copy(update={"min_confidence": level})


def _healthy_ceiling(learner: Learner, evidence: Tensor) -> float | None:
    rows = [row for row, item in enumerate(learner.val) if is_healthy(item.label)]
    if not (rows and learner.recipe.architecture == "seq_rnn" and learner.recipe.evidence):
        return None
    return calibration.ceiling(evidence[rows], [learner.val[row].domain for row in rows], _UNMARKED)


def _summaries(items: Sequence[Item], backbone: str, size: int, progress: Progress) -> Tensor:
    cache = FeatureCache(backbones.frozen(backbone), Viewer(size))
    cache.fill(plain(items), f"Summarising photos at {size} px", progress)
    return cache.summaries(plain(items)).cpu()
