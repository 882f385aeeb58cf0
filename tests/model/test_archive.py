import json

import numpy as np
import pytest

from automl_ts.model.archive import Archive, Encoder, write_archive


def round_trip(value, path):
    encoder, objects = Encoder(), []
    text = json.dumps(encoder.encode(value, objects), allow_nan=False)
    assert not objects
    write_archive(path, encoder.entries)
    with path.open("rb") as file:
        return Archive(file).decode(json.loads(text))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**80, -0.0, "é", b"\0bytes", b""],
        (float("nan"), float("-inf"), [(), {}]),
        {(1, 2): {3}, None: frozenset("a"), "array": "arrays/0.npy"},
        [np.float32(1.5), np.float64(2), np.int8(-3), np.True_, np.str_("text")],
        np.arange(6, dtype=np.uint16).reshape(2, 3).T,
        np.zeros((0, 3), np.complex64),
        np.array(["2020-01-02"], "datetime64[D]"),
        np.array([[1, "a"], [None, (2, 3)]], dtype=object),
    ],
    ids=range(8),
)
def test_values_come_back_with_their_types(value, tmp_path):
    assert repr(round_trip(value, tmp_path / "values")) == repr(value)


def test_a_shared_array_stays_shared_and_writeable(tmp_path):
    first, second = round_trip([np.zeros(3)] * 2, tmp_path / "values")
    assert first is second
    assert first.flags.writeable
