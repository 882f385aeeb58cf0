import numpy as np
import pytest

from automl_ts import read
from automl_ts.run.concerns import concerns
from tests.streams.logs import gaits


def told(notes):
    return [note for note in notes if "copy of the label" in note]


@pytest.mark.parametrize("lag", [0, 1])
def test_a_copy_of_the_label_is_named_and_the_advice_works(lag):
    log = gaits()
    log["flag"] = (log["label"] == "run").shift(lag, fill_value=False).astype(int)
    (note,) = told(read(log, layout="stream").notes)
    assert note.endswith("--ignore flag.")
    assert read(log, layout="stream", ignore="flag").channels == ("acc", "temp")


def test_it_is_the_first_concern_of_a_fit(fit_recipes):
    log = gaits().assign(flag=lambda log: 1 * (log["label"] == "run"))
    assert told(concerns(fit_recipes(read(log, layout="stream"), window=8))[:1])


def test_a_good_sensor_is_no_copy_nor_one_that_seldom_fires():
    log = gaits()
    log["light"] = (log["label"] == "run") * (400 + log["temp"])
    log["door"] = 1 * (np.arange(len(log)) % 200 == 0)
    assert not told(read(log, layout="stream").notes)


def test_a_number_in_another_unit_is_a_copy():
    log = gaits().assign(label=lambda log: log["temp"] * 1.8 + 32)
    (note,) = told(read(log, layout="stream", label="label").notes)
    assert "'temp'" in note
