import numpy as np
import pytest
from numpy.testing import assert_array_equal

from automl_ts import UserError


def block(table="9 1 2 3", points=3, title="a", extra="", units="ABSORBANCE"):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YUNITS={units}\n##FIRSTX=9\n"
        f"##LASTX=1\n##NPOINTS={points}\n{extra}##XYDATA=(X++(Y..Y))\n{table}\n##END=\n"
    )


def linked(*blocks):
    return f"##TITLE=all\n##JCAMP-DX=4.24\n##BLOCKS={len(blocks)}\n{''.join(blocks)}##END=\n"


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("9 1.5, 2e1\n5 -3E-1 ?", [1.5, 20, -0.3, np.nan]),
        ("9+10-20+30", [10, -20, 30]),
        ("9A0b0@", [10, -20, 0]),
        ("9E1E2", [51, 52]),
        ("9A0J1j%", [10, 21, 20, 20]),
        ("9A0J1B0", [10, 21, 20]),
        ("9A0UJT", [10, 10, 10, 11, 12]),
        ("9@JS1", range(12)),
        ("9AJJ\n5CKT\n1G", [1, 2, 3, 5, 7]),
        ("9AJC\n5CK\n1@", [1, 2, 3, 3, 5]),
    ],
)
def test_every_form_of_compression(read, table, values):
    assert_array_equal(read(block(table, len(values))).values, [[values]])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_spectrum_has_its_factor_axis_and_quantity(read, newline):
    text = block(extra=" ##Y_factor= 0,5 $$ 0.1 µm\n").replace("\n", newline) + "\x1a"
    spectrum = read(text)
    assert_array_equal(spectrum.values, [[[0.5, 1, 1.5]]])
    assert_array_equal(spectrum.axis, [9, 5, 1])
    assert (spectrum.axis_name, spectrum.axis_unit) == ("wavenumber", "cm-1")
    assert spectrum.channels == ("absorbance",)
    assert read(block(extra="##DATA TYPE=RAMAN SPECTRUM\n")).axis_name == "Raman shift"


def test_pairs_keep_an_uneven_axis(read):
    text = block("1,5; 2,6\n4,7", extra="##XFACTOR=100\n").replace("X++(Y..Y)", "XY..XY")
    assert_array_equal(read(text).axis, [100, 200, 400])
    assert_array_equal(read(text).values, [[[5, 6, 7]]])


def test_like_blocks_are_cases_and_unlike_ones_need_a_choice(read):
    both = read(linked(block(), block("9 4 5 6", title="b")))
    assert_array_equal(both.values[:, 0], [[1, 2, 3], [4, 5, 6]])
    assert list(both.columns["title"]) == ["a", "b"]
    mixed = linked(block(), block("9 4 5 6", title="b", units="TRANSMITTANCE"))
    with pytest.raises(UserError, match=r"--sheet chooses 1 \('a'\) or 2 \('b'\)"):
        read(mixed)
    assert_array_equal(read(mixed, sheet="2").values, [[[4, 5, 6]]])


def test_ntuples_give_their_real_part(read):
    text = (
        "##TITLE=a\n##JCAMP-DX=5.0\n##NTUPLES=NMR SPECTRUM\n##VAR_NAME=F,S/REAL,S/IMAG\n"
        "##SYMBOL=X,R,I\n##VAR_DIM=2,2,2\n##UNITS=HZ,,\n##FIRST=8,0,0\n##LAST=0,0,0\n"
        "##FACTOR=1,2,3\n##PAGE=N=1\n##DATA TABLE=(X++(R..R)), XYDATA\n8AB\n"
        "##PAGE=N=2\n##DATA TABLE=(X++(I..I)), XYDATA\n8CD\n##END NTUPLES=\n##END=\n"
    )
    real = read(text)
    assert_array_equal(real.values, [[[2, 4]]])
    assert (list(real.axis), real.axis_unit) == ([8, 0], "Hz")
    assert "real part" in real.notes[0]
    assert_array_equal(read(text, sheet="2").values, [[[9, 12]]])
    with pytest.raises(UserError, match="2-D NMR"):
        read(text.replace("=NMR", "=nD NMR"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (block()[:-8], "before its last ##END"),
        (linked(block(), block(), block())[: -len(block()) * 2], "before its last ##END"),
        (block(points=4), "declares 4 points, and has 3"),
        (block("9AJ\n5CJ"), "check value"),
        (block("9As99999999999"), "more than the 3 points"),
        (block(points=10**7), "limit"),
        (block().replace("XYDATA", "PEAK TABLE"), "peak tables are not supported"),
        ("1,2,3", "not JCAMP-DX"),
    ],
)
def test_refusals(read, text, reason):
    with pytest.raises(UserError, match=reason):
        read(text, "sample.jdx")
