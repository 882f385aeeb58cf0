import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl_ts.data import describe, read, require_labels
from automl_ts.errors import UserError
from automl_ts.pipeline.problem import Problem

SHEET = """\
sample,replicate,variety,900,902.5,905,907.5
S1,1,Café,0.5,-0.25,1200.5,3
S1,2,Café,0.75,0.25,1.5,-3
S2,1,Robusta,1.5,0.125,2.5,1
S2,2,Robusta,1.25,0.5,3.5,2
S3,1,Café,2.5,0.75,4.5,0
S3,2,Café,2.25,1,5.5,4
"""
VALUES = np.loadtxt(io.StringIO(SHEET), delimiter=",", skiprows=1, usecols=(3, 4, 5, 6))
LABELS = ["Café", "Café", "Robusta", "Robusta", "Café", "Café"]
NAMES, BODY = SHEET.split("\n", 1)
EUROPEAN = SHEET.replace(",", ";").replace(".", ",")


def assert_is_the_sheet(data):
    assert_array_equal(data.values[:, 0], VALUES)
    assert data.labels.tolist() == LABELS
    assert data.axis.tolist() == [900, 902.5, 905, 907.5]
    assert data.groups.tolist() == data.ids.tolist() == ["S1", "S1", "S2", "S2", "S3", "S3"]


def test_metadata_is_told_from_signal_and_the_roles_are_printed(write):
    data = read(write(SHEET))
    assert_is_the_sheet(data)
    short = describe(data).short()
    assert "label: 'variety'" in short
    assert "ignored: 'replicate'" in short
    assert "same 'sample' stay in one fold" in short


