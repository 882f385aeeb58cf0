"""OPUS, SPC, SPA and WDF, on files that are packed here byte by byte."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from automl_ts import UserError

ABSORBANCE, TRANSMITTANCE, RAMAN, SAMPLE, REFERENCE = 0x100F, 0x140F, 0x280F, 0x407, 0x40B


def floats(values):
    return np.array(values, "<f4").tobytes()


def opus(*spectra):
    """Each spectrum is a data block and a block of its parameters."""
    blocks = []
    for kind, y in spectra:
        status = struct.pack("<4s2hi", b"NPT", 0, 2, len(y))
        status += struct.pack("<4s2h4s", b"DXU", 3, 2, b"WN")
        numbers = {b"FXV": 4000, b"LXV": 1000, b"CSF": 1, b"MNY": min(y), b"MXY": max(y)}
        status += b"".join(struct.pack("<4s2hd", key, 1, 4, n) for key, n in numbers.items())
        blocks += [(kind, floats(y)), (kind + 0x10, status + b"END" + bytes(5))]
    directory, body = b"", b""
    for kind, content in blocks:
        directory += struct.pack("<3i", kind, len(content) // 4, 24 + 12 * len(blocks) + len(body))
        body += content
    header = struct.pack("<4sd3i", b"\n\n\xfe\xfe", 920622, 24, len(blocks), len(blocks))
    return header + directory + body


def spc(traces, flags=0, exponent=-128, axis=b"", version=0x4B, points=3, log=0):
    header = struct.pack("<BBxbIddIBB", flags, version, exponent, points, 4, 8, len(traces), 13, 2)
    header = (header.ljust(248, b"\0") + struct.pack("<I", log)).ljust(512, b"\0")
    return header + axis + b"".join(struct.pack("<xb14xI12x", e, 3) + y for e, y in traces)


def spa(*rows, first=4000):
    entries, body, start = b"", b"", 700
    for number, row in enumerate(rows):
        header = struct.pack("<4xIIIff", len(row), 1, 16, first if number else 4000, 1000)
        for key, content in ((2, header), (3, floats(row))):
            entries += struct.pack("<HII6x", key, start + len(body), len(content))
            body += content
    banner = b"Spectral Data File".ljust(294, b"\0") + struct.pack("<H8x", 2 * len(rows))
    return (banner + entries).ljust(start, b"\0") + body


def wdf(rows, planned=None, tracks=1, gap=b""):
    def block(name, content):
        return struct.pack("<4sIQ", name, 0, 16 + len(content)) + content

    counts = struct.pack("<IQQIII", 3 * tracks, planned or len(rows), len(rows), 1, tracks, 3)
    header = (struct.pack("<4sIQ44x", b"WDF1", 1, 512) + counts).ljust(512, b"\0")
    axis = block(b"XLST", struct.pack("<II", 19, 1) + floats([900, 700, 600]))
    return header + block(b"DATA", floats(rows)) + gap + axis


def described(spectrum):
    return list(spectrum.axis), spectrum.axis_name, spectrum.axis_unit, *spectrum.channels


def test_opus_gives_its_last_result_and_names_the_other_blocks(read):
    blocks = (SAMPLE, [7, 8, 9]), (ABSORBANCE, [1, 2, 3]), (ABSORBANCE, [4, 5, 6])
    spectrum = read(opus(*blocks), "soil.001")
    assert_array_equal(spectrum.values, [[[4, 5, 6]]])
    assert described(spectrum) == ([4000, 2500, 1000], "wavenumber", "cm-1", "absorbance")
    assert "a_2 (absorbance) or sm (sample spectrum)" in spectrum.notes[0]
    assert_array_equal(read(opus(*blocks), sheet="a_2").values, [[[1, 2, 3]]])
    with pytest.raises(UserError, match="no block 'x'"):
        read(opus(*blocks), sheet="x")


def test_opus_with_two_kinds_of_result_needs_a_choice(read):
    content = opus((ABSORBANCE, [1, 2]), (TRANSMITTANCE, [3, 4]))
    with pytest.raises(UserError, match=r"--sheet chooses a \(absorbance\) or t"):
        read(content)
    assert_array_equal(read(content, sheet="Transmittance").values, [[[3, 4]]])


def test_opus_without_a_ratio(read):
    assert_array_equal(read(opus((REFERENCE, [1, 2]), (SAMPLE, [3, 4]))).values, [[[3, 4]]])
    assert read(opus((RAMAN, [1, 2]))).axis_name == "Raman shift"


def test_spc_of_floats(read, caplog):
    spectrum = read(spc([(0, floats([1, 2, 3]))], log=600) + b"a log of no known form", "a.SPC")
    assert_array_equal(spectrum.values, [[[1, 2, 3]]])
    assert described(spectrum) == ([4, 6, 8], "Raman shift", "cm-1", "absorbance")
    assert not caplog.text


def test_spc_scales_by_the_main_exponent_unless_it_is_a_multifile(read):
    whole = struct.pack("<3i", 2, 4, -8)
    assert_array_equal(read(spc([(0, whole)], exponent=31), "a.spc").values, [[[1, 2, -4]]])
    multifile = spc([(31, whole), (33, whole)], flags=0x0C, exponent=5)
    assert_array_equal(read(multifile, "a.spc").values[:, 0], [[1, 2, -4], [4, 8, -16]])


def test_spc_with_a_stored_axis(read):
    x, y = floats([1, 2, 9]), floats([5, 6, 7])
    for content in (spc([(0, y)], 0x80, axis=x), spc([(0, x + y)], 0xC0, points=10**7)):
        assert_array_equal(read(content, "a.spc").axis, [1, 2, 9])
        assert_array_equal(read(content, "a.spc").values, [[[5, 6, 7]]])


def test_spa_finds_its_header_by_the_directory_and_reads_groups(read):
    group = read(spa([1, 2, 3], [4, 5, 6]))
    assert_array_equal(group.values[:, 0], [[1, 2, 3], [4, 5, 6]])
    assert described(group) == ([4000, 2500, 1000], "wavenumber", "cm-1", "transmittance")


def test_wdf_gives_the_spectra_that_were_collected(read):
    series = read(wdf([[1, 2, 3], [4, 5, 6]], planned=5))
    assert_array_equal(series.values[:, 0], [[1, 2, 3], [4, 5, 6]])
    assert described(series) == ([900, 700, 600], "Raman shift", "cm-1", "intensity")
    assert "after 2 of 5 spectra" in series.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.spc", spc([], version=0x4D), "old SPC format"),
        ("a.spc", b"\xd0\xcf\x11\xe0", "Shimadzu"),
        ("a.spc", spc([(0, floats(range(6))), (0, floats(range(1, 7)))], 0xC4), "XYXY"),
        ("a.spc", spc([], points=10**9), "limit"),
        ("a.spg", spa([1, 2], [3, 4], first=3000), "differ in their axis"),
        ("a.srs", b"Spectral Exte File", "SRS"),
        ("a.wdf", wdf([range(6)], tracks=2), "several tracks"),
        ("a.wdf", wdf([[1, 2, 3]], gap=bytes(16)), "break off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_variant_or_the_fault(read, name, content, reason):
    with pytest.raises(UserError, match=reason):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "a.0": opus((SAMPLE, [1, 2, 3]), (ABSORBANCE, [1, 2, 3])),
        "a.spc": spc([(0, floats([1, 2, 3]))] * 2, flags=0x04),
        "a.spa": spa([1, 2, 3]),
        "a.wdf": wdf([[1, 2, 3]]),
    }.items(),
    ids=["OPUS", "SPC", "SPA", "WDF"],
)
def test_a_file_that_is_cut_short_anywhere_is_refused(read, name, content):
    for length in range(len(content) - 1, 20, -7):
        with pytest.raises(UserError, match="cut short"):
            read(content[:length], name)
