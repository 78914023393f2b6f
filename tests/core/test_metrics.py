import pytest

from leaflens.metrics import Share, calibration_error


def test_wilson_interval():
    assert Share.of([1] * 8 + [0] * 2).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert Share(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)


def test_calibration_error_weighs_each_bin_by_its_size():
    assert calibration_error([0.95, 0.95, 1.0, 0.5], [1, 0, 1, 1]) == pytest.approx((0.9 + 0.5) / 4)