SAVED = {
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200,5", "1.200,5"),
    "thousands commas": SHEET.replace("1200.5", '"1,200.5"'),
    "tabs": SHEET.replace(",", "\t"),
    "aligned with spaces": SHEET.replace(",", "   "),
    "spaces after commas": SHEET.replace(",", ", "),
    "windows": SHEET.replace("\n", "\r\n").encode("cp1252"),
    "old mac": SHEET.replace("\n", "\r"),
    "byte order mark": SHEET.encode("utf-8-sig"),
    "utf-16": SHEET.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(SHEET.encode()),
    "title": f"Harvest 2024\nOperator,Ann\n\n{SHEET}",
    "padded title": f"Harvest 2024,,,,,,\n{SHEET}",
    "sep line": f"sep=;\n{EUROPEAN}",
    "units row": f"{NAMES}\n,,,AU,AU,AU,AU\n{BODY}",
    "merged header": f"sample,replicate,variety,,,,\n,,,900,902.5,905,907.5\n{BODY}",
    "units in names": f"sample,replicate,variety,900 nm,902.5 nm,905 nm,907.5 nm\n{BODY}",
    "R's names": f"sample,replicate,variety,X900,X902.5,X905,X907.5\n{BODY}",
    "blank rows and total": SHEET.replace("\nS2,1", "\n,,,,,,\n\nS2,1") + "Total,,,1,2,3,4\n",
    "trailing separator": SHEET.replace("\n", ",\n"),
    "typographic minus": SHEET.replace("-", "−"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(SHEET.splitlines())),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_other_ways_of_saving_give_the_same_result(write, content):
    assert_is_the_sheet(read(write(content)))


def test_excel_parquet_and_dataframes(tmp_path):
    frame = pd.read_csv(io.StringIO(SHEET))
    frame.to_parquet(tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("scans")
    header = [*frame.columns[:3], *map(float, frame.columns[3:])]
    for row in (["Harvest"], [], header, *frame.to_numpy().tolist()):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in (frame, frame.set_index("sample"), tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        assert_is_the_sheet(read(source))


def test_a_second_header_of_numbers_is_no_case(write):
    values = np.random.default_rng(0).random((4, 10)).round(3)
    wavelengths = np.arange(1000, 1100, 10)
    rows = [("nm", wavelengths), ("1/cm", 1e7 / wavelengths), *zip("abcd", values, strict=True)]
    data = read(write("".join(f"{name};{';'.join(map(str, row))}\n" for name, row in rows)))
    assert_array_equal(data.values[:, 0], values)
    assert data.ids.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.125", "inf", r"data.csv: Row 4, column '902.5': 'inf' is not a finite number"),
        ("0.125", "#DIV/0!", r"Row 4, column '902.5': '#DIV/0!'.*leave it blank"),
        ("2,Robusta", "2,", r"Row 5, column 'variety': the label is blank"),
        ("0.125", "0,125", r"Row 4 has 8 cells, but there are 7"),
        ("S2,1", '"S2,1', r"stray quotation mark"),
    ],
)
def test_a_bad_cell_is_named(write, old, new, message):
    with pytest.raises(UserError, match=message):
        read(write(SHEET.replace(old, new)))


def test_rows_are_numbered_as_in_the_file(write):
    with pytest.raises(UserError, match="Row 7, column '905'"):
        read(write("Title\n\n" + SHEET.replace("\nS2,1", "\n\nS2,1").replace("2.5,1", "x,1")))


def test_a_comma_that_could_be_either_mark_is_refused(write):
    with pytest.raises(UserError, match="decimals or thousands"):
        read(write("label\t1\t2\t3\na\t1,234\t2\t1\nb\t5\t6\t2\n"))


def test_labels_stay_as_written(write):
    text = "label,t1,t2,t3\n01,1,5,2\n1,3,1,2\nTrue,0,4,1\nNA,2,2,9\n"
    assert read(write(text)).labels.tolist() == ["01", "1", "True", "NA"]


def test_a_rare_spelling_is_merged_but_common_ones_and_pythons_are_kept(write):
    def frame(labels):
        return pd.DataFrame({"label": labels, "1": 0.5, "2": 0.1, "3": 0.7})

    slip = frame(["arabica"] * 3 + ["Arabica ", "b"])
    data = read(write(slip.to_csv(index=False)))
    assert data.classes.tolist() == ["arabica", "b"]
    assert "'Arabica' as 'arabica'" in data.notes[-1]
    assert len(read(slip).classes) == 3
    assert read(write(frame(list("aaAA")).to_csv(index=False))).classes.tolist() == ["A", "a"]


def test_two_possible_labels_are_named_and_not_guessed(write):
    path = write("origin,roast,1,2,3\n" + "a,x,1,5,2\nb,x,2,1,2\na,y,3,1,4\nb,y,1,1,0\n")
    with pytest.raises(UserError, match=r"--label origin +2 classes.*\n +--label roast +2 classes"):
        require_labels(read(path))
    assert read(path, label="roast").labels.tolist() == list("xxyy")
    with pytest.raises(UserError, match="Did you mean 'roast'"):
        read(path, label="raost")


def test_a_continuous_target_is_regression(write):
    data = read(write("fat,1,2,3\n22.5,1,5,2\n8.1,2,1,2\n40.2,3,1,4\n"), label="fat")
    assert (data.task, data.labels.tolist()) == ("regression", [22.5, 8.1, 40.2])


def test_groups_that_are_the_classes_stop_the_fit_unless_turned_off(write):
    path = write(SHEET.replace("S3", "S1"))
    with pytest.raises(UserError, match="--group none"):
        Problem.of(read(path))
    assert read(path, group="none").groups is None


def test_replicates_are_grouped_whatever_their_column_is_called(write):
    rows = [f"tree {n // 2},{'ab'[n // 4]},{n},0.5,0.1\n" for n in range(8)]
    data = read(write("Probe,class,1,2,3\n" + "".join(rows)))
    assert data.roles.group == "Probe"


def test_channels_side_by_side(write):
    data = read(write("x_1,y_1,x_2,y_2,x_3,y_3,class\n1,4,2,5,3,6,a\n0,7,0,8,0,9,b\n"))
    assert data.channels == ("x", "y")
    assert data.values.tolist() == [[[1, 2, 3], [4, 5, 6]], [[0, 0, 0], [7, 8, 9]]]


def test_a_range_of_columns_and_an_ignored_one(write):
    assert read(write(SHEET), channels="902.5..907.5").axis.tolist() == [902.5, 905, 907.5]
    assert read(write(SHEET), ignore="905,replicate").axis.tolist() == [900, 902.5, 907.5]


@pytest.mark.parametrize(
    "text", ["a,.5,.1,.7\nb,.2,.9,.3\n" * 2, ".5,.1,.7,0\n.2,.9,.3,1\n" * 2], ids=["first", "last"]
)
def test_without_a_header_the_label_is_at_one_end(write, text):
    data = read(write(text))
    assert data.values[:, 0].tolist() == [[0.5, 0.1, 0.7], [0.2, 0.9, 0.3]] * 2
    assert len(data.classes) == 2


def test_short_rows_are_shorter_cases(write):
    data = read(write("label,t1,t2,t3,t4\na,1,2,3,4\nb,5,6\na,7,,9\n"))
    assert data.lengths.tolist() == [4, 2, 3]


COLUMNS = "wavelength,S1,S2,S3\n{}900,1,2,3\n902,4,5,6\n904,7,8,9.5\n"


@pytest.mark.parametrize("labels", ["a,b,a", "1,2,1"])
def test_spectra_in_columns_with_a_row_of_labels(write, labels):
    data = read(write(COLUMNS.format(f"variety,{labels}\n")))
    assert data.values[:, 0].tolist() == [[1, 4, 7], [2, 5, 8], [3, 6, 9.5]]
    assert (data.ids.tolist(), data.axis.tolist()) == (["S1", "S2", "S3"], [900, 902, 904])
    assert data.labels.tolist() == labels.split(",")


def test_spectra_in_columns_with_a_label_table(write):
    labels = write("name,kind\nS3,c\nS1,a\nS2,b\nS9,z\n", "key.csv")
    assert read(write(COLUMNS.format("")), labels=labels).labels.tolist() == list("abc")


def test_a_label_table_that_pandas_wrote_from_a_series(write):
    labels = write(pd.Series({"S1": "a", "S2": "b", "S3": "c"}, name="kind").to_csv(), "key.csv")
    assert read(write(COLUMNS.format("")), labels=labels).labels.tolist() == list("abc")


def test_a_label_table_whose_first_row_is_all_numbers(write):
    labels = write("name,kind\n7,1\nS1,a\nS2,b\nS3,c\n", "key.csv")
    assert read(write(COLUMNS.format("")), labels=labels).labels.tolist() == list("abc")


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
def test_a_sheet_of_many_wavelengths(write, sep, decimal):
    values = np.random.default_rng(0).random((4, 60))
    values[3, 7] = np.nan
    frame = pd.DataFrame(values, columns=range(900, 960)).assign(label=["01", "02"] * 2)

    def saved(gap):
        return write(frame.to_csv(sep=sep, decimal=decimal, na_rep=gap, index=False) + "\n")

    for gap in ("", "n/a"):
        data = read(saved(gap))
        assert_array_equal(data.values[:, 0], values)
        assert data.labels.tolist() == ["01", "02"] * 2
    for bad in ("oops", "inf"):
        with pytest.raises(UserError, match=f"Row 5, column '907': '{bad}'"):
            read(saved(bad))


def test_a_file_that_is_parsed_in_pieces_loses_no_row(write):
    padding = "x" * 10_000
    rows = "".join(f"{'ab'[n % 2]},{padding},{n},0.5,0.25\r\n" for n in range(1000))
    data = read(write(f"label,remark,1,2,3\r\n{rows}"))
    assert data.values[:, 0, 0].tolist() == list(range(1000))
