import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.data import Schema, as_dataset, read
from automl_ts.errors import UserError
from tests.data.tables import log

nan = np.nan


def values_of(frame):
    return frame[["x", "y"]].to_numpy().reshape(4, 6, 2).transpose(0, 2, 1)


def test_roles_of_a_sensor_log(write):
    data = read(write(log().to_csv()))
    assert_array_equal(data.values, values_of(log()))
    assert data.channels == ("x", "y")
    assert data.labels.tolist() == ["walk", "run", "walk", "run"]
    assert data.groups.tolist() == ["P0", "P0", "P1", "P1"]
    assert data.axis.tolist() == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y %H:%M:%S", "%d %b %Y %H:%M:%S", "%H:%M:%S", "%Y-%m-%dT%H:%M:%S+02:00"]
)
def test_spellings_of_time(write, form):
    data = read(write(log().to_csv(index=False, date_format=form)))
    assert_array_equal(data.values, values_of(log()))
    assert data.roles.step == 2


def test_dates_are_refused_only_where_day_and_month_matter(write):
    text = "id,date,v\n" + "".join(f"a,0{day}/02/2024,{day}.5\n" for day in range(1, 5))
    with pytest.raises(UserError, match="day or its month first"):
        read(write(text))
    assert read(write(text + "a,13/02/2024,1\n")).length == 13


def test_the_order_of_rows_changes_nothing():
    frame = log()
    frame = pd.concat([frame, frame[:9].assign(x=0.1), frame[:5].assign(x=1e9)])
    frame["timestamp"] += pd.to_timedelta(frame.index % 3 * 300, "ms")
    tidy, shuffled = read(frame), read(frame.sample(frac=1, random_state=0))
    order = np.argsort(shuffled.ids)
    assert_array_equal(shuffled.values[order], tidy.values)
    assert_array_equal(shuffled.labels[order], tidy.labels)


def test_gaps_repeats_and_irregular_times(write):
    rows = [(0, 0), (1, 1), (1, 3), (2, 4), (3, 6), (6, 12), (7, 14)]
    text = "id,t,v\n" + "".join(f"a,{t},{v}\n" for t, v in rows) + "b,10,0\nb,11.5,3\nb,12,5\n"
    data = read(write(text))
    assert data.lengths.tolist() == [8, 3]
    assert_allclose(data.values[:, 0], [[0, 2, 4, 6, nan, nan, 12, 14], [0, 2, 5, *[nan] * 5]])


def test_a_new_recording_goes_on_the_training_grid_whatever_shares_its_file(write):
    schema = Schema.of(read(log()))
    fast = pd.DataFrame({"recording": "new", "y": -np.arange(41) / 2, "x": np.arange(41) / 2})
    fast["timestamp"] = pd.date_range("2030-01-01", periods=41, freq="s")
    alone = schema.read(write(fast.drop(columns="recording").to_csv(index=False), "one.csv"))
    assert alone.ids.tolist() == ["one"]
    assert_allclose(alone.values[0], [range(21), range(0, -21, -1)], atol=0.2)
    assert_array_equal(schema.conform(pd.concat([log(), fast])).values[-1], alone.values[0])
    assert_array_equal(schema.conform(read(fast)).values, alone.values)


def test_another_unit_of_time_is_refused():
    frame = log().assign(timestamp=np.tile(np.arange(6) * 2000, 4))
    with pytest.raises(UserError, match=r"steps of 2000.*steps of 2\b"):
        Schema.of(read(log())).conform(frame)


def test_a_stray_timestamp_is_refused_before_memory_is_spent():
    frame = log()
    frame.loc[8, "timestamp"] = pd.Timestamp("1970-01-01")
    with pytest.raises(UserError, match="Case 'R1' has 6 rows"):
        read(frame)


def test_labels_are_joined_on_id(write):
    path = write(log().drop(columns="activity").to_csv(index=False))
    table = "recording,activity\nR3,d\nR1,b\nR0,a\nR2,c\n"
    assert read(path, labels=write(table, "key.csv")).labels.tolist() == list("abcd")
    with pytest.raises(UserError, match="no row for 1 id: 'R2'"):
        read(path, labels=write(table.replace("R2", "R7"), "key.csv"))
    with pytest.raises(UserError, match="'R1' has 'x' here, but 'b' in row 3"):
        read(path, labels=write(table + "R1,x\n", "key.csv"))


