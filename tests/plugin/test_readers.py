import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from automl_ts import UserError
from automl_ts.data.formats import Formats
from automl_ts.plugin import Reader

PLUGIN = """
import numpy as np

def read(path, request):
    values = np.loadtxt(path)[None, None]
    return Measurement({arguments})

@hookimpl
def automl_ts_readers():
    return [Reader("ACME", "", read, suffixes=(".acme",))]
"""


@pytest.fixture
def acme(install, tmp_path):
    """Reads a file through a third party's reader, which gives `Measurement(arguments)`."""

    def read(arguments, text="1 2 inf", **options):
        install("acme", PLUGIN.format(arguments=arguments))
        (path := tmp_path / "a.ACME").write_text(text)
        return Formats().read(path, **options)

    return read


def test_a_third_party_adds_a_format(acme):
    recording = acme("values, step=0.5")
    assert_array_equal(recording.values, [[[1, 2, np.nan]]])
    assert "Infinite values" in recording.notes[0]
    assert (list(recording.axis), recording.axis_name) == ([0, 0.5, 1], "time")


@pytest.mark.parametrize(
    ("arguments", "options", "reason"),
    [
        ("values", {"text": "one"}, "cannot be read as ACME.*could not convert"),
        ("values", {"text": ""}, "empty"),
        ("values", {"sheet": "a"}, "--sheet does not apply"),
        ("values", {"layout": "wide"}, "--layout does not apply"),
        ("values[0]", {}, r"not \(cases, channels, points\)"),
        ("values, axis=[1, 2]", {}, "axis is not 3 finite numbers"),
        ("values, step=0", {}, "sampling step"),
        ("values, channels=('a', 'b')", {}, "2 names"),
        ("values, columns={'y': [1, 2]}", {}, "column 'y'"),
    ],
)
def test_what_a_reader_gives_is_checked(acme, arguments, options, reason):
    with pytest.raises(UserError, match=reason):
        acme(arguments, **options)


def test_a_sheet_that_is_not_required_need_not_apply(acme):
    assert acme("values", sheet="a", required=False).values.shape == (1, 1, 3)


@pytest.mark.parametrize("name", ["Z001.001", "table.mat", "table.csv"])
def test_a_text_table_is_not_claimed(tmp_path, name):
    (tmp_path / name).write_text("0       1\n" * 50)
    assert Formats().read(tmp_path / name) is None


def test_a_missing_library_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "brukeropus", None)
    monkeypatch.delitem(sys.modules, "automl_ts_plugins.readers.opus", raising=False)
    (tmp_path / "soil.0").write_bytes(b"\n\n\xfe\xfe")
    with pytest.raises(UserError, match=r"OPUS.*pip install brukeropus"):
        Formats().read(tmp_path / "soil.0")


@pytest.mark.parametrize(
    "claim", [{}, {"suffixes": ".abc"}, {"suffixes": (".ABC",)}, {"signature": "text"}]
)
def test_a_wrong_claim_is_caught_when_it_is_declared(claim):
    with pytest.raises(ValueError, match="The reader 'ABC' is wrong"):
        Reader("ABC", "", "module:read", **claim)
