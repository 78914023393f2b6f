"""Whether a map points at a lesion, and the baselines that it has to beat."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from leaflens.explain.overlay import Map

Mask = NDArray[np.bool_]

MAX_LESION_FRACTION = 0.5
"""Above this, masks outline regions more than lesions, and any point would do."""
_REDNESS_SIDE = 32


def points_at_lesion(values: Map, mask: Mask) -> bool:
    """Whether the middle of the map's highest cell is in the mask. Both span the whole photo."""
    peak = np.array(np.unravel_index(values.argmax(), values.shape))
    row, column = ((peak + 0.5) / values.shape * mask.shape).astype(int)
    return bool(mask[row, column])


def baselines(picture: Image.Image, mask: Mask) -> dict[str, float]:
    """The chance of landing in a lesion with no model."""
    small = picture.resize((_REDNESS_SIDE, _REDNESS_SIDE), Image.Resampling.BILINEAR)
    redness = np.asarray(small, np.float32) @ np.array([1, -0.5, -0.5], np.float32)
    return {
        "random point": float(mask.mean()),
        "centre": float(mask[mask.shape[0] // 2, mask.shape[1] // 2]),
        "reddest spot": float(points_at_lesion(redness, mask)),
    }
