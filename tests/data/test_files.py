"""Workbooks, encodings, ARFF, instruments, the axis, and the limits."""

import gzip
import tracemalloc

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from automl_ts.data import ReadingWarning, Schema, Stream, limits, read
from automl_ts.errors import UserError
from tests.data.tables import AXIS, csv, sheet, spectra

WOODS = ["oak"] * 6 + ["elm"] * 6


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["subject", "variety", *AXIS.tolist()])
    for number, values in enumerate(spectra().tolist()):
        book.active.append([f"P{number // 3}", WOODS[number], *values])
    return book


def saved(book, tmp_path):
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def test_a_merged_cell_counts_for_every_row(book, tmp_path):
    for row in range(2, 14, 3):
        book.active.merge_cells(f"A{row}:A{row + 2}")
    assert read(saved(book, tmp_path)).groups.tolist() == [f"P{n // 3}" for n in range(12)]


def test_an_error_cell_is_named(book, tmp_path):
    book.active["D3"] = "#DIV/0!"
    with pytest.raises(UserError, match="Row 3, column '1002': '#DIV/0!'"):
        read(saved(book, tmp_path))


def test_a_hidden_sheet_is_read_only_on_request(book, tmp_path):
    old = book.copy_worksheet(book.active)
    old.title, old.sheet_state = "old", "hidden"
    old.append(["P9", "ash", *range(20)])
    path = saved(book, tmp_path)
    with pytest.warns(ReadingWarning, match="and not 'old'"):
        assert len(read(path)) == 12
    data = read(path, sheet="old")
    assert len(data) == len(Schema.of(data).read(path)) == 13
    with pytest.raises(UserError, match="no sheet 'new'"):
        read(path, sheet="new")


def test_a_far_cell_that_is_only_formatted_is_no_data(book, tmp_path):
    book.active["XFD1048576"].number_format = "0.00"
    assert len(read(saved(book, tmp_path))) == 12


def test_the_header_can_be_chosen(write):
    text = "a,b,c\n1,2,4\n5,3,1\n2,7,1\n"
    assert read(write(text), header=2).axis.tolist() == [1, 2, 4]
    assert len(read(write("1,2,3\n0.5,3,1\n2.5,7,1\n"), header="none", layout="wide")) == 3


def test_coordinates_under_names_that_only_count(write):
    names = ",".join(f"Var{n}" for n in range(20))
    text = (
        f"id,sick,{names}\nshift,,"
        + csv(sheet(id=list("abcdefghijkl"), sick=[0, 1] * 6)).split(",", 2)[2]
    )
    data = read(path := write(text))
    assert (data.axis.tolist(), data.roles.label) == (AXIS.tolist(), "sick")
    assert_array_equal(Schema.of(data).read(path).labels, data.labels)


def test_valid_utf8_is_preferred_and_anything_else_is_told(write):
    text = csv(sheet(label=["CO₂", "N₂"] * 6), sep=";")
    assert read(write(text)).classes.tolist() == ["CO₂", "N₂"]
    with pytest.warns(ReadingWarning, match="not UTF-8, and was read as Windows-1252"):
        read(write(csv(sheet(label=["опыт", "контроль"] * 6)).encode("cp1251")))


def test_labels_stored_as_bytes(tmp_path):
    sheet(label=[b"a", b"b"] * 6).rename(columns=str).to_parquet(tmp_path / "a")
    assert read(tmp_path / "a").classes.tolist() == ["a", "b"]


def test_a_first_case_that_rises_is_no_header(write):
    values = np.vstack([np.geomspace(4, 90, 20), spectra()[1:]])
    data = read(
        write(
            "".join(
                f"{n % 2 + 1}\t" + "\t".join(map(str, row)) + "\n" for n, row in enumerate(values)
            )
        )
    )
    assert_array_equal(data.values[:, 0], values)