def test_y_is_never_attached_to_a_long_frame_by_position():
    frame = log().drop(columns=["activity", "age"])
    with pytest.raises(UserError, match="keyed by case id"):
        as_dataset(frame, [0, 1, 0, 1])
    y = pd.Series([3, 2, 1, 0], index=["R3", "R2", "R1", "R0"])
    assert as_dataset(frame, y).labels.tolist() == [0, 1, 2, 3]
    assert read(frame, labels=y).labels.tolist() == [0, 1, 2, 3]


def test_a_label_that_changes_within_a_case_is_named(write):
    frame = log()
    frame.loc[2, "activity"] = "run"
    with pytest.raises(UserError, match="Row 4, column 'activity': case 'R0' has 'run'"):
        read(write(frame.to_csv(index=False)))


def test_trials_numbered_anew_for_each_subject_are_separate_cases():
    data = read(log().assign(recording=np.repeat([1, 2, 1, 2], 6)))
    assert data.ids.tolist() == ["1/P0", "2/P0", "1/P1", "2/P1"]
    assert_array_equal(data.values, values_of(log()))


def test_an_id_is_found_by_its_structure():
    frame = log().rename(columns={"recording": "Chick"}).drop(columns="subject")
    frame["timestamp"] = np.tile(np.arange(6), 4)
    assert read(frame).roles.id == "Chick"


def test_numbered_sensors_are_channels():
    frame = log().rename(columns={"x": "emg1", "y": "emg2"}).assign(emg3=np.arange(24) % 5)
    assert read(frame).channels == ("emg1", "emg2", "emg3")


def test_channels_stacked_in_one_column_are_not_averaged():
    data = read(log().melt(["recording", "subject", "age", "timestamp", "activity"]))
    assert data.channels == ("x", "y")
    assert_array_equal(data.values, values_of(log()))


def test_a_channel_of_odd_numerals_is_refused_not_dropped(write):
    frame = log().assign(y=lambda frame: frame.y.map("{} g".format))
    with pytest.raises(UserError, match="Row 2, column 'y'"):
        read(write(frame.to_csv(index=False)))


def test_long_spectra_keep_their_wavelengths(write):
    def sheet(start):
        rows = [f"{s},{start + 2 * k},{k}.5\n" for s in "ab" for k in range(4)]
        return write("sample,wavelength,absorbance\n" + "".join(rows))

    data = read(sheet(900))
    assert data.axis.tolist() == [900, 902, 904, 906]
    with pytest.raises(UserError, match=r"1000 to 1006.*900 to 906"):
        Schema.of(data).read(sheet(1000))


def write_folder(write, name):
    for (recording, activity), rows in log().groupby(["recording", "activity"]):
        columns = ["timestamp", "x", "y"] if recording != "R1" else ["y", "x", "timestamp"]
        path = write(rows[columns].to_csv(index=False), name.format(recording, activity))
    return path


def test_a_folder_with_a_label_table(write):
    last = write_folder(write, "logs/{0}.csv")
    table = "file,subject,activity\nR3.csv,q,d\nR1.csv,p,b\nR0.csv,p,a\nR2.csv,q,c\n"
    data = read(last.parent, labels=write(table, "logs/key.csv"))
    assert_array_equal(data.values, values_of(log()))
    assert (data.labels.tolist(), data.groups.tolist()) == (list("abcd"), list("ppqq"))
    assert_array_equal(Schema.of(data).read(last).values, data.values[3:])


def test_a_folder_for_each_class(write):
    data = read(write_folder(write, "logs/{1}/{0}.csv").parents[1])
    assert data.ids.tolist() == ["run/R1", "run/R3", "walk/R0", "walk/R2"]
    assert data.labels.tolist() == ["run", "run", "walk", "walk"]


def test_a_bad_cell_in_a_folder_names_its_file(write):
    write("t,v\n0,1\n1,2\n", "logs/a.csv")
    path = write("t,v\n0,1\n1,oops\n", "logs/b.csv")
    with pytest.raises(UserError, match=r"Row 3 of b.csv, column 'v'"):
        read(path.parent)


def test_a_time_is_found_by_its_structure():
    frame = log()[["recording", "x", "y", "activity"]].set_axis(
        ["Messung", "x", "y", "Art"], axis=1
    )
    data = read(frame.assign(Zeit=np.tile(np.arange(6) / 2, 4)))
    assert (data.roles.time, data.roles.id, data.roles.label) == ("Zeit", "Messung", "Art")
    assert_array_equal(data.values, values_of(log()))


def test_replicates_with_a_date_are_not_a_recording():
    assert read(log().assign(timestamp=pd.Timestamp("2024-03-01"))).values.shape == (24, 1, 3)
