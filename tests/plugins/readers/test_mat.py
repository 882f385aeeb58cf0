import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from scipy.io.matlab import MatlabObject

from automl_ts import UserError, data

X = np.random.default_rng(0).normal(size=(6, 20))
AXIS = np.linspace(900, 1280, 20)
CLASSES = np.array([1, 1, 1, 2, 2, 2])


def mat(options=None, **variables):
    savemat(buffer := io.BytesIO(), variables, **options or {})
    return buffer.getvalue()


def cells(items):
    array = np.empty(len(items), dtype=object)
    array[:] = items
    return array


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}])
def test_a_bare_matrix_has_a_case_in_each_row_and_says_so(read, options):
    cases = read(mat(options, X=X))
    assert_array_equal(cases.values[:, 0], X)
    assert "--layout transposed" in cases.notes[0]
    assert_array_equal(read(mat(options, X=X), layout="transposed").values[:, 0], X.T)


@pytest.mark.parametrize("matrix", [X, X.T])
@pytest.mark.parametrize(
    "beside", [{"y": CLASSES}, {"wavelengths": AXIS}, {"v": AXIS, "fat": X[:, 0]}]
)
def test_labels_or_an_axis_show_which_way_a_matrix_lies(read, matrix, beside):
    cases = read(mat(X=matrix, **beside))
    assert_array_equal(cases.values[:, 0], X)
    assert_array_equal(read(mat(X=matrix), layout=cases.layout).values[:, 0], X)


def test_one_weak_sign_is_not_enough_to_turn_a_matrix(read):
    for content in (mat(X=X.T, v=AXIS), mat(X=np.column_stack([AXIS, X.T]))):
        with pytest.raises(UserError, match=r"--layout wide.*--layout transposed"):
            read(content)
        turned = read(content, layout="transposed")
        assert_array_equal(turned.values[:, 0], X)
        assert_array_equal(turned.axis, AXIS)
        assert_array_equal(read(content, layout="wide").values[:, 0], X.T)


def test_the_variables_in_a_struct_give_the_axis_and_the_columns(read):
    names = cells(["oak", "oak", "ash", "ash", "elm", "elm"])
    cases = read(mat(d={"X": X, "wn": AXIS, "tree": names, "Y": X[:, :2], "odd": [1, 5, 2]}))
    assert (list(cases.axis), cases.axis_name) == (list(AXIS), "wavenumber")
    assert list(cases.columns) == ["d.tree", "d.Y1", "d.Y2"]
    assert list(cases.columns["d.tree"]) == list(names)
    assert cases.notes[-1].endswith("left out: d.odd.")


def test_a_target_inside_the_matrix_stays_out_of_the_signal(read):
    header = ["fat", *(f"{x:g} nm" for x in AXIS)]
    named = read(mat(X=np.column_stack([X[:, 0] + 1, X]), names=header))
    assert_array_equal(named.axis, AXIS)
    assert_array_equal(named.columns["fat"], X[:, 0] + 1)
    unnamed = read(mat(X=np.column_stack([CLASSES, X])))
    assert_array_equal(unnamed.columns["first"], CLASSES)
    assert_array_equal(named.values[:, 0], X)
    assert_array_equal(unnamed.values[:, 0], X)


def test_an_eigenvector_dataset(read):
    fields = {"data": X, **{key: np.full((2, 2), "", object) for key in ("label", "axisscale")}}
    fields["class"] = fields["label"].copy()
    fields["axisscale"][1, 0], fields["class"][0, 0] = AXIS, CLASSES
    record = np.empty((1, 1), dtype=[(key, object) for key in fields])
    record[0, 0] = tuple(fields.values())
    cases = read(mat(nir=MatlabObject(record, "dataset")))
    assert_array_equal(cases.values[:, 0], X)
    assert_array_equal(cases.axis, AXIS)
    assert_array_equal(
        cases.columns["nir.class"], [f"{code:g}" if code else "" for code in CLASSES]
    )


def test_several_matrices_need_a_choice(read):
    content = mat(train=X, test=X[:4], y=CLASSES)
    with pytest.raises(UserError, match=r"--sheet train \(6 × 20\) or --sheet test"):
        read(content)
    assert list(read(content, sheet="train").columns) == ["y"]
    with pytest.raises(UserError, match="--sheet trian does not name one array"):
        read(content, sheet="trian")


def test_trials_lie_along_the_dimension_that_the_labels_fit(read):
    trials = np.stack([X, -X], axis=1)
    for array in (trials, trials.transpose(1, 2, 0), trials.transpose(2, 1, 0)):
        assert_array_equal(read(mat(eeg=array, y=CLASSES)).values, trials)


def test_cells_of_unequal_length_are_padded(read):
    cases = read(mat(X=cells([X[0], X[1, :18]])))
    assert_array_equal(cases.values[:, 0], [X[0], [*X[1, :18], np.nan, np.nan]])


def test_vectors_and_a_matrix_in_a_folder_are_one_recording(read):
    content = mat(x1_drive=X[0], x1_fan=X[1], fs=50)
    recording = read(content)
    assert (recording.channels, recording.step) == (("x1_drive", "x1_fan"), 0.02)
    assert_array_equal(read(content, sheet="*_fan").values, [[X[1]]])
    for matrix in (X, X.T, np.column_stack([AXIS, X.T])):
        assert_array_equal(read(mat(val=matrix), in_folder=True).values, [X])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "save it with -v7"),
        (mat(X=X)[:-9], "cut short"),
        (mat({"format": "4"}, X=X)[:-9], "cut short"),
        (mat(X=X * 1j), "complex"),
        (mat(X=np.ones((2, 2, 2, 2))), "4 dimensions"),
        (mat(X=cells(["a", X]), y=CLASSES), "mixed cells, such as X"),
        (mat(title="text"), "no array of numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, reason):
    with pytest.raises(UserError, match=reason):
        read(content)


def test_the_limit_holds_for_the_decompressed_size(read, monkeypatch):
    monkeypatch.setattr("automl_ts.data.limits.MAX_BYTES", 10_000)
    with pytest.raises(UserError, match="limit"):
        read(mat({"do_compression": True}, d={"X": np.zeros((100, 100))}))


@pytest.mark.filterwarnings("ignore::automl_ts.data.ReadingWarning")
def test_a_new_file_without_labels_is_turned_as_the_training_file_was(tmp_path):
    savemat(tmp_path / "train.mat", {"X": X.T, "y": CLASSES})
    savemat(tmp_path / "new.mat", {"fresh": X[:3].T})
    schema = data.Schema.of(data.read(tmp_path / "train.mat"))
    assert_array_equal(schema.read(tmp_path / "new.mat").values[:, 0], X[:3])


@pytest.mark.filterwarnings("ignore::automl_ts.data.ReadingWarning")
def test_one_file_of_a_training_folder_is_still_one_recording(tmp_path):
    for number in range(6):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        savemat(folder / f"{number}.mat", {"val": X + number})
    schema = data.Schema.of(data.read(tmp_path))
    assert_array_equal(schema.read(tmp_path / "a" / "0.mat").values, [X])
