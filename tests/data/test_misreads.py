"""Files that a careless reader would get wrong without a word."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.data import ReadingWarning, Schema, as_dataset, read, require_labels
from automl_ts.data.questions import Question
from automl_ts.errors import UserError
from tests.data.tables import AXIS, as_cases, choices, csv, log, motion, sheet, spectra

BRIX = (np.arange(12) * 1.7 + 5.25)[np.random.default_rng(0).permutation(12)].round(2)
WOODS = ["oak", "elm"] * 6
SPECTRA = pd.DataFrame(spectra())
LETTERS = SPECTRA.set_axis(list("ABCDEFGHIJKLMNOPQRST"), axis=1)

WITH_A_STRAY = {
    "unlike name": csv(LETTERS.assign(Brix=BRIX / 30, Class=WOODS)),
    "unlike values": csv(LETTERS.assign(Class=WOODS, Z=BRIX)),
    "last without a header": csv(sheet(label=WOODS).assign(brix=BRIX), header=False),
    "an id without a header": csv(sheet(id=BRIX.argsort() + 1000, label=WOODS), header=False),
    "far along the axis": csv(sheet(label=WOODS).assign(**{"2023": BRIX})),
}


@pytest.mark.parametrize("content", WITH_A_STRAY.values(), ids=WITH_A_STRAY)
def test_a_column_unlike_the_signal_is_asked_about(write, content):
    path = write(content)
    with pytest.raises(UserError, match="unlike the rest") as refusal:
        read(path)
    without, whole = (read(path, **choice) for choice in choices(refusal.value))
    if without.question:
        options = choices(refusal.value)[0] | choices(without.question)[0]
        without = read(path, **options)
    assert_array_equal(without.values[:, 0], spectra())
    assert whole.length == 21
    for data in (without, whole):
        assert data.labels.tolist() == WOODS
        assert_array_equal(Schema.of(data).read(path).values, data.values)


def test_a_stray_column_is_no_question_once_it_has_a_role(write):
    frame = LETTERS.assign(Brix=BRIX)
    assert read(write(csv(frame)), label="Brix").length == 20
    assert as_dataset(frame, WOODS).length == 21


def test_an_operator_is_never_taken_for_the_target_unasked():
    assert read(sheet(Operator=["Ann", "Bob"] * 6, Brix=BRIX)).roles.label == "Brix"
    with pytest.raises(UserError) as refusal:
        require_labels(read(sheet(Operator=["Ann", "Bob"] * 6)))
    assert choices(refusal.value) == [{"label": "Operator"}]


def test_a_split_is_no_target_whatever_its_name():
    assert read(sheet(Type=["Cal"] * 9 + ["Val"] * 3, Brix=BRIX)).roles.label == "Brix"


def test_a_code_for_no_value_in_the_target():
    with pytest.warns(ReadingWarning) as heard:
        data = read(sheet(brix=[-999, *BRIX[1:]]))
    assert "Read -999 as no value, in 1 cell" in str(heard[0].message)
    assert_array_equal(data.labels, BRIX[1:])


@pytest.mark.parametrize("layout", ["wide", "long", "stream"])
def test_a_code_for_no_value_in_the_signal(layout):
    frame, column = (sheet(label=WOODS), 1010) if layout == "wide" else (log(), "x")
    coded, blank = frame.copy(), frame.copy()
    coded.loc[2, column], blank.loc[2, column] = -9999, np.nan
    data = read(coded, layout=layout)
    assert_array_equal(data.values, read(blank, layout=layout).values)
    assert data.roles.codes == (-9999,)
    if layout != "stream":
        assert_array_equal(Schema.of(data).read(coded).values, data.values)


def test_a_code_among_like_values_is_a_value():
    frame = log().assign(x=np.arange(24) * 3.0 - 999)
    assert read(frame).values.min() == -999


@pytest.mark.parametrize("axis", [AXIS, AXIS / 4 + 500, [f"{n} nm" for n in AXIS]])
@pytest.mark.parametrize("suffix", ["", ".1"])
def test_two_blocks_on_one_axis_are_channels(write, axis, suffix):
    second = pd.DataFrame(2 * spectra(), columns=[f"{name}{suffix}" for name in axis])
    path = write(csv(pd.concat([SPECTRA.set_axis(axis, axis=1), second], axis=1)))
    data = read(path)
    assert data.channels == ("block 1", "block 2")
    assert_array_equal(data.values, np.stack([spectra(), 2 * spectra()], axis=1))
    assert_array_equal(Schema.of(data).read(path).values, data.values)


def test_a_model_that_was_trained_on_joined_blocks_still_gets_them(write):
    path = write(csv(pd.concat([sheet(), sheet().add_suffix(".1")], axis=1)))
    data = read(path)
    values, axis = data.values.reshape(12, 1, 40), np.r_[AXIS, AXIS + 0.1]
    joined = replace(
        data, values=values, axis=axis, lengths=2 * data.lengths, channels=("channel 1",)
    )
    assert_array_equal(Schema.of(joined).read(path).values, values)


def test_tenths_along_an_axis_are_no_second_block(write):
    axis = np.arange(9000, 9020) / 10
    assert_array_equal(
        read(write(csv(SPECTRA.set_axis([f"{n:g}" for n in axis], axis=1)))).axis, axis
    )


@pytest.mark.parametrize("prefix", ["t_", "t", "t "])
def test_numbered_columns_keep_their_sign(prefix):
    frame = SPECTRA.set_axis([f"{prefix}{n}" for n in range(-5, 15)], axis=1)
    assert read(frame).axis.tolist() == list(range(-5, 15))


def test_a_dash_in_every_name_is_no_sign():
    assert read(SPECTRA.add_prefix("t-")).axis.tolist() == list(range(20))


def clock(start, step, form):
    return pd.date_range(start, periods=40, freq=step).strftime(form)


CLOCKS = {
    "YYYYMMDD": (clock("2023-01-10", "D", "%Y%m%d"), 86_400),
    "HHMMSS": (clock("2023-01-10 10:59:40", "s", "%H%M%S"), 1),
    "HHMMSS at midnight": (clock("2023-01-10 23:58:40", "5s", "%H%M%S"), 5),
    "12 hours": (clock("2023-01-10 12:35", "min", "%I:%M:%S"), 60),
    "16 bits": ((65_000 + 20 * np.arange(40)) % 2**16, 20),
    "32 bits": ((2**32 - 9000 + 1000 * np.arange(40)) % 2**32, 1000),
}


@pytest.mark.parametrize(("times", "step"), CLOCKS.values(), ids=CLOCKS)
def test_leaps_in_the_notation_of_time_are_no_gaps(write, times, step):
    frame = log(rows=40).assign(timestamp=np.tile(times, 4))
    data = read(write(csv(frame)))
    assert_array_equal(data.values, as_cases(frame[["x", "y"]], 4))
    assert data.roles.step == step
    new = Schema.of(data).read(write(csv(frame[:8]), "new.csv"))
    assert_array_equal(new.values[0], data.values[0, :, :8])


def test_a_true_gap_stays_one():
    frame = log(rows=40).assign(timestamp=np.tile(np.r_[0:20, 110:130], 4))
    assert read(frame).length == 130


@pytest.mark.parametrize("names", [("secs", "nsecs"), ("stamp.sec", "stamp.nanosec")])
def test_seconds_and_their_fractions_are_one_time(write, names):
    whole, tenths = np.divmod(np.arange(160) + 17_000_000_003, 10)
    frame = log(rows=40).drop(columns="timestamp")
    path = write(csv(frame.assign(**{names[0]: whole, names[1]: tenths * 10**8})))
    data = read(path)
    assert (data.roles.time, data.roles.step) == (names[0], 0.1)
    assert_allclose(data.values, as_cases(frame[["x", "y"]], 4))
    assert_array_equal(Schema.of(data).read(path).values, data.values)


@pytest.mark.parametrize(("name", "other"), [("Wavenumber", 1e7 / AXIS), ("eV", 1239.84 / AXIS)])
def test_a_second_axis_is_no_spectrum(write, name, other):
    axes = pd.DataFrame({"Wavelength": AXIS, name: other.round(5)})
    data = read(write(csv(pd.concat([axes, SPECTRA.T.add_prefix("S")], axis=1))))
    assert_array_equal(data.values[:, 0], spectra())
    assert name in data.roles.ignored


def test_a_dark_scan_is_no_case(write, tmp_path):
    for number, wood in enumerate(WOODS):
        write(csv(pd.DataFrame({"nm": AXIS, "A": spectra()[number]})), f"{wood}/{number}.csv")
        write(csv(pd.DataFrame({"nm": AXIS, "A": 0.0})), f"{wood}/dark.csv")
    with pytest.warns(ReadingWarning, match="Left out 2 files: 'elm/dark"):
        assert len(read(tmp_path)) == 12
    assert len(read(tmp_path, names="{label}/*")) == 14


@pytest.mark.parametrize("timed", [True, False])
def test_new_trials_that_are_numbered_anew_for_each_subject(timed):
    frame = motion(160).assign(trial=np.repeat(list("abcd"), 40), label=np.repeat(WOODS[:4], 40))
    frame = frame.assign(time=np.arange(160) % 40) if timed else frame
    data = read(frame)
    new = frame.assign(trial=np.repeat(list("abab"), 40), subject=np.repeat(["P", "Q"], 80))
    assert_array_equal(Schema.of(data).read(new.drop(columns="label")).values, data.values)


def test_a_sheet_for_each_class(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        sheet()[:6].to_excel(book, sheet_name="oak", index=False)
        sheet()[6:].to_excel(book, sheet_name="red elm", index=False)
    with pytest.raises(UserError, match="are alike") as asked:
        read(path)
    data = read(path, **choices(asked.value)[0])
    assert_array_equal(data.values[:, 0], spectra())
    assert data.labels.tolist() == ["oak"] * 6 + ["red elm"] * 6
    assert_array_equal(Schema.of(data).read(path).labels, data.labels)
    with pytest.raises(UserError, match="'ash'"):
        read(path, sheet="oak,ash")


def test_a_folder_of_workbooks_with_a_recording_on_each_sheet(tmp_path):
    for wood in ("elm", "oak"):
        with pd.ExcelWriter(tmp_path / f"{wood}.xlsx") as book:
            for seed in range(3):
                motion(20, seed=seed).to_excel(book, sheet_name=f"Sheet{seed}", index=False)
    with pytest.raises(UserError, match="are alike") as asked:
        read(tmp_path)
    data = read(tmp_path, names="{label}", **choices(asked.value)[0])
    assert_array_equal(data.values, [motion(20, seed=n % 3).T for n in range(6)])
    assert data.labels.tolist() == ["elm"] * 3 + ["oak"] * 3
    assert_array_equal(Schema.of(data).read(tmp_path).values, data.values)


def test_numbered_trials_are_not_taken_for_the_classes(write, tmp_path):
    for number in range(12):
        write(csv(motion(20)), f"trial_{number // 6}/R_{number // 3 % 2}_C_{number % 3}.csv")
    question = read(tmp_path).question
    labels = [read(tmp_path, **choice).labels.tolist() for choice in choices(question)]
    assert list("012") * 4 in labels


def test_a_column_that_only_climbs_is_asked_about():
    frame = log(rows=100).assign(Framecount=480 + np.arange(400) // 3)
    with pytest.raises(UserError, match="'Framecount' only climb") as asked:
        read(frame)
    channels = [read(frame, **choice).channels for choice in choices(asked.value)]
    assert channels == [("x", "y"), ("x", "y", "Framecount")]


def test_a_bursty_clock_gives_as_many_points_as_rows():
    times = np.cumsum(np.tile([1, 2, 1, 36], 25))
    assert 95 <= read(log(rows=100).assign(timestamp=np.tile(times, 4))).length <= 101


@pytest.mark.parametrize("activities", [["run", "walk"], ["gesture1", "gesture2"]])
def test_a_whole_name_that_recurs_in_each_folder_may_be_the_class(write, tmp_path, activities):
    for number, person in enumerate(["ann", "bob", "cy"]):
        for activity in activities:
            write(csv(motion(20)), f"named/{person}/{activity}.csv")
            write(csv(motion(20)), f"coded/S{number}/{activity}.csv")
    asked = choices(read(tmp_path / "named").question)
    classes = [read(tmp_path / "named", **choice).classes.tolist() for choice in asked]
    assert classes == [["ann", "bob", "cy"], activities]
    coded = read(tmp_path / "coded")
    assert (coded.classes.tolist(), len(set(coded.groups))) == (activities, 3)


def test_files_of_many_unnamed_columns_may_hold_a_case_in_each_row(write, tmp_path):
    for wood, count in (("elm", 60), ("oak", 70)):
        write(csv(pd.DataFrame(spectra(count, range(1000, 1040))), header=False), f"{wood}.csv")
    with pytest.raises(UserError, match="Where are its cases") as asked:
        read(tmp_path)
    assert read(tmp_path, **choices(asked.value)[-1]).values.shape == (130, 1, 40)


def test_numbered_sensors_beside_a_time_are_not_taken_for_cases(write):
    frame = motion(60, ["MQ-2", "MQ-3", "MQ-7"]).rename_axis("Time(s)")
    with pytest.raises(UserError, match="Where are its cases") as asked:
        read(path := write(frame.to_csv()))
    assert [len(read(path, **choice).ids) for choice in choices(asked.value)] == [3, 1, 60]


def test_sheets_of_different_widths_may_each_hold_a_class(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for wood, rows in (("elm", slice(8)), ("oak", slice(8, 12))):
            sheet()[rows].T.add_prefix("S").rename_axis("nm").to_excel(book, sheet_name=wood)
    with pytest.raises(UserError, match="are alike") as asked:
        read(path)
    assert read(path, **choices(asked.value)[0]).labels.tolist() == ["elm"] * 8 + ["oak"] * 4


def matrices(folder, make):
    for number in range(8):
        (place := folder / "ab"[number % 2]).mkdir(exist_ok=True)
        np.savetxt(place / f"r{number}.txt", make(np.random.default_rng(number)))


def test_a_few_unlike_rows_in_each_file_may_be_its_channels(tmp_path):
    matrices(tmp_path, lambda random: random.normal(size=(3, 80)))
    with pytest.raises(Question, match="Every file has 3 rows") as asked:
        read(tmp_path)
    channels, cases = (read(tmp_path, **answer.options) for answer in asked.value.answers)
    assert (channels.values.shape, cases.values.shape) == ((8, 3, 80), (24, 1, 80))
    np.testing.assert_allclose(channels.values[0], np.loadtxt(tmp_path / "a/r0.txt"), rtol=1e-6)
    schema = Schema.of(channels)
    for source, count in (tmp_path, 8), (tmp_path / "a/r0.txt", 1):
        np.testing.assert_array_equal(
            schema.read(source, for_prediction=True).values, channels.values[:count]
        )


def test_a_few_like_rows_in_each_file_are_repeated_scans(tmp_path):
    matrices(tmp_path, lambda random: random.normal(np.hanning(80), 0.01, (3, 80)))
    assert read(tmp_path).values.shape == (24, 1, 80)
