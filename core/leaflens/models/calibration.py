"""How far to believe an answer: likeness to the training photos, temperature and thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from leaflens.models.card import Calibration

_NEIGHBOURS = 5
_UNFAMILIAR_SHARE = 0.05
_LEAST_CONFIDENCE = 0.5  # Under this, the answer is more likely wrong than right.
_PRIOR = 1e-3  # Keeps the temperature finite when `val` has no mistakes.


@dataclass(frozen=True)
class Gallery:
    """Training photos as a general-purpose backbone summarises them."""

    embeddings: Tensor
    """(N, D), of unit length."""
    labels: Tensor
    """(N,) indices into the model's labels."""

    def likeness(self, summary: Tensor, label: int | None = None) -> float:
        """The mean cosine from (D,) to its five nearest photos, of one label or of any."""
        cosines = self.embeddings @ functional.normalize(summary.float().cpu(), dim=0)
        if label is not None:
            cosines = cosines[self.labels == label]
        return float(cosines.topk(min(_NEIGHBOURS, len(cosines))).values.mean())


def probabilities(logits: Tensor, familiarity: Tensor | float, calibration: Calibration) -> Tensor:
    """Softmax at a temperature that rises as the photo gets less like the training photos."""
    a, b = calibration.log_temperature, calibration.slope
    return _tempered(logits.double(), torch.as_tensor(familiarity), a, b).softmax(-1)


def fit_temperature(
    logits: Tensor, truth: Tensor, familiarity: Tensor, domains: Sequence[str]
) -> tuple[float, float]:
    """(a, b) of T = exp(a + b (1 - familiarity)), b ≥ 0, by likelihood with domains alike."""
    weights = sum(mask / mask.sum() for mask in _masks(domains)) / len(set(domains))
    free = torch.tensor([0.0, 0.5], dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([free], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        tempered = _tempered(logits.double(), familiarity[:, None], free[0], free[1] ** 2)
        surprise = functional.cross_entropy(tempered, truth, reduction="none")
        total = (surprise * weights).sum() + _PRIOR * free.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    log_temperature, root = free.tolist()
    return log_temperature, root**2


def familiarity_threshold(familiarity: Tensor, domains: Sequence[str]) -> float:
    """The level that 95% of `val` photos reach in every domain."""
    return min(float(familiarity[mask].quantile(_UNFAMILIAR_SHARE)) for mask in _masks(domains))


def confidence_threshold(
    confidence: Tensor, right: Tensor, domains: Sequence[str], precision: float
) -> float:
    """The least confidence at which `precision` of the answers are right in every domain.

    It is 1 when there is no such level, and then no answer passes.
    """
    masks = _masks(domains)
    for level in np.arange(_LEAST_CONFIDENCE, 1, 0.01).round(2):
        passed = [right[mask & (confidence > level)].double() for mask in masks]
        if any(map(len, passed)) and all(p.mean() >= precision for p in passed if len(p)):
            return float(level)
    return 1.0


def leafness_threshold(leaves: Tensor, others: Tensor) -> float:
    """Midway between the least leaf-like 1% of leaves and the most leaf-like 1% of the rest."""
    return float(leaves.quantile(0.01) + others.quantile(0.99)) / 2


def _tempered(logits: Tensor, familiarity: Tensor, a: Tensor | float, b: Tensor | float) -> Tensor:
    return logits / torch.exp(a + b * (1 - familiarity))


def _masks(domains: Sequence[str]) -> list[Tensor]:
    return [torch.tensor([d == domain for d in domains]) for domain in sorted(set(domains))]
