"""Tasks, groups, the order of acquisition, and what the user is told."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from automl_ts.data import ReadingWarning, Schema, as_dataset, describe, read
from automl_ts.errors import UserError
from tests.data.tables import csv, log, sheet, spectra

FAT = (np.arange(12) * 1.7 + 0.25)[np.random.default_rng(0).permutation(12)].round(2)
WOODS = ["oak"] * 6 + ["elm"] * 6


@pytest.mark.parametrize("name", ["fat", ""])
def test_the_only_quantity_beside_the_signal_is_the_target(write, name):
    data = read(write(csv(sheet(**{name: FAT}), sep=";", decimal=",")))
    assert (data.task, describe(data).to_json()["task"], len(data.classes)) == (
        "regression",
        "regression",
        0,
    )
    assert_array_equal(data.labels, FAT)


def test_classes_under_an_unknown_name_are_not_preferred_to_a_quantity_in_silence(write):
    path = write(csv(sheet(origin=WOODS, Protein=FAT)))
    with pytest.warns(ReadingWarning, match=r"--label origin.*\s+--label Protein"):
        assert read(path).labels is None
    assert read(path, task="regression").roles.label == "Protein"
    named = read(sheet(variety=WOODS, Protein=FAT))
    for data in (named, read(path, label="origin"), read(path, ignore="protein")):
        assert data.question is None


def test_a_target_may_carry_its_unit(write):
    assert_array_equal(read(write(csv(sheet(fat=[f"{value}%" for value in FAT])))).labels, FAT)


def test_few_whole_numbers_stay_classes_with_a_word_on_the_other_reading(write):
    data = read(path := write(csv(sheet(dose=[0, 5, 10] * 4))))
    assert data.classes.tolist() == ["0", "10", "5"]
    assert "--task regression" in data.notes[-1]
    assert read(path, task="regression").labels.tolist() == [0, 5, 10] * 4
    assert len(read(write(csv(sheet(target=FAT))), task="classification").classes) == 12


def test_blank_targets_are_left_out_of_training_but_not_of_prediction(write):
    path = write(csv(sheet(fat=np.where(np.arange(12) < 2, np.nan, FAT))))
    with pytest.warns(ReadingWarning, match="Left out 2 cases with a blank target"):
        data = read(path)
    assert_array_equal(data.values[:, 0], spectra()[2:])
    assert len(Schema.of(data).read(path)) == 12
    assert len(as_dataset(spectra(), [None, *FAT[1:]], task="regression")) == 11


def test_a_word_among_the_targets_is_named(write):
    with pytest.raises(UserError, match=r"Row 2, column 'fat': 'n\.d\.'"):
        read(write(csv(sheet(fat=["n.d.", *FAT[1:]]))))


def test_ts_and_arff_with_a_numeric_target(write):
    data = read(write("@targetlabel true\n@data\n1,2:3\n2,1:?\n3,1:5\n", "a.ts"))
    assert (data.task, data.labels.tolist()) == ("regression", [3, 5])
    header = "@relation r\n@attribute a real\n@attribute b real\n@attribute target real\n@data\n"
    assert read(write(header + "1,2,0.5\n2,1,1.5\n3,1,2.25\n")).labels.tolist() == [0.5, 1.5, 2.25]


def test_python_can_fix_the_task():
    assert as_dataset(spectra(), FAT).task == "regression"
    assert as_dataset(spectra(), [1, 2] * 6).task == "classification"
    assert as_dataset(spectra(), [1, 2] * 6, task="regression").labels.dtype == float
    with pytest.raises(UserError, match="continuous"):
        as_dataset(spectra(), FAT, task="classification")


def test_repeated_ids_bind_cases_in_every_format(write, tmp_path):
    ids = np.repeat(["a", "b", "c", "d"], 3)
    np.savez(tmp_path / "a.npz", X=spectra(), y=WOODS, ids=ids)
    in_columns = sheet(nm=ids, variety=WOODS).set_index("nm").T.rename_axis("nm").to_csv()
    for path in (
        tmp_path / "a.npz",
        write(in_columns),
        write(csv(sheet(id=ids, label=WOODS)), "b"),
    ):
        assert read(path).groups.tolist() == ids.tolist()
        ungrouped = read(path, group="none")
        assert (ungrouped.groups, ungrouped.roles.ungrouped) == (None, True)


def test_spellings_of_a_group_are_one(write):
    names = ["S1", "s1", "S1", "S 2", "S2", "S2"] + ["S3"] * 3 + ["S4"] * 3
    for data in (
        read(write(csv(sheet(sample=names, label=WOODS)))),
        as_dataset(spectra(), WOODS, names),
    ):
        assert data.groups.tolist() == np.repeat(["S1", "S2", "S3", "S4"], 3).tolist()


def test_every_column_that_could_be_a_group_is_honoured():
    subjects = np.repeat(list("abcdef"), 2)
    frame = sheet(subject=subjects, batch=list("111122334455"), label=["x", "y"] * 6)
    assert read(frame).groups.tolist() == ["1"] * 4 + ["2", "2", "3", "3", "4", "4", "5", "5"]
    frame["batch"] = list("122334455678")
    frame.loc[6, "batch"] = "9"
    assert len(set(read(frame).groups)) == len(set(read(frame, group="subject,batch").groups)) == 3


def test_a_column_that_would_bind_everything_is_left_out():
    frame = sheet(subject=np.repeat(list("abcdef"), 2), batch=[1, 2] * 6, label=WOODS)
    data = read(frame)
    assert (data.roles.group, data.roles.ignored) == ("subject", ("batch",))


def test_a_running_number_with_a_slip_does_not_displace_the_samples():
    products = np.repeat(["oil A", "oil B", "oil C", "oil D"], 3)
    data = read(sheet(Product=products, Sample=[1, 2, 2, *range(4, 13)], label=WOODS))
    assert data.groups.tolist() == products.tolist()


def test_a_group_that_is_only_written_once_is_an_error(write):
    subjects = [name if n % 3 == 0 else "" for n, name in enumerate(np.repeat(list("abcd"), 3))]
    with pytest.raises(UserError, match="Row 3, column 'subject': the group is blank"):
        read(write(csv(sheet(subject=subjects, label=WOODS))))


def test_the_order_of_acquisition():
    data = read(log(cases=12).sample(frac=1, random_state=0))
    assert data.ids[data.acquisition].tolist() == [f"R{number}" for number in range(12)]
    assert read(sheet(id=list("lkjihgfedcba"))).acquisition.tolist() == list(range(12))


def test_python_hears_of_what_was_left_out_unless_it_was_asked_for(write):
    path = write(csv(sheet(label=WOODS, weight=FAT)))
    with pytest.warns(ReadingWarning, match="Left out the columns 'weight'") as heard:
        read(path)
    assert heard[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        read(path, ignore="weight")
