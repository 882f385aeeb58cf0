import numpy as np
import pytest
from numpy.testing import assert_allclose

from automl_ts.data.rates import change_rate, rate_note


def tone(hertz, rate, seconds=0.05):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize("rate", [48_000, 44_100, 8_000])
def test_a_tone_that_both_rates_hold_keeps_its_size_and_phase(rate):
    found = change_rate(1000 + tone(1500, rate), 1 / rate, 1 / 16_000)
    assert_allclose(found[40:750], 1000 + tone(1500, 16_000)[40:750], atol=0.01)


def test_a_whine_above_the_new_rate_does_not_come_back_as_a_low_tone():
    whine = tone(19_000, 48_000)
    assert whine[::3].std() > 0.7
    assert change_rate(whine, 1 / 48_000, 1 / 16_000)[20:-20].std() < 0.01


def test_a_gap_stays_where_it_was_and_does_not_spread():
    values = np.ones((2, 40))
    values[0, 10:14], values[1] = np.nan, np.nan
    found = change_rate(values.T, 1, 2, axis=0).T
    assert np.flatnonzero(np.isnan(found[0])).tolist() == [5, 6]
    assert np.isnan(found[1]).all()


def test_the_note_names_both_rates():
    assert "48000 Hz, and is resampled to 16000 Hz" in rate_note(1 / 48_000, 1 / 16_000)
    assert "steps of 300, and is resampled to steps of 60" in rate_note(300, 60)