def test_arff_by_its_specification(write):
    text = """@relation r
    @attribute a numeric % volts
    @attribute 'b c'\tREAL
    @attribute class {aa, AA, 'x % y'}
    @data % instances
    1,2,AA % checked
    3\t4\tAA
    5 , ?, 'x % y', {2}
    {1 8, 2 AA}
    {0 9}
    """
    data = read(write(text))
    assert_array_equal(data.values[:, 0], [[1, 2], [3, 4], [5, np.nan], [0, 8], [9, 0]])
    assert data.labels.tolist() == ["AA", "AA", "x % y", "AA", "aa"]
    with pytest.raises(UserError, match=r"Line 6: .* the class 'Aa'"):
        read(write(text.replace("2,AA", "2,Aa")))


def forms(axis=AXIS):
    frame = sheet(axis=axis, sample=[f"S{number}" for number in range(12)], variety=WOODS)
    return {
        "wide": csv(frame),
        "transposed": frame.set_index("sample").T.rename_axis("nm").to_csv(),
        "long": csv(frame.melt(["sample", "variety"], var_name="nm")),
    }


@pytest.mark.parametrize("layout", forms())
def test_ranges_select_by_value(write, layout):
    data = read(path := write(forms()[layout]), channels="1001..1007, 1040..1033")
    assert data.axis.tolist() == [1002, 1004, 1006, 1034, 1036, 1038]
    assert_array_equal(data.values[:, 0], spectra()[:, [1, 2, 3, 17, 18, 19]])
    assert_array_equal(Schema.of(data).read(path).values, data.values)


@pytest.mark.parametrize("layout", forms())
@pytest.mark.parametrize("step", [1.3, 3.5])
def test_another_grid_that_covers_the_models_is_interpolated(write, layout, step):
    schema, axis = Schema.of(read(write(forms()[layout]))), np.arange(995, 1045, step).round(1)
    with pytest.warns(ReadingWarning, match="Interpolated"):
        new = schema.read(write(forms(axis)[layout]))
    assert_allclose(new.values[:, 0], [np.interp(AXIS, axis, row) for row in spectra(axis=axis)])
    for short in (np.arange(1011, 1060, step), np.arange(980, 1080, 20)):
        with pytest.raises(UserError, match="1000 to 1038"):
            schema.read(write(forms(short)[layout]))


def test_the_axis_keeps_its_name_and_unit(write):
    def named(form, **columns):
        frame = sheet(**columns).rename(columns=lambda x: x if x in columns else form.format(x))
        return read(write(csv(frame)))

    found = [
        named("{} nm"),
        named("{} cm-1"),
        named("{}"),
        named("{}", **{"Sample/Wavenumber": WOODS}),
    ]
    assert [(data.axis_name, data.axis_unit) for data in found] == [
        ("wavelength", "nm"),
        ("wavenumber", "cm-1"),
        ("spectral position", ""),
        ("wavenumber", ""),
    ]
    with pytest.raises(UserError, match=r"1038 nm.*1038 cm-1"):
        Schema.of(found[0]).conform(found[1])


@pytest.mark.parametrize("each", [1, 3])
def test_a_folder_of_an_instruments_files(tmp_path, each):
    sound = np.random.default_rng(0).normal(size=(2 * each, 200)).astype(np.float32)
    for number, values in enumerate(sound):
        wavfile.write(tmp_path / f"{['hiss', 'hum'][number // each]}_{number}.wav", 8000, values)
    data = read(tmp_path, names="{label}_*" if each == 1 else None)
    assert isinstance(data, Stream) == (each == 1)
    assert_array_equal(data.values.ravel(), sound.ravel())
    assert (data.classes.tolist(), data.roles.step) == (["hiss", "hum"], 1 / 8000)


def refused_within(path, message, megabytes):
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=message):
            read(path)
        return tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_limits_are_checked_before_the_memory_is_spent(write, tmp_path, monkeypatch):
    for first in ("1", "a"):
        assert refused_within(write(f"{first}{',1' * 1_000_001}\n" * 2), "1,000,002 columns", 40)
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (250_001, 1000)}
        np.lib.format.write_array_header_1_0(file, header)
    assert refused_within(tmp_path / "a.npy", "limit is 250,000,000", 10)
    assert refused_within(write(gzip.compress(b"1,2\n" * 3_000_000)), "cases", 60)
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000_000)
    assert refused_within(write(gzip.compress(b"a,2\n" * 20_000_000, 1)), "limit is 1,000,000", 60)
