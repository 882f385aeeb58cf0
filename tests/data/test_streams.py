import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl_ts.data import Schema, Stream, as_dataset, describe, read
from automl_ts.errors import UserError
from tests.data.tables import csv, log, motion

BOUTS = np.repeat(["walk", "run", "", "walk", "run", "walk"], 40)
CODES = np.repeat([1, 0, -1, 1, 0, 1], 40)


def labelled(**columns):
    return motion(240).assign(**columns, label=BOUTS)


FORMS = {
    "no time": (labelled(), "row", 1),
    "numbers": (labelled(ms=np.arange(240) * 20), "number", 20),
    "dates": (labelled(when=pd.date_range("2024-01-01", periods=240, freq="500ms")), "date", 0.5),
    "whole seconds": (labelled(time=np.arange(240) // 10), "number", 0.1),
    "an unknown name": (labelled().rename(columns={"label": "Zustand"}), "row", 1),
}


@pytest.mark.parametrize(("frame", "form", "step"), FORMS.values(), ids=FORMS)
def test_a_label_in_each_row_makes_a_stream(write, frame, form, step):
    stream = read(write(csv(frame)))
    assert isinstance(stream, Stream)
    assert_array_equal(stream.values, motion(240))
    assert_array_equal(stream.targets, CODES)
    assert (stream.classes.tolist(), stream.starts.tolist()) == (["run", "walk"], [0, 240])
    assert (stream.time_form, stream.roles.step) == (form, step)
    assert read(write(csv(frame)), **stream.roles.as_options()).roles == stream.roles
    facts = describe(stream).to_json()
    assert (facts["layout"], facts["class_sizes"], facts["unlabelled_rows"]) == (
        "stream",
        [80, 120],
        40,
    )


def test_times_are_kept_exactly_as_they_were_written(write):
    moments = pd.date_range("2024-04-03 12:00", periods=240, freq="500ms", tz="Europe/Berlin")
    written = moments.strftime("%d/%m/%Y %H:%M:%S.%f").tolist()
    ticks = (1_700_000_000_123_456_789 + 20_000_000 * np.arange(240)).tolist()
    assert list(read(labelled(time=moments)).time_values) == list(moments)
    for times in (written, ticks):
        assert list(read(write(csv(labelled(time=times)))).time_values) == times


def test_late_rows_are_sorted_but_a_clock_that_restarts_is_not():
    frame, order = labelled(time=np.arange(240)), np.r_[0:50, 51:54, 50, 54:240]
    stream = read(frame.iloc[order])
    assert_array_equal(stream.values, motion(240))
    assert list(stream.time_values[stream.source_order()]) == order.tolist()
    twice = read(pd.concat([frame, frame]), layout="stream")
    assert_array_equal(twice.values[240:], motion(240))


def test_devices_on_their_own_clocks_are_separate_recordings():
    logs = [labelled(time=np.arange(240) + n / 7, node=f"N{n}") for n in range(3)]
    stream = read(pd.concat(logs).sort_values("time"))
    assert (stream.ids.tolist(), stream.channels) == (["N0", "N1", "N2"], ("ax", "ay", "az"))


def test_a_code_in_the_target_leaves_its_rows_unlabelled():
    pulse = np.where(BOUTS == "", -999, 80 + np.cos(np.arange(240) / 9))
    stream = read(motion(240).assign(time=np.arange(240), pulse=pulse), label="pulse")
    assert_array_equal(np.isnan(stream.targets), BOUTS == "")


def test_two_flags_at_the_end_of_a_log_are_rival_targets_and_no_channels():
    frame = motion(240).assign(time=np.arange(240), anomaly=CODES % 2, change=1 * (CODES < 0))
    stream = read(frame)
    assert {answer.options["label"] for answer in stream.question.answers} == {"anomaly", "change"}
    assert read(frame, label="anomaly").channels == ("ax", "ay", "az")


def test_interleaved_devices_are_separate_recordings():
    frame = pd.concat([labelled(time=np.arange(240), subject=name) for name in ("ann", "bob")])
    stream = read(frame.sort_values("time", kind="stable"))
    assert (stream.ids.tolist(), stream.groups.tolist()) == (["ann", "bob"], ["ann", "bob"])
    assert_array_equal(stream.values[240:], motion(240))


def test_a_folder_of_logs_without_headers(write):
    for name in ("S01R01", "S01R02", "S02R01"):
        path = write(csv(motion(240).assign(y=CODES + 1), header=False, sep=" "), f"all/{name}.txt")
    stream = read(path.parent)
    assert (stream.values.shape, stream.classes.tolist()) == ((720, 3), ["0", "1", "2"])


def test_a_headerless_log_with_a_subject_and_a_loggers_ticks(write):
    columns = {"who": np.repeat([33, 17], 120), "label": np.where(BOUTS == "", "sit", BOUTS)}
    frame = pd.DataFrame({**columns, "ns": 10**12 + np.arange(240) * 50_000_000}).join(motion(240))
    stream = read(write(csv(frame, header=False, lineterminator=";\n")))
    assert (stream.ids.tolist(), stream.roles.step) == (["33", "17"], 50_000_000)
    assert_array_equal(stream.values, motion(240))


def test_one_long_recording_for_each_class(write):
    for seed, name in enumerate(["run", "walk"]):
        path = write(csv(motion(200, seed=seed)), f"all/{name}.csv").parent
    assert_array_equal(read(path).targets, np.repeat([0, 1], 200))
    assert read(path, layout="long").values.shape == (2, 3, 200)
    assert read(log(rows=20), layout="stream").starts.tolist() == [0, 20, 40, 60, 80]


def test_a_quantity_in_each_row():
    load = np.where(BOUTS == "", np.nan, np.cos(np.arange(240) / 9))
    stream = read(motion(240).assign(time=np.arange(240), load=load), label="load")
    assert (stream.task, stream.channels) == ("regression", ("ax", "ay", "az"))
    assert_array_equal(stream.targets, load)


def test_one_slip_in_a_label_is_an_error_and_no_stream():
    frame = log(cases=8, rows=50)
    frame.loc[7, "activity"] = "run"
    with pytest.raises(UserError, match=r"case 'R0' has 'run'.*\s+--layout stream"):
        read(frame)
    assert isinstance(read(frame, layout="stream"), Stream)


def test_a_model_reads_a_new_log_by_its_roles(write):
    stream = read(labelled(time=np.arange(240) / 50, subject="ann"))
    windows = as_dataset(stream.values.reshape(6, 40, 3).transpose(0, 2, 1), ["run", "walk"] * 3)
    schema = Schema.of(windows).model_copy(
        update={"roles": stream.roles, "channels": stream.channels}
    )
    new = motion(240)[["az", "ax", "ay"]].assign(time=np.arange(240) / 50)
    for source in (new, write(csv(new)), motion(240).to_numpy()):
        log = schema.read_stream(source)
        assert_array_equal(log.values, motion(240))
        assert log.targets is None
    assert schema.read_stream(new[5:6]).times.tolist() == [0.1]
    assert_array_equal(schema.read_stream(new.assign(label=np.char.upper(BOUTS))).targets, CODES)
    assert schema.read_stream(new.assign(label="walk")).classes.tolist() == ["walk"]
    with pytest.raises(UserError, match="needs the channels 'az'"):
        schema.read_stream(new.drop(columns="az"))
    with pytest.raises(UserError, match=r"must be \(rows, channels\)"):
        schema.read_stream(np.zeros((3, 240)))
