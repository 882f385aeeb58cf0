from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts import AutoClassifier, read
from automl_ts.data.dataset import from_cases
from automl_ts.model.lengths import Lengths
from tests.streams.logs import recordings


def windows_of(trained, *lengths):
    """What the model is shown of ramps with these lengths, and their pooled first values."""
    shown = []

    def predict(data):
        shown.extend(case[0, :n] for case, n in zip(data.values, data.lengths, strict=True))
        return data.values[:, :, 0]

    data = from_cases([[np.arange(n, dtype=float)] for n in lengths])
    return shown, trained.pooled(data, predict)[:, 0]


def test_a_long_recording_is_covered_by_windows_whose_answers_are_averaged():
    shown, pooled = windows_of(Lengths(10, 10), 25, 10)
    assert_array_equal(shown, [np.arange(start, start + 10) for start in (0, 5, 10, 15, 0)])
    assert_allclose(pooled, [7.5, 0])


@pytest.mark.parametrize(("period", "points"), [(7, 30), (13, 24), (1, 1)])
def test_a_short_recording_is_continued_in_phase(period, points):
    saw = np.arange(100.0) % period
    shown = Lengths(100, 100).pooled(from_cases([[saw[:points]]]), lambda data: data.values[:, 0])
    assert_array_equal(shown, [saw])


def test_gestures_near_the_training_range_are_left_whole():
    shown, _ = windows_of(Lengths(20, 40), 16, 20, 40, 50)
    assert [len(window) for window in shown] == [16, 20, 40, 50]


@pytest.fixture(scope="module")
def model(fit_recipes):
    return fit_recipes(read(recordings(100, count=18)), "quantiles(depth=1) → ridge").model


@pytest.mark.parametrize("points", [50, 200, 730])
def test_a_recording_of_another_length_keeps_its_frequencies(model, points, notices):
    assert model.evaluate(recordings(points, seed=1)).accuracy == 1
    assert ("far fewer points" in " ".join(notices())) == (points == 50)


def test_a_model_that_lacks_its_shortest_length_pools_and_warns(model, notices):
    earlier = replace(model, schema=model.schema.model_copy(update={"shortest": None}))
    assert earlier.evaluate(recordings(200, seed=1)).accuracy == 1
    earlier.predict(recordings(50, seed=1))
    assert "12 cases have far fewer points" in " ".join(notices())


def test_a_model_of_whole_recordings_finds_the_segments_of_a_log(model):
    log = recordings(300, count=3, seed=1).assign(recording="day", time=np.arange(900) / 50)
    segments = pd.DataFrame(model.predict_table(log.drop(columns="label"), by="segment"))
    segments = segments[segments.end - segments.start > 2]
    assert segments.prediction.tolist() == ["stroll", "walk", "run"]
    assert segments.start.tolist() == pytest.approx([0, 6, 12], abs=1)


def test_every_window_has_the_covariates_of_its_recording():
    data = replace(from_cases([[np.ones(25)], [np.ones(10)]]), covariates={"age": np.r_[30.0, 70]})
    pooled = Lengths(10, 10).pooled(data, lambda windows: windows.covariates["age"][:, None])
    assert pooled.tolist() == [[30], [70]]


def test_an_update_with_longer_recordings_keeps_their_frequencies():
    auto = AutoClassifier(recipe="quantiles(depth=1) → ridge", in_process=True)
    auto.fit(read(recordings(100, count=18))).update(recordings(400, count=6, seed=1))
    assert auto.update_.new == (1, 1)
    assert auto.score(recordings(400, seed=2)) == 1
