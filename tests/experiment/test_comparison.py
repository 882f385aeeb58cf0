from dataclasses import astuple
from xml.etree import ElementTree

import openpyxl
import pytest

from automl_ts.errors import UserError
from automl_ts.experiment.comparison import compare
from automl_ts.experiment.outputs import score_table, write_comparison

WIDE = "dataset,A,B,C\nx,0.9,0.8,0.7\ny,0.6,0.6,0.5\nz,0.5,0.7,0.9\n"
HEADER = "study,dataset,arm,seed,status,accuracy,log_loss,classes,error\n"
TIDY = f"""{HEADER}s,x,ours,0,complete,0.9,0.2,2,
s,x,ours,1,Complete.,1.0,0.4,2,
s,y,ours,0,complete,0.6666666666666666,0.5,3,
s,y,ours,1,failed,,,,"Out of memory; see
the log"
s,z,ours,0,missing,,,,
s,x,plain,0,complete,0.5,0.7,2,
s,y,plain,0,complete,0.9,0.6,3,
"""


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_a_small_table_by_hand(table):
    classes = table("Name,ID,Class\nZ,1,5\nx,2,2\ny,3,4\n", "classes.csv")
    found = compare(table(WIDE), classes=classes)

    assert [standing.method for standing in found.standings] == ["A", "B", "C"]
    assert astuple(found.standings[0])[1:] == pytest.approx(
        (2 / 3, 2, 1, 5.5 / 3, 4.5 ** (1 / 3), (0.1 / 2 + 0.4 / 4 + 0.5 / 5) / 3, 0)
    )
    assert astuple(found.pairs[0]) == pytest.approx(("A", "B", 1, 1, 1, -0.1 / 3, 1, 1))
    assert found.results.notes == []


@pytest.mark.parametrize(
    "text",
    [
        "dataset;A;B;C\r\nx;0,9;0,8;0,7\r\n;;;\r\ny;0,6;0,6;0,5\r\nz;0,5;0,7;0,9\r\n",
        "\ufeff\nTable 2\n\nData set\tA\tB\tC\nx\t90\t80\t70\ny\t60\t60\t50\nz\t50\t70\t90\n",
        ",A,B,C,\nx, 90%,80.0 %,0.7,\ny,60%,0.6,0.5,\nz,50%,70%,0.9,\nAvg. rank,1.8,1.8,2.3,\n",
        ",name,Length,A,B,C\n0,x,500,.9,.8,.7\n1,y,24,.6,.6,.5\n2,z,96,.5,.7,.9\n",
        "dataset,seed,A,B,C\nx,0,1,.8,.7\nx,1,.8,.8,.7\ny,0,.6,.6,.5\nz,0,.5,.7,.9\n",
        f"Résumé\nAuthor;Zoë\n\n{WIDE.replace(',', ';').replace('.', ',')}".encode("cp1252"),
        WIDE.replace(",", "\t").encode("utf-16"),
        "dataset,A,B,C,Remarks\nx,0.9,0.8,0.7,checked\ny,0.6,0.6,0.5,\nz,0.5,0.7,0.9,\n",
        WIDE + "x,0.9,0.8,0.7\n",
    ],
)
def test_other_ways_of_saving_give_the_same_result(table, text):
    found, clean = compare(table(text, "saved.csv")).results, compare(table(WIDE)).results

    assert (found.datasets, found.methods) == (clean.datasets, clean.methods)
    assert found.values == pytest.approx(clean.values)


def test_thousands_are_not_read_as_decimals(table):
    def variables(text):
        return compare(table(text, "variables.csv"), metric="variables").results.values.tolist()

    assert variables('dataset,A,B\nx,"9,996",12.5\n') == [[9996, 12.5]]
    with pytest.raises(UserError, match="decimals or thousands"):
        variables('dataset,A,B\nx,"9,996",12\n')


