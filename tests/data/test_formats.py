"""Each parser returns what was written, and answers damage with our own error."""

import gzip
import io
import subprocess
import sys
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from automl_ts.data import Schema, describe, limits, read
from automl_ts.data.extract import CODES
from automl_ts.errors import UserError

quick = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def joined(series, mark=",", gap="?"):
    return mark.join(gap if np.isnan(value) else repr(float(value)) for value in series)


def ucr(values, labels, mark="\t"):
    rows = zip(values, labels, strict=True)
    return "".join(f"{label:.7e}{mark}{joined(case[0], mark, 'NaN')}\n" for case, label in rows)


def ts(values, labels, timed=False):
    def series(row):
        cells = joined(row).split(",")
        stamped = (f"(2024-01-01 00:0{n}:00,{cell})" for n, cell in enumerate(cells))
        return ",".join(stamped if timed else cells)

    rows = [f"{':'.join(map(series, v))}:{y}\n" for v, y in zip(values, labels, strict=True)]
    return f"#\n@problemName a\n@timeStamps {timed}\n@classLabel true 1 2\n@data\n{''.join(rows)}"


def arff(values, labels, relational=False):
    names = "".join(f"@attribute a{n} numeric\n" for n in range(values.shape[2]))
    cells = [joined(case[0]) for case in values]
    if relational:
        names = f"@attribute 'the bag' relational\n{names}@end 'the bag'\n"
        cells = ["'" + "\\n".join(map(joined, case)) + "'" for case in values]
    rows = "".join(f"{cell},{label}\n" for cell, label in zip(cells, labels, strict=True))
    return f"% note\n@RELATION a\n{names}@attribute kind {{1,2}}\n@DATA\n{rows}"


def wide(values, labels):
    return pd.DataFrame(values[:, 0], columns=900 + np.arange(values.shape[2])).assign(label=labels)


def long(values, labels):
    case, tick = np.divmod(np.arange(values[:, 0].size), values.shape[2])
    frame = pd.DataFrame({"id": case, "time": tick / 10, "label": np.array(labels)[case]})
    return frame.assign(a=values[:, 0].ravel(), b=values[:, 1].ravel()).to_csv(index=False)


def npz(values, labels):
    np.savez_compressed(file := io.BytesIO(), X=values, y=labels)
    return file.getvalue()


def xlsx(values, labels):
    wide(values, labels).to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


# Each format's writer, and the number of channels that it holds.
FORMATS = {
    "ucr": (ucr, 1),
    "old ucr": (lambda *data: ucr(*data, mark="  "), 1),
    "gzipped ucr": (lambda *data: gzip.compress(ucr(*data, mark=",").encode(), mtime=0), 1),
    "ts": (ts, 2),
    "timed ts": (lambda *data: ts(*data, timed=True), 2),
    "arff": (arff, 1),
    "relational arff": (lambda *data: arff(*data, relational=True), 2),
    "wide": (lambda *data: wide(*data).to_csv(index=False), 1),
    "european": (lambda *data: wide(*data).to_csv(index=False, sep=";", decimal=","), 1),
    "long": (long, 2),
    "npz": (npz, 2),
    "parquet": (lambda *data: wide(*data).rename(columns=str).to_parquet(), 1),
}


@st.composite
def cases(draw):
    shape = (draw(st.integers(2, 4)), 2, draw(st.integers(5, 7)))
    numbers = st.floats(-1e30, 1e30).filter(lambda number: number not in CODES)  # Those are gaps.
    values = draw(arrays(float, shape, elements=numbers | st.just(np.nan)))
    # Known, varying ends keep gaps apart from padding, and channels apart from metadata.
    values[:, :, :2], values[:, :, -1] = (7.5, -2.5), 0.5
    return values, [1 + number % 2 for number in range(len(values))]


@pytest.mark.parametrize("name", FORMATS)
@settings(quick, max_examples=12)
@given(data=cases())
def test_round_trip(write, name, data):
    writer, channels = FORMATS[name]
    result = read(write(writer(*data), "data"))
    assert_array_equal(result.values, data[0][:, :channels])
    assert result.labels.tolist() == list(map(str, data[1]))


