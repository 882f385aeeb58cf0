import numpy as np
import pytest

from automl_ts.nn import Schedule


def test_one_cycle_rises_to_its_peak_and_ends_near_zero():
    schedule = Schedule("one_cycle", 50, learning_rate=0.01)
    rates = np.concatenate([schedule.rates([1.0] * epoch, 4) for epoch in range(50)])
    assert rates.argmax() == 40
    assert rates.max() == pytest.approx(0.01, rel=1e-3)
    assert 0 < rates[-1] < rates[0] < 2e-4


@pytest.mark.parametrize(
    ("losses", "rate"),
    [
        ([1.0] * 50, 1e-3),
        ([1.0] * 51, 5e-4),
        ([1.0] * 101, 2.5e-4),
        ([1.0] * 50 + [0.5] * 50, 1e-3),
        ([1.0] * 999, 1e-4),
    ],
)
def test_the_paper_schedule_halves_the_rate_after_fifty_flat_epochs(losses, rate):
    assert Schedule("paper", 2000).rates(losses, 2) == [rate, rate]