def test_results_are_never_taken_for_a_header_nor_names_for_results(table):
    found = compare(table("dataset,10,60\nx,90%,80%\ny,0.6,0.6\nz,0.5,0.7\n")).results

    assert (found.datasets, found.methods) == (["x", "y", "z"], ["10", "60"])


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["dataset", "A", "B"], [], ["x", 0.9, 1]):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")

    assert compare(tmp_path / "table.xlsx").results.values.tolist() == [[0.9, 1]]


def test_a_study_beside_a_published_table(table, tmp_path):
    table(TIDY, "results.csv")
    published = table("dataset,HC2,Other\nX,0.9,\ny,0.666667,\nz,0.8,0.1\nw,0.7,0.1\n")
    found = compare([tmp_path, published], methods=["ours", "HC2"], skip_failed=True)

    assert found.results.values[:, 0] == pytest.approx([0.95, 2 / 3])
    assert astuple(found.pairs[0])[:5] == ("ours", "HC2", 1, 1, 0)
    assert found.standings[0].per_class_error == pytest.approx((0.05 / 2 + 1 / 9) / 2)
    assert found.results.left_out == {"z": ["ours"], "w": ["ours"]}
    assert found.results.notes == [
        "Left out for ours: 1 failed run, on 'y'.",
        "Left out for ours: 1 missing run, on 'z'.",
        "Left out 2 data sets with no result from 'ours': 'z', 'w'.",
    ]


@pytest.mark.parametrize(("printed", "ties"), [("0.667", 1), ("0.666", 0), ("0.7", 0)])
def test_a_tie_is_what_rounding_explains(table, printed, ties):
    paths = [table(TIDY, "results.csv"), table(f"dataset,paper\ny,{printed}\n")]
    assert compare(paths, methods=["ours", "paper"], skip_failed=True).pairs[0].ties == ties


@pytest.mark.parametrize(("metric", "mean"), [("accuracy", (0.95 + 2 / 3) / 2), ("log_loss", 0.4)])
def test_a_failed_run_lowers_the_rank_but_is_never_a_score(table, metric, mean):
    more = "s,w,ours,0,failed,,,,\ns,v,ours,0,failed,,,,\ns,v,plain,0,complete,0.1,9,2,\n"
    found = compare(table(TIDY + more), metric=metric)
    plain, ours = found.standings

    assert found.results.datasets == ["x", "y", "v"]
    assert (ours.mean, ours.rank, ours.failed_runs) == pytest.approx((mean, 5 / 3, 2))
    assert plain.mean == pytest.approx(0.7 if metric == "accuracy" else 0.65)
    assert "Ranked last for ours: 2 failed runs, on 'y', 'v'." in found.results.notes
    cells = score_table(found.results)["ours"]
    assert (cells["v"], cells["y"][-10:]) == ("failed", "(1 failed)")


def test_a_method_that_always_fails_has_no_mean(table, tmp_path):
    found = compare(table(f"{HEADER}s,x,a,0,failed,,,2,\ns,x,b,0,complete,0.5,,2,\n"))
    assert [(s.method, s.mean) for s in found.standings] == [("b", None), ("a", None)]
    assert len(write_comparison(found, tmp_path / "out")) == 6


def test_the_benchmarks_own_metric_is_the_default(table):
    text = "dataset,arm,metric,accuracy,f1_macro\nx,a,f1_macro,0.9,0.4\nx,b,f1_macro,0.8,0.7\n"
    own = table(text, "results.csv")
    assert compare(own).standings[0].method == "b"
    assert compare([own, table("dataset,c\nx,0.5\n")]).results.metric == "accuracy"


def test_the_table_of_scores_has_means_and_deviations_and_keeps_names_as_text(table, tmp_path):
    rows = "[a]_1,=b&c,0,0.9\n[a]_1,=b&c,1,1.0\n[a]_1,d,0,0.5\n"
    found = compare(table("dataset,arm,seed,accuracy\n" + rows))
    for _ in range(2):
        sheet, latex, *_ = write_comparison(found, tmp_path / "out")
    header, row = sheet.read_text("utf-8-sig").splitlines()
    assert header.endswith(",'=b&c,d")
    assert row == "[a]_1,0.9500 ± 0.0707,0.5000"
    assert r"=b\&c & d" in latex.read_text()
    assert r"{[a]\_1} & 0.9500 $\pm$ 0.0707 & 0.5000" in latex.read_text()
    sheet.write_text("My own scores")
    with pytest.raises(UserError, match=r"scores\.csv"):
        write_comparison(found, tmp_path / "out")