WRITERS = {name: writer for name, (writer, _) in FORMATS.items()} | {"xlsx": xlsx}
SCRAPS = [
    b"",
    b"\n",
    b",",
    b";",
    b":",
    b'"',
    b"'",
    b" ",
    b"\0",
    b"\xff",
    b"1e999",
    b"-",
    b"(",
    b"@",
]


@pytest.mark.parametrize("name", WRITERS)
def test_damage_gives_a_result_or_our_own_error(write, name):
    content = WRITERS[name](np.random.default_rng(0).random((4, 2, 5)).round(2), [1, 2, 1, 2])
    whole = write(content, "data").read_bytes()
    schema = Schema.of(read(write(whole, "data")))
    edit = st.tuples(st.integers(0, len(whole)), st.integers(0, 40), st.sampled_from(SCRAPS))

    @settings(quick, max_examples=25)
    @given(st.lists(edit, min_size=1, max_size=3))
    def check(edits):
        raw = whole
        for start, size, scrap in edits:
            raw = raw[:start] + scrap + raw[start + size :]
        for reader in (read, schema.read):
            with suppress(UserError):
                data = reader(write(raw, "data"))
                assert describe(data).cases == len(data.ids) == len(data.lengths)
                assert not np.isinf(data.values).any()

    check()


def test_nan_at_the_end_is_padding_only_where_lengths_differ_as_a_rule(write):
    assert read(write("1\t5\t1\t7\n2\t3\tNaN\tNaN\n1\t4\t2\tNaN\n")).lengths.tolist() == [3, 1, 2]
    assert read(write("1\t5\t1\t7\n2\t3\t0\t9\n1\t4\t2\tNaN\n")).lengths.tolist() == [3, 3, 3]


def test_ts_with_unequal_lengths_and_no_labels(write):
    data = read(write("@classLabel false\n@data\n1,2,3:4,5\n6:7\n", "a.ts"))
    assert (data.labels, data.lengths.tolist()) == (None, [3, 1])


def test_a_header_of_numbers_alone_is_no_case(write):
    data = read(write("900,902,904\n1,5,2\n3,1,4\n"))
    assert (data.labels, data.values.shape) == (None, (2, 1, 3))


def test_npy_is_read_without_pickle(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    assert_array_equal(read(tmp_path / "a.npy").values[:, 0], np.eye(3))
    np.save(tmp_path / "y.npy", [2.0, 1.0, 2.0])
    assert read(tmp_path / "a.npy", labels=tmp_path / "y.npy").labels.tolist() == ["2", "1", "2"]
    np.save(tmp_path / "b.npy", np.array([{}], dtype=object))
    with pytest.raises(UserError, match="cannot be read"):
        read(tmp_path / "b.npy")


def test_limits(write, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(UserError, match="1,048,576 rows"):
        read(write(file.getvalue(), "far.xlsx"))
    monkeypatch.setattr(limits, "MAX_CASES", 2)
    with pytest.raises(UserError, match="3 cases, and the limit is 2"):
        read(write("1\t5\t1\n" * 3))
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    for packed in (gzip.compress(b"1,2\n" * 1000), npz(np.zeros((2, 999)), [1, 2])):
        with pytest.raises(UserError, match="decompressed, and the limit is 1,000"):
            read(write(packed))


def test_a_missing_or_empty_file_is_named(write, tmp_path):
    with pytest.raises(UserError, match=r"absent.csv: .*No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(UserError, match=r"data.csv: It is empty"):
        read(write(""))


def test_arrays_and_archives_need_neither_pandas_nor_pyarrow(write):
    code = (
        "import sys; from automl_ts.data import *;"
        "Schema.of(read(sys.argv[1])).conform(as_dataset([[1, 2]]));"
        "print({'pandas', 'pyarrow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write("1\t5\t1\n2\t0\t3\n")]
    assert subprocess.check_output(command, text=True).strip() == "set()"
