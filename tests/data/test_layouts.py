"""Each way of laying out the same cases gives those cases, or a question whose answers work."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.data import Schema, Stream, as_dataset, describe, read, require_labels
from automl_ts.errors import UserError
from tests.data.tables import AXIS, advice, as_cases, choices, csv, log, motion, sheet, spectra

WOODS = ["oak"] * 6 + ["elm"] * 6


def lines(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def columns(*header, footer=()):
    return lines(*header, *zip(AXIS, *spectra(), strict=True), *footer)


def test_spectra_in_columns_under_several_header_rows(write):
    data = read(
        write(
            columns(
                ["Specimen no:", *np.repeat(range(1, 7), 2)],
                ["Group no:", *np.repeat([1, 2], 6)],
                ["Wavenumber (cm-1)", *WOODS],
            )
        )
    )
    assert_array_equal(data.values[:, 0], spectra())
    assert (data.labels.tolist(), len(set(data.groups))) == (WOODS, 6)
    assert (data.axis_name, data.axis_unit) == ("wavenumber", "cm-1")


NAMES = [f"S{number}" for number in range(12)]
COLUMNS = {
    "labels below": columns(["nm", *NAMES], footer=[["class", *WOODS]]),
    "labels above the names": columns(["class", *WOODS], ["nm", *NAMES]),
    "labels as the names": columns(["nm", *WOODS]),
    "labels within the names": columns(["nm", *(f"{w}_{n}" for n, w in enumerate(WOODS))]),
    "large sample numbers": columns(["sample", *range(501, 525, 2)], ["variety", *WOODS]),
    "settings above": "Instrument,X1\nScans,32\n\n" + columns(["nm", *NAMES], ["class", *WOODS]),
}


@pytest.mark.parametrize("text", COLUMNS.values(), ids=COLUMNS)
def test_other_headers_over_columns(write, text):
    data = read(path := write(text))
    assert_array_equal(data.values[:, 0], spectra())
    assert (data.labels.tolist(), data.groups) == (WOODS, None)
    assert Schema.of(data).read(path).labels.tolist() == WOODS


def test_the_axis_need_not_come_first_and_remarks_may_stand_beside_it(write):
    frame = pd.DataFrame(spectra().T, columns=NAMES).assign(wavelength=AXIS, remark="fine")
    data = read(write(csv(frame)))
    assert_array_equal(data.values[:, 0], spectra())
    assert data.roles.ignored == ("remark",)


@pytest.mark.parametrize("names_over_axes", [False, True])
def test_axis_and_value_columns_in_pairs(write, names_over_axes):
    header = [[cell for name in NAMES for cell in ("Wavelength", name)]]
    if names_over_axes:
        header = [[cell for name in NAMES for cell in (name, "")], ["Wavelength (nm)", "Abs"] * 12]
    pairs = [column for spectrum in spectra() for column in (AXIS, spectrum)]
    data = read(write(lines(*header, *zip(*pairs, strict=True))))
    assert_array_equal(data.values[:, 0], spectra())
    assert (data.ids.tolist(), data.axis_name) == (NAMES, "wavelength")


def test_rising_curves_in_columns_are_no_pairs(write):
    curves = np.arange(20)[:, None] * np.array([1.1, 0.9, 1.2])
    path = write(lines(["time", *"abc"], *np.c_[np.arange(20), curves]))
    assert len(read(path, layout="transposed")) == 3


def test_a_number_beside_a_block_is_not_signal(write):
    frame = pd.DataFrame(spectra()[:, :6], columns=[f"LED{n}_avg" for n in range(1, 7)])
    frame = frame.assign(TrialId=np.repeat(range(4), 3), Conc=np.arange(12) / 7, Stage=WOODS)
    data = read(write(csv(frame)))
    assert_array_equal(data.values[:, 0], spectra()[:, :6])
    assert (data.roles.label, data.roles.group, data.roles.ignored) == (
        "Stage",
        "TrialId",
        ("Conc",),
    )


def test_two_blocks_both_count(write):
    names = [f"acc_{n}" for n in range(12)] + [f"gyro_{n}" for n in range(8)]
    frame = pd.DataFrame(spectra(), columns=names)
    for data in (read(write(csv(frame.assign(label=WOODS)))), as_dataset(frame, WOODS)):
        assert_array_equal(data.values[:, 0], spectra())


def test_with_y_every_column_counts_or_it_is_an_error():
    frame = sheet(moisture=np.arange(12) / 7)
    with pytest.raises(UserError, match="'moisture' would be left out"):
        as_dataset(frame, WOODS)
    assert as_dataset(frame.to_numpy(), WOODS).length == 21
    with pytest.raises(UserError, match="'label' would be left out"):
        as_dataset(sheet(label=WOODS), WOODS)


def test_a_row_for_each_sample_and_channel(write):
    frame = sheet(sample=np.repeat(NAMES[:4], 3), axis=AXIS, sensor=list("zxy") * 4, label=WOODS)
    data = read(path := write(csv(frame)))
    assert (data.channels, data.labels.tolist()) == (tuple("xyz"), WOODS[::3])
    assert_array_equal(data.values, spectra().reshape(4, 3, -1)[:, [1, 2, 0]])
    assert_array_equal(Schema.of(data).read(path).values, data.values)
    frame = frame.rename(columns={"sensor": "side"}).assign(side=["top", "left", "end"] * 4)
    assert len(read(frame)) == 12
    assert len(read(frame, channels="side,1000..1038")) == 4


@pytest.mark.parametrize("name", ["T", "position", "step", "frequency"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_channel_that_is_named_like_a_time(name, shuffled):
    frame = log(rows=30).drop(columns="timestamp").rename(columns={"x": name})
    frame["time"] = np.tile(np.arange(30), 4)
    data = read(frame.sample(frac=1, random_state=0) if shuffled else frame)
    assert (data.roles.time, data.channels) == ("time", (name, "y"))
    assert_array_equal(data.values[data.acquisition], as_cases(frame[[name, "y"]], 4))


def test_a_temperature_is_no_time_even_where_there_is_none():
    frame = log(rows=30).drop(columns="timestamp").rename(columns={"x": "T"})
    assert read(frame).channels == ("T", "y")


def test_a_second_clock_and_a_counter_are_no_channels():
    frame = log(rows=30).assign(seconds_elapsed_x=np.tile(np.arange(30) / 4, 4))
    assert read(frame.assign(sample=np.tile(np.arange(30), 4))).channels == ("x", "y")


def stacked(kinds):
    frame = log(rows=20).drop(columns="age")
    parts = [frame.assign(kind=kind, x=frame.x + n) for n, kind in enumerate(kinds)]
    return pd.concat(parts), frame


def test_sensors_stacked_under_a_number():
    frame, one = stacked([1, 2, 3])
    data = read(frame.drop(columns="y"))
    assert data.channels == ("kind 1", "kind 2", "kind 3")
    assert_allclose(data.values, as_cases(one[["x"]], 4) + np.arange(3)[:, None])


def test_a_column_that_may_name_cases_or_channels_is_asked_about():
    frame, _ = stacked(["left", "right"])
    with pytest.raises(UserError, match="differ in 'kind'") as asked:
        read(frame)
    shapes = [read(frame, **choice).values.shape for choice in choices(asked.value)]
    assert shapes == [(8, 2, 20), (4, 4, 20)]


def test_stacked_sensors_keep_their_own_times():
    frame, _ = stacked(["acc", "gyro"])
    frame["timestamp"] += pd.to_timedelta(np.where(frame.kind == "acc", 0, 0.6), "s")
    data = read(frame.rename(columns={"kind": "sensor"}).sort_values("timestamp"))
    assert data.channels == ("acc x", "acc y", "gyro x", "gyro y")
    assert (data.length, data.roles.step) == (20, 2)


@pytest.mark.parametrize("clock", ["restarts", "runs on", None])
def test_trials_numbered_anew_for_each_class(write, clock):
    frame = motion(240).assign(gesture=np.repeat(["tap", "shake"], 120))
    frame["trial_id"] = np.tile(np.repeat(range(6), 20), 2)
    if clock:
        frame["ts"] = np.arange(240) % 20 * 20 + (
            np.arange(240) // 20 * 9000 * (clock == "runs on")
        )
    data = read(write(csv(frame)))
    assert_array_equal(data.values, as_cases(motion(240), 12))
    assert data.groups is None
    unlabelled = Schema.of(data).read(write(csv(frame.drop(columns="gesture"))))
    assert_array_equal(unlabelled.values, data.values)


def test_a_time_that_starts_again_parts_recordings(write):
    frame = motion(240).assign(time=np.arange(240) % 20 / 10, label=np.repeat(WOODS, 20))
    data = read(write(csv(frame)))
    assert_array_equal(data.values, as_cases(motion(240), 12))
    assert data.labels.tolist() == WOODS


@pytest.mark.parametrize("between", ["\n", "ax,ay,az,label\n"])
def test_blank_lines_or_headers_between_recordings(write, between):
    frame = motion(240).assign(label=np.repeat(WOODS, 20))
    blocks = [csv(frame[start : start + 20], header=False) for start in range(0, 240, 20)]
    data = read(write("ax,ay,az,label\n" + between.join(blocks)))
    assert_array_equal(data.values, as_cases(motion(240), 12))


def test_rows_that_may_be_cases_or_a_log_are_asked_about(write):
    frame = motion(120, list("abcdefghijklmnop")).assign(gesture=np.repeat(list("ABC"), 40))
    with pytest.raises(UserError, match="2 ways") as asked:
        read(path := write(csv(frame)))
    stream, cases = (read(path, **choice) for choice in choices(asked.value))
    assert isinstance(stream, Stream)
    assert (stream.values.shape, cases.values.shape) == ((120, 16), (120, 1, 16))


def test_independent_rows_sorted_by_class_stay_cases(write):
    frame = pd.DataFrame(np.random.default_rng(0).random((90, 4)), columns=list("abcd"))
    assert len(read(write(csv(frame.assign(species=np.repeat(list("xyz"), 30))))).ids) == 90


def test_a_class_within_the_ids_is_found_by_following_the_message(write):
    ids = [f"{n % 3}% {wood} {'abc'[n % 2]}{n}" + " x" * (n % 2) for n, wood in enumerate(WOODS)]
    with pytest.raises(UserError, match="What should be predicted") as asked:
        require_labels(read(path := write(csv(sheet(sample=ids)))))
    assert WOODS in [read(path, **choice).labels.tolist() for choice in choices(asked.value)]


def test_each_offered_label_works(write):
    path = write(
        csv(sheet(**{"kind of wood": WOODS, "site": list("ab") * 6, "% water": spectra()[:, 0]}))
    )
    with pytest.raises(UserError, match="What should be predicted") as asked:
        require_labels(read(path))
    tasks = [read(path, **choice).task for choice in choices(asked.value)]
    assert tasks == ["classification", "classification", "regression"]


def test_rows_that_share_most_times_are_not_averaged_away():
    frame = pd.concat([log(rows=20).assign(x=lambda d, n=n: d.x + n) for n in range(3)])
    frame = frame.sample(frac=1, random_state=0)
    with pytest.raises(UserError, match="lose most of the data") as refused:
        read(frame)
    assert read(frame, **advice(refused.value, "ignore")).values.shape == (4, 2, 60)


def test_unnamed_levels_of_an_index_are_the_case_and_the_time():
    frame = pd.concat([motion(40, seed=seed) for seed in range(5)], keys=range(5))
    assert_array_equal(as_dataset(frame, dict(enumerate("ababa"))).values, as_cases(frame, 5))


def test_time_before_channels_is_said_so(tmp_path):
    values = np.stack([motion(64, seed=seed).to_numpy() for seed in range(6)])
    for X in (values, values[:, :, :1]):
        with pytest.raises(UserError, match=r"time comes before channels.*transpose\(0, 2, 1\)"):
            as_dataset(X)
    np.save(path := tmp_path / "a.npy", values)
    with pytest.raises(UserError, match="time comes before channels") as refused:
        read(path)
    assert read(path, **advice(refused.value, "layout")).values.shape == (6, 3, 64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "a"}, "--sheet does not apply"),
        ({"layout": "wide", "time": "1000"}, "--time does not apply"),
        ({"layout": "tall"}, "no layout 'tall'"),
        ({"task": "ranking"}, "no task"),
        ({"header": 0}, "--header takes"),
        ({"header": 99}, "row 99"),
        ({"names": "{label}-*"}, "does not match"),
        ({"names": "{label}{label}"}, "not a pattern"),
        ({"channels": "2000..2100"}, "outside the axis"),
        ({"ignore": "colour"}, "no column 'colour'"),
        ({"group": "farm"}, "no column 'farm'"),
    ],
)
def test_no_option_is_ignored(write, options, message):
    with pytest.raises(UserError, match=message):
        read(write(csv(sheet(sample=NAMES, label=WOODS))), **options)


def test_the_heading_of_the_axis_does_not_name_the_row_of_labels(write):
    rows = [
        "Sample:," + ",".join(str(1 + n // 2) for n in range(16)),
        "Wavenumbers," + ",".join(["Greece"] * 8 + ["Italy"] * 8),
        *(f"{800 + 2 * n}," + ",".join(f"0.{n}{k}7" for k in range(16)) for n in range(20)),
    ]
    data = read(write("\n".join(rows)))
    assert (data.roles.label, data.classes.tolist()) == ("row 2", ["Greece", "Italy"])
    assert "Time" not in describe(data).full()
