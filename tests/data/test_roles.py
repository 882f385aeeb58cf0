"""Roles describe a source in full, and a source with rival readings is asked about."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from automl_ts.data import Question, ReadingWarning, Roles, Schema, as_dataset, load, read
from automl_ts.errors import UserError
from tests.data.tables import AXIS, choices, csv, log, motion, sheet, spectra

NAMES = [f"S{number}" for number in range(12)]
WOODS = ["elm", "oak"] * 6
FAT = (np.arange(12) * 1.7 + 0.25)[np.random.default_rng(0).permutation(12)].round(2)
SOURCES = {
    "wide": "Harvest\n" + csv(sheet(sample=NAMES, label=WOODS), sep=";", decimal=","),
    "headerless": csv(sheet(label=WOODS), header=False),
    "transposed": sheet(nm=NAMES, label=WOODS).set_index("nm").T.rename_axis("nm").to_csv(),
    "long": csv(log(), date_format="%d/%m/%Y %H:%M:%S"),
    "stream": csv(motion(120).assign(label=np.repeat(list("abab"), 30))),
    "ucr": "1\t5\t1\t7\n2\t3\t0\t9\n",
}


@pytest.mark.parametrize("text", SOURCES.values(), ids=SOURCES)
def test_written_roles_repeat_the_reading(write, text):
    data = read(path := write(text))
    roles = Roles.from_toml(write(data.roles.to_toml(), "roles.toml"))
    again = load(path, roles)
    assert roles == again.roles == data.roles
    assert_array_equal(again.values, data.values)
    assert_array_equal(again.classes, data.classes)


def test_edited_roles_are_followed_and_nothing_is_guessed(write):
    path = write(csv(sheet(sample=NAMES, label=WOODS, fat=FAT)))
    edited = 'layout = "wide"\nlabel = "fat"\nsignal = ["1002..1006"]\n'
    data = read(path, roles=write(edited, "roles.toml"))
    assert_array_equal(data.values[:, 0], spectra()[:, 1:4])
    assert (data.labels.tolist(), data.ids[0]) == (FAT.tolist(), "1")
    assert {"sample", "label", "1000"} < set(data.roles.ignored)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lable = "fat"', "Did you mean 'label'"),
        ('layout = "tall"', "layout"),
        ("label = ", "roles.toml"),
        ('layout = "wide"\nsignal = ["900"]', "no column '900'"),
    ],
)
def test_a_mistake_in_the_roles_is_named(write, text, message):
    with pytest.raises(UserError, match=message):
        read(sheet(label=WOODS), roles=write(text, "roles.toml"))


def test_a_repair_happens_only_if_the_roles_name_it():
    roles = replace(read(log()).roles, repairs=())
    assert len(load(log(), roles)) == 4
    with pytest.raises(UserError, match='add "sort"'):
        load(log()[::-1], roles)


def test_a_code_is_a_gap_only_if_the_roles_name_it():
    clean, coded = sheet(label=WOODS), sheet(label=WOODS)
    coded.loc[0, 1010], coded.loc[1, 1012] = -999, -600
    coded.loc[2:4, 1010] = -999
    with pytest.warns(ReadingWarning, match="-999"):
        assert Schema.of(read(clean)).read(coded).values.min() == -999
    assert np.isnan(load(coded, replace(read(clean).roles, codes=(-999,))).values).sum() == 4


def test_only_answers_that_load_are_offered():
    data = read(sheet(Status=["ok", "rescan"] * 6, fat=FAT, water=["n.d.", *FAT[1:]]))
    assert choices(data.question) == [{"label": "Status"}, {"label": "fat"}]
    assert data.question.to_json()["answers"][1]["options"] == ["--label", "fat"]


@pytest.mark.parametrize(
    "amounts", [["5 mM", "10 mM", "20 mM"], ["5ng", "10ng", "1ug"], [0.5, 1, 2]]
)
def test_a_few_amounts_are_not_made_classes_unasked(amounts):
    with pytest.raises(Question, match="classes or a quantity"):
        read(sheet(dose=amounts * 4), label="dose")


def test_an_ambiguous_comma_or_date_is_settled_by_an_answer(write):
    with pytest.raises(Question) as asked:
        read(path := write("label\t1\t2\t3\na\t1,234\t2\t1\nb\t5\t6\t2\n"))
    assert [read(path, **c).values[0, 0, 0] for c in choices(asked.value)] == [1.234, 1234]
    text = "id,date,v\n" + "".join(f"a,0{day}/02/2024,{day}.5\n" for day in range(1, 5))
    assert read(write(text), date_format="%d/%m/%Y").roles.step == 86_400


def test_labels_and_samples_that_only_look_like_mistakes_are_kept(write):
    genotypes = ["AA"] * 7 + ["Aa"] * 4 + ["aa"]
    data = read(write(csv(sheet(sample=[*NAMES[:-1], "STD"], label=genotypes))))
    assert data.labels.tolist() == genotypes


def test_numbered_references_beside_a_spectrum_are_asked_about():
    acids = {f"C{number}": FAT + number for number in range(4, 20, 2)}
    with pytest.raises(Question, match="'C4'") as asked:
        read(frame := sheet(fat=FAT, **acids), label="fat")
    assert [read(frame, label="fat", **c).length for c in choices(asked.value)] == [20, 28]


def test_several_targets_covariates_and_dropped_cases(write):
    water = np.where(np.arange(12) == 2, np.nan, 2 * FAT)
    columns = {
        "fat (%)": FAT,
        "water": water,
        "oven": [1, 2] * 6,
        "cup": WOODS,
        "day": "2024-03-01",
    }
    path = write(csv(sheet(sample=NAMES, **columns)))
    data = read(path, label="fat (%),water", covariates=["oven", "cup"], drop="S0")
    assert_array_equal(data.labels, np.c_[FAT, water][1:])
    assert (data.target_units, data.dropped) == (("%", ""), ("S0",))
    assert (data.covariates["oven"][0], data.covariates["cup"][0]) == (2, "oak")
    assert data.metadata["day"].dtype.kind == "M"
    assert data.origin.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    new = Schema.of(data.for_target("water")).read(path)
    assert_array_equal(new.labels, water)
    assert new.covariates["cup"].tolist() == WOODS
    with pytest.raises(UserError, match="no case 'S99'"):
        read(path, label="water", drop="S99")


def test_a_frame_indexed_by_date_has_a_case_in_each_row():
    frame = sheet().set_index(pd.date_range("2024-01-01", periods=12))
    assert_array_equal(as_dataset(frame, WOODS).values[:, 0], spectra())


def test_an_arrow_table_keeps_its_names():
    table = pa.Table.from_pandas(sheet().rename(columns=str))
    assert_array_equal(as_dataset(table, WOODS).axis, AXIS)
    assert read(table.append_column("label", pa.array(WOODS))).labels.tolist() == WOODS


def test_an_unnamed_axis_is_checked_at_prediction(write, tmp_path):
    def scan(start, number):
        return csv(pd.DataFrame(np.c_[start + np.arange(20) / 5, spectra()[number]]), header=False)

    for number, wood in enumerate(WOODS):
        write(scan(4, number), f"all/{wood}/{number}.xy")
    with pytest.raises(UserError, match=r"6 to 9\.8.*4 to 7\.8"):
        Schema.of(read(tmp_path / "all")).read(write(scan(6, 0)))


def test_a_faster_recording_is_filtered_and_a_much_slower_one_refused():
    def tone(name, rate, hertz):
        time = np.arange(2 * rate) / rate
        return pd.DataFrame({"id": name, "time": time, "x": np.sin(2 * np.pi * hertz * time)})

    schema = Schema.of(read(pd.concat(tone(name, 50, 2) for name in "ab")))
    assert np.abs(schema.read(tone("c", 200, 45)).values[0, 0, 10:-10]).max() < 0.05
    with pytest.raises(UserError, match="rate is too low"):
        schema.read(tone("c", 10, 2))


def test_gmt_plus_one_is_an_hour_ahead():
    times = ["2024-03-31 01:58:00 GMT+1", "2024-03-31 01:59:00 GMT+1", "2024-03-31 03:00:00 GMT+2"]
    assert read(log(rows=3).assign(timestamp=times * 4)).axis.tolist() == [0, 60, 120]


def test_complex_values_are_two_channels():
    data = read(log().drop(columns="y").assign(x=[f"({n % 5}-{n % 7}j)" for n in range(24)]))
    assert data.channels == ("x real", "x imaginary")
    assert data.values[0, :, 1].tolist() == [1, -1]


# Folders and joins


def test_a_table_of_subjects_reaches_each_of_their_files(write, tmp_path):
    for subject in range(11, 17):
        for take in (1, 2):
            write(csv(motion(20, seed=subject)), f"all/pulses/{subject}_{take}.csv")
    table = pd.DataFrame({"no": range(1, 8), "subject": range(16, 9, -1), "state": list("aabbabb")})
    write(csv(table), "all/patients.csv")
    data = read(tmp_path / "all")
    assert (data.roles.join_key, data.roles.join_on) == ("subject", "name part 1")
    assert ("".join(data.labels[::2]), len(set(data.groups))) == ("babbaa", 6)


@pytest.mark.parametrize("turned", [False, True])
def test_labels_without_ids_join_in_row_order_and_show_which_way_a_matrix_lies(write, turned):
    write(csv(pd.DataFrame(FAT), header=False), "all/y.csv")
    path = write(csv(pd.DataFrame(spectra().T if turned else spectra()), header=False), "all/X.csv")
    with pytest.warns(ReadingWarning, match="in row order"):
        data = read(path.parent)
    assert_array_equal(data.values[:, 0], spectra())
    assert_array_equal(data.labels, FAT)


def test_ids_that_do_not_match_are_never_joined_in_row_order(write):
    labels = pd.DataFrame({"name": [f"other {name}" for name in NAMES], "fat": FAT})
    with pytest.raises(UserError, match="No column of the label table"):
        read(sheet(sample=NAMES), labels=labels)


def test_labels_on_another_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        sheet(sample=NAMES).to_excel(book, sheet_name="scans", index=False)
        pd.DataFrame({"sample": NAMES, "fat": FAT})[::-1].to_excel(
            book, sheet_name="lab", index=False
        )
    assert_array_equal(read(path).labels, FAT)


def test_files_of_one_shape_may_be_channels(write, tmp_path):
    for gain, sensor in enumerate(["FLOW", "TEMP"], 1):
        write(csv(pd.DataFrame(gain * spectra()), header=False), f"all/{sensor}.txt")
    write("\n".join(WOODS), "all/profile.txt")
    data = read(tmp_path / "all")
    assert_allclose(data.values, np.stack([spectra(), 2 * spectra()], axis=1))
    assert (data.channels, data.labels.tolist()) == (("FLOW", "TEMP"), WOODS)


def test_amounts_in_the_names_of_folders_are_a_quantity(write, tmp_path):
    for number, values in enumerate(spectra()):
        write(
            csv(pd.DataFrame({"nm": AXIS, "A": values})),
            f"all/dye_{number // 2 + 0.5}mM/{number}.csv",
        )
    data = read(tmp_path / "all")
    assert (data.labels[::2].tolist(), data.target_units) == (
        [0.5, 1.5, 2.5, 3.5, 4.5, 5.5],
        ("mM",),
    )


SPANS = [(0, 1.9, "sit"), (3, 5.9, "run")]
REGIONS = [{"start": start, "end": end, "timeserieslabels": [name]} for start, end, name in SPANS]
INTERVALS = {
    "table": "start,end,activity\n" + "".join("{},{},{}\n".format(*span) for span in SPANS),
    "durations": "onset\tduration\ttrial_type\n0\t1.9\tsit\n3\t2.9\trun\n",
    "audacity": "".join("{:f}\t{:f}\t{}\n".format(*span) for span in SPANS),
    "elan": "".join(
        f"tier\t\t00:00:0{a:.3f}\t{a}\t00:00:0{b:.3f}\t{b}\t{n}\n" for a, b, n in SPANS
    ),
    "label studio": json.dumps(
        [
            {
                "data": {"csv": "/data/upload/1/0a1b2c3d-log.csv"},
                "annotations": [{"result": [{"value": v} for v in REGIONS]}],
            }
        ]
    ),
}


@pytest.mark.parametrize("text", INTERVALS.values(), ids=INTERVALS)
def test_intervals_label_the_rows_of_a_log(write, text):
    path = write(csv(motion(60).assign(time=np.arange(60) / 10)), "log.csv")
    stream = read(path, labels=write(text, "bouts.txt"))
    assert stream.classes.tolist() == ["run", "sit"]
    assert_array_equal(stream.targets, np.repeat([1, -1, 0], [20, 10, 30]))


def test_each_recording_may_have_its_own_track_of_labels(write, tmp_path):
    for name, activity in (("first", "sit"), ("second", "run")):
        write(csv(motion(60).assign(time=np.arange(60) / 10)), f"all/{name}.csv")
        write(f"0.000000\t0.900000\t{activity}\n4.000000\t5.900000\twalk\n", f"all/{name}.txt")
    stream = read(tmp_path / "all")
    assert stream.classes[stream.targets[[0, 59, 60]]].tolist() == ["sit", "walk", "run"]
