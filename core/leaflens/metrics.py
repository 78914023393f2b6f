"""Plain statistics."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964


@dataclass(frozen=True)
class Share:
    """`count` of `n`."""

    count: int
    n: int

    @classmethod
    def of(cls, outcomes: ArrayLike) -> "Share":
        """The share of these that are true."""
        flags = np.asarray(outcomes, dtype=bool)
        return cls(int(flags.sum()), flags.size)

    @property
    def value(self) -> float:
        """The fraction; NaN of nothing."""
        return self.count / self.n if self.n else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which treats the outcomes as independent."""
        middle = self.count + _Z**2 / 2
        spread = _Z * math.sqrt(self.count * (self.n - self.count) / max(self.n, 1) + _Z**2 / 4)
        return max(0, middle - spread) / (self.n + _Z**2), min(
            1, (middle + spread) / (self.n + _Z**2)
        )

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.1%} ({self.count}/{self.n}; {100 * low:.0f}-{100 * high:.0f})"


def calibration_error(confidence: ArrayLike, right: ArrayLike, bins: int = 10) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence."""
    levels = np.asarray(confidence, dtype=float)
    gaps = levels - np.asarray(right, dtype=float)
    which = np.minimum((levels * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, gaps)).sum() / len(levels))