def test_logarithmic_axes_are_typeset_and_names_are_not(table, tmp_path):
    found = compare(table("dataset,$a$,b\x1b\nx,0.1,0.2\ny,300,200\n", "rmse.csv"))
    write_comparison(found, tmp_path)
    texts = [
        text.strip() for text in ElementTree.parse(tmp_path / "pairwise.svg").getroot().itertext()
    ]
    assert [text for text in texts if "$" in text] == ["$a$"]


def test_a_lower_log_loss_wins(table):
    found = compare(table(TIDY), metric="log_loss", skip_failed=True)

    assert astuple(found.standings[0]) == pytest.approx(("ours", 0.4, 2, 2, 1, 1, None, 0))
    assert found.pairs[0].wins == 2


def test_one_arm_of_two_studies_is_not_pooled(table):
    short = table(f"{HEADER}short,x,default,0,complete,0.7,,,\n", "a.csv")
    long = table(f"{HEADER}long,x,default,1,complete,0.9,,,\n", "b.csv")
    found = compare([short, long], methods=["default"])

    assert [s.method for s in found.standings] == ["default (long)", "default (short)"]


def test_a_method_without_results_does_not_empty_the_comparison(table):
    results = compare(table("dataset,A,B,C\nx,0.9,–,0.7\n")).results

    assert results.methods == ["A", "C"]
    assert results.notes == ["Left out, with no result at all: 'B'."]


def test_of_many_methods_the_first_meets_the_rest_strongest_first(table):
    found = compare(table("dataset,A,B,C,D,E,F,G\nx,.5,.1,.2,.3,.4,.6,.7\n"))

    assert len(found.pairs) == 21
    assert [p.first + p.second for p in found.leading_pairs] == ["AG", "AF", "AE", "AD", "AC", "AB"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "It is empty"),
        ("dataset,A,B\n", {}, "no rows of data"),
        ("dataset,A\nx,0.5\n", {}, "only A has"),
        ("dataset,A,B\nx,0.5,\ny,,0.5\n", {}, "No data set has a result from every method"),
        ("dataset,A,B\nx,0,5,0,6\n", {}, "Row 2 has 5 cells"),
        ("dataset,A,B\nx,0.5,0.6,0.7\n", {}, "should name the data sets"),
        ("dataset,A,\nx,0.5,0.6\n", {}, "no method's name"),
        ("dataset,A,A\nx,0.5,0.6\n", {}, "two different results of A on x"),
        (WIDE.replace("0.8", "O.8"), {}, "Row 2, column 'B': 'O.8' is not a finite number"),
        (WIDE.replace("0.8", "inf"), {}, "is not a finite number"),
        (WIDE.replace("0.8", "8"), {}, "Row 2, column 'B': '8' is out of range"),
        (WIDE.replace("y", ""), {}, "Row 3, column 'dataset'"),
        (WIDE, {"methods": ["A", "D"]}, "no method 'D'"),
        (WIDE, {"metric": "log_loss"}, "read as accuracy"),
        (WIDE, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (WIDE, {"alpha": 5}, "alpha"),
        (WIDE, {"classes": "absent.csv"}, "absent.csv: It cannot be read"),
        (TIDY, {"metric": "fit_seconds"}, "no column 'fit_seconds'"),
    ],
)
def test_mistakes_are_named(table, text, options, message):
    with pytest.raises(UserError, match=message):
        compare(table(text), **options)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_a_file_of_another_kind_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x89PNG\r\n")
    with pytest.raises(UserError, match=name):
        compare(tmp_path / name)
