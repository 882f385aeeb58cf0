import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from automl_ts.data import Question, ReadingWarning, Schema, read, require_labels
from automl_ts.data.roles import migrated_roles
from automl_ts.errors import UserError
from tests.data.tables import AXIS, as_cases, choices, csv, motion, sheet, spectra

WOODS = ["elm"] * 6 + ["oak"] * 6


@pytest.fixture
def folder(write, tmp_path):
    """Write twelve spectra under a pattern of paths, and give their folder."""

    def folder(name="{wood}/s{n}.txt", above="", below="", mark="\t", axis=AXIS):
        for n, (wood, values) in enumerate(zip(WOODS, spectra(), strict=True)):
            rows = "".join(f"{x}{mark}{y}\n" for x, y in zip(axis, values, strict=True))
            fields = {"wood": wood, "n": n, "piece": n // 2, "anew": n // 2 % 3, "scan": n % 2}
            path = name(n, wood) if callable(name) else name.format(**fields)
            write(above.format(**fields) + rows + below, f"all/{path}")
        return tmp_path / "all"

    return folder


def assert_spectra(data, groups=None):
    assert_array_equal(data.values[:, 0], spectra())
    assert data.labels.tolist() == WOODS
    assert (data.groups if data.groups is None else len(set(data.groups))) == groups


PATHS = {
    "{wood}/s{n}.dpt": None,
    "{wood}/scan.{n}": None,
    "data/{wood}/{n}": None,
    "{wood}_{n}.csv": None,
    "{wood}{n}.asc": None,
    "{wood} {n} 20240101.txt": None,
    "{n:02}-{wood}.txt": None,
    "{wood}/piece{piece}/scan{scan}.csv": 6,
    "{wood}/piece{anew}/scan{scan}.csv": 6,
    "{wood}{anew}_{scan}.txt": 6,
    "{wood}_{anew}_{scan}.txt": 6,
    "{wood}/subject{piece}_{scan}.txt": 6,
    "subject{piece}/{wood}/{scan}.txt": 6,
    "S{piece}_{wood}_{scan}.txt": 6,
}


@pytest.mark.parametrize(("name", "groups"), PATHS.items())
def test_the_class_and_the_group_in_a_path(folder, name, groups):
    data = read(path := folder(name))
    assert_spectra(data, groups)
    assert_spectra(Schema.of(data).read(path), groups)
    assert_spectra(read(path, **data.roles.as_options()), groups)


def test_a_split_is_no_class(folder):
    path = folder(lambda n, wood: f"{'train' if n % 3 else 'test'}/{wood}/{n}.txt")
    with pytest.raises(Question, match="split into") as asked:
        read(path)
    data, pooled = (read(path, **choice) for choice in choices(asked.value))
    assert (len(data), len(pooled), data.classes.tolist(), data.groups) == (
        8,
        12,
        ["elm", "oak"],
        None,
    )
    assert Schema.of(data).read(path / "test").labels.tolist() == ["elm", "elm", "oak", "oak"]


@pytest.mark.parametrize("form", ["{}/{}/{}.txt", "{}/{}_{}.txt", "{}_{}_{}.txt"])
def test_two_parts_that_could_be_the_class_are_asked_about(folder, form):
    path = folder(lambda n, wood: form.format(["ann", "bob", "cy"][n % 3], wood, n))
    with pytest.raises(UserError, match="What should be predicted") as asked:
        require_labels(read(path))
    classes = [read(path, **choice).classes.tolist() for choice in choices(asked.value)]
    assert classes[:2] == [["ann", "bob", "cy"], ["elm", "oak"]]


def test_no_class_vanishes_for_its_extension(folder, write):
    path = folder(lambda n, wood: f"{wood}/s{n}.{'dpt' if wood == 'elm' else 'txt'}")
    write(b"\x89PNG\r\n" + bytes(range(256)), "all/oak/plot.png")
    write("Measured by Ann\nin March\n", "all/notes.md")
    write("", "all/oak/s99.txt")
    with pytest.warns(ReadingWarning) as heard:
        assert_spectra(read(path))
    told = " ".join(str(warning.message) for warning in heard)
    assert all(name in told for name in ("plot.png", "notes.md", "s99.txt"))


AROUND = {
    "settings": (
        "Mode:,scan,,\nOffsets:,-1.5,0.08,{n}\nPoints:,20,,\nWavelength (nm),Abs\n",
        "",
        ",",
    ),
    "keys and values": ("#Acq. time (s)=\t{n}\n#Laser=\t532 nm\n#Unit=1/cm\n", "", "\t"),
    "bare settings": (
        "TITLE\ts{n}\nXUNITS\tNM\nNPOINTS\t20\nXYDATA\n",
        "\n[Comments]\nUser\tAnn\n",
        "\t",
    ),
    "settings over names": ("Name,s{n}\nDate,2024-01-0{scan}\nnm,Abs\n", "", ","),
    "markers": ("Data from s{n}\nPixels: 20\n>>>>>Begin<<<<<\n", ">>>>>End<<<<<\n", "\t"),
    "a long preamble": ("".join(f"Key{n}: {n}\n" for n in range(300)), "", " "),
    "numpy's header": ("# wavelength absorbance\n", "", " "),
    "the sample's name": ("Wavelength;s{n}\n", "", ";"),
}


@pytest.mark.parametrize(("above", "below", "mark"), AROUND.values(), ids=AROUND)
def test_the_table_is_found_by_its_body(folder, above, below, mark):
    data = read(path := folder(above=above, below=below, mark=mark))
    assert_spectra(data)
    assert_array_equal(data.axis, AXIS)
    assert_array_equal(Schema.of(data).read(path / "oak/s7.txt").values[0, 0], spectra()[7])


def test_an_axis_under_an_unknown_name_is_no_channel(folder):
    data = read(folder(above="delta\tdata\n", axis=np.linspace(-240, 1700, 20).round(2)))
    assert (data.channels, data.axis_name, data.axis[0]) == (("data",), "delta", -240)


def test_a_first_row_that_happens_to_fall_is_data(write):
    frame = motion(20, list("abcdef"))
    write(csv(frame, header=False), "all/a/1.csv")
    frame.loc[0] = [9.7, 4.1, 3.2, 0.4, 0.1, -0.6]
    assert read(write(csv(frame, header=False), "all/b/1.csv").parents[1]).lengths.tolist() == [
        20,
        20,
    ]


def trials(seed):
    return motion(160, seed=seed).assign(trial=np.repeat(range(8), 20))


@pytest.mark.parametrize("form", ["id", "no header", "blank lines"])
def test_many_recordings_in_each_file(write, form):
    for seed, name in enumerate(["shake", "tap"]):
        text = csv(trials(seed), header=form == "id")
        if form == "blank lines":
            blocks = trials(seed).groupby("trial")
            text = "\n".join(csv(block.iloc[:, :3], header=not n) for n, block in blocks)
        path = write(text, f"all/{name}.csv").parent
    data = read(path)
    assert_array_equal(data.values, as_cases(pd.concat(map(trials, (0, 1))).iloc[:, :3], 16))
    assert (data.labels.tolist(), data.groups) == (["shake"] * 8 + ["tap"] * 8, None)
    assert len(Schema.of(data).read(path / "tap.csv")) == 8
    assert len(read(path, id="file", layout="long")) == 2


def test_files_of_spectra_in_rows_or_in_columns(write):
    for wood, rows in (("elm", slice(6)), ("oak", slice(6, 12))):
        wide = write(csv(sheet()[rows]), f"wide/{wood}.csv")
        tall = write(sheet()[rows].T.add_prefix("S").rename_axis("nm").to_csv(), f"tall/{wood}.csv")
    assert_spectra(read(wide.parent))
    assert_spectra(read(tall.parent))


def test_a_file_for_each_sensor_makes_channels(write):
    for n, wood in enumerate(WOODS):
        for seed, sensor in enumerate(["Accelerometer", "Gyroscope"]):
            frame = motion(20, list("xyz"), seed).assign(time=np.arange(20) / 10)
            path = write(csv(frame), f"all/{wood}/{n}/{sensor}.csv")
    data = read(path.parents[2])
    assert (data.values.shape, data.channels[3]) == ((12, 6, 20), "gyroscope x")
    assert data.labels.tolist() == WOODS


def test_a_folder_of_arrays(tmp_path):
    for n, wood in enumerate(WOODS):
        np.save(tmp_path / f"{wood}_{n}.npy", motion(20, seed=n).to_numpy())
    data = read(tmp_path)
    assert (data.values.shape, data.labels.tolist()) == ((12, 3, 20), WOODS)


def test_unlike_files_are_named_with_the_option_that_leaves_them_out(folder, write):
    path = folder(above="nm\tabs\n")
    for wood in ("elm", "oak"):
        write("nm\tmean\tsd\n1\t2\t3\n2\t4\t1\n", f"all/{wood}/summary_{wood}.txt")
    with pytest.raises(UserError, match=r"summary_elm\.txt is unlike") as refused:
        read(path)
    assert_spectra(read(path, **choices(refused.value)[-1]))


def test_a_pattern_with_a_suffix_chooses_files(folder):
    folder("{wood}/s{n}.bak")
    assert_spectra(read(folder(), names="{label}/*.txt"))


def test_a_model_of_format_1_still_finds_its_labels_in_the_top_level(folder):
    schema = Schema.of(read(path := folder())).model_dump()
    schema["roles"] = {"layout": "folder", "label": "folder", "id": "file", "time": "column 1"}
    schema["roles"] = migrated_roles(schema["roles"] | {"signal": ["column 2"]})
    assert_spectra(Schema.model_validate(schema).read(path))


def test_spectra_of_different_ranges_are_read_by_following_the_message(folder, write):
    path = folder()
    write("".join(f"{x}\t0.{x}\n" for x in range(1010, 1080, 2)), "all/oak/s99.txt")
    with pytest.raises(UserError, match="what all cases cover") as refused:
        read(path)
    data = read(path, channels=re.search(r"--channels (\S+)", str(refused.value))[1])
    assert_array_equal(data.values[:12, 0], spectra()[:, 5:])


LONG = "Probe-2024-03-01-10-{n:02}-00-{wood}"


@pytest.mark.parametrize("name", [LONG, LONG + "-left-side-of-the-top", "{n}"])
@pytest.mark.parametrize("names", [None, "{label}/*"])
def test_a_code_that_ends_the_names_is_offered_as_the_group(folder, name, names):
    codes = ["f1", "f2", "f1", "f2", "f3", "f3", "m1", "m2", "m1", "m2", "m3", "m3"]
    path = folder(lambda n, wood: f"{wood}/{name.format(n=n, wood=wood)}-{codes[n]}.txt")
    with pytest.raises(Question, match="end in a code that recurs") as asked:
        read(path, names=names)
    grouped, plain = (read(path, **choice) for choice in choices(asked.value))
    assert grouped.groups.tolist() == Schema.of(grouped).read(path).groups.tolist() == codes
    assert (plain.groups, plain.labels.tolist()) == (None, WOODS)


def test_the_number_of_a_take_does_not_hide_the_subject_after_it(folder):
    codes = ["f1", "f2", "m1"] * 4
    path = folder(lambda n, wood: f"{wood}_{n // 3 % 2 + 1}_{codes[n]}.txt")
    with pytest.raises(Question, match="end in a code that recurs") as asked:
        read(path, names="{label}_{sample}_*")
    by_subject, by_take = (read(path, **choice) for choice in choices(asked.value))
    assert by_subject.groups.tolist() == [name[-2:] for name in by_subject.ids]
    assert len(set(by_take.groups)) == len({name[:-3] for name in by_take.ids})


def test_a_name_of_many_parts_that_ends_in_a_count_needs_no_question(folder):
    assert_spectra(read(folder("{wood}/" + LONG + "-left-side-of-the-top-rep{scan}.txt")))
