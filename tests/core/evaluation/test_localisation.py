import numpy as np
from PIL import Image

from leaflens.evaluation.localisation import baselines, points_at_lesion

MASK = np.zeros((40, 80), bool)
MASK[:10, 60:] = True


def test_a_peak_is_placed_by_the_middle_of_its_cell():
    hits = [points_at_lesion(np.eye(16)[cell].reshape(4, 4), MASK) for cell in range(16)]
    assert np.flatnonzero(hits).tolist() == [3]


def test_baselines():
    photo = Image.fromarray(np.where(MASK[..., None], (150, 60, 20), (40, 120, 40)).astype("u1"))
    assert baselines(photo, MASK) == {"random point": 1 / 16, "centre": 0, "reddest spot": 1}
