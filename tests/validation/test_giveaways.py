import numpy as np
import pytest

from automl_ts import read
from automl_ts.data import as_dataset
from automl_ts.run.concerns import concerns
from automl_ts.validation.giveaways import COPY, COUNTER, TRIGGER, find_giveaways
from automl_ts.validation.screening import screen
from tests.curves import bumps
from tests.streams.logs import gaits

LOG = gaits()
ROWS, NOISE = np.arange(len(LOG)), LOG["temp"].to_numpy()
RUNS, BEGINS = LOG["label"] == "run", LOG["label"] != LOG["label"].shift()
CHANNELS = {
    "a flag": (1 * RUNS, COPY),
    "a late flag": (1 * RUNS.shift(1, fill_value=False), COPY),
    "a counter for each subject": (LOG.groupby("subject").cumcount(), COUNTER),
    "a counter of eight bits": (ROWS % 256, COUNTER),
    "a clock with jitter": (20 * ROWS + np.rint(4 * NOISE), COUNTER),
    "a coarse clock": (ROWS // 25, COUNTER),
    "pulses": (BEGINS * (1 + RUNS), TRIGGER),
    "a good sensor": (RUNS * (400 + NOISE), None),
    "a door": (1 * (ROWS % 200 == 0), None),
    "a drift": (NOISE.cumsum(), None),
    "a battery": (np.exp(-ROWS / 1000), None),
}


def log_with(values, **options):
    table = LOG.assign(x=values)
    return read(table, layout="stream", label="label", time="time", **options)


@pytest.mark.parametrize("name", CHANNELS)
def test_a_channel_of_a_log_is_judged_by_its_values(name):
    values, kind = CHANNELS[name]
    assert find_giveaways(log_with(values, channels="acc,temp,x")).get("x") == kind


def test_a_number_in_another_unit_is_a_copy():
    log = read(LOG.assign(label=NOISE * 1.8 + 32), layout="stream", label="label")
    assert find_giveaways(log) == {"temp": COPY}


def test_whole_cases_lose_a_trigger_a_copy_and_a_running_clock_but_not_a_sweep():
    X, y = bumps(channels=5)
    X[:, 1], X[:, 2] = 0, y[:, None]
    X[:, 1, 3], X[:, 3], X[:, 4] = 1 + y, np.arange(30 * 32).reshape(30, 32), np.arange(32)
    data = as_dataset(X, y)
    assert find_giveaways(data) == dict(
        zip(data.channels[1:4], (TRIGGER, COPY, COUNTER), strict=True)
    )


def test_a_channel_that_the_user_names_is_kept_with_a_warning():
    found = screen(log_with(1 * RUNS, channels="acc,x"))
    assert not found.channels_left_out
    assert "'x' (a copy of the label)" in found.sentences()[0]


def test_a_model_of_a_log_needs_no_giveaway_and_ignores_one(fit_recipes):
    result, new = fit_recipes(log_with(1 * RUNS), window=8), gaits(subjects=1, seed=1)
    assert concerns(result)[0].startswith("Left out of the signal")
    assert result.model.schema.channels == ("acc", "temp")
    assert list(result.model.predict(new)) == list(result.model.predict(new.assign(x=1)))


def test_a_model_of_an_array_takes_it_with_or_without_the_giveaway(fit_recipes):
    X, y = bumps(channels=3)
    X[:, 1] = y[:, None]
    model = fit_recipes(as_dataset(X, y)).model
    X[:, 1] = 7
    np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(X[:, ::2]))
