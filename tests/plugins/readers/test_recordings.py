"""EDF and WAV."""

import io
import wave

import edfio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from automl_ts import UserError

RAMP = np.arange(8.0)


def edf(*signals, annotations=None, kind=(edfio.Edf, edfio.EdfSignal)):
    """Two seconds of each signal."""
    made = [kind[1](values, len(values) / 2, label=label) for label, values in signals]
    return kind[0](made, annotations=annotations).to_bytes()


def wav(frames, width, channels=1):
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((channels, width, 8000, 0, "NONE", ""))
        file.writeframes(frames)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)])
def test_edf_is_one_recording_in_physical_units(read, kind):
    recording = read(edf(("Fz", RAMP), ("Fz", -RAMP), kind=kind))
    assert_allclose(recording.values, [[RAMP, -RAMP]], atol=1e-3)
    assert recording.channels == ("Fz", "Fz 2")
    assert (recording.step, recording.axis[-1], recording.axis_unit) == (0.25, 1.75, "s")


def test_edf_with_two_rates_needs_its_channels_named(read):
    content = edf(("Fz", RAMP), ("Temp", RAMP[:2]), ("Cz", RAMP))
    with pytest.raises(UserError, match=r'--channels "Fz,Cz" \(4 Hz\) or --channels "Temp"'):
        read(content)
    assert read(content, channels=["Fz", "Cz"]).values.shape == (1, 2, 8)


def test_edf_is_refused_only_if_it_really_has_a_break(read):
    content = edf(("Fz", RAMP), annotations=[edfio.EdfAnnotation(0, None, "blink")])
    content = content.replace(b"EDF+C", b"EDF+D")
    assert "annotations are left out" in read(content).notes[0]
    with pytest.raises(UserError, match=r"Discontinuous EDF\+D"):
        read(content.replace(b"+1\x14\x14", b"+5\x14\x14"))


def test_edf_that_is_cut_short_is_refused_unless_it_declares_no_length(read):
    content = edf(("Fz", RAMP))[:-1]
    with pytest.raises(UserError, match="declares 2 records, and has 1"):
        read(content)
    assert read(content[:236] + b"-1      " + content[244:]).values.shape == (1, 1, 4)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_wav_of_any_width_is_scaled_alike(read, width):
    top = 2 ** (8 * width - 1)
    samples = [n + top * (width == 1) for n in (0, top // 2, -top, -top // 4)]
    frames = b"".join(n.to_bytes(width, "little", signed=width > 1) for n in samples)
    recording = read(wav(frames, width, channels=2))
    assert_array_equal(recording.values, [[[0, -1], [0.5, -0.25]]])
    assert recording.step == 1 / 8000


def test_wav_of_floats_is_left_as_it_is(read):
    wavfile.write(buffer := io.BytesIO(), 100, np.array([0.5, 2], dtype=np.float32))
    assert_array_equal(read(buffer.getvalue()).values, [[[0.5, 2]]])


def test_wav_refusals(read, monkeypatch):
    monkeypatch.delattr(wavfile, "read")
    content = wav(bytes(8), 2)
    with pytest.raises(UserError, match="declares 8 bytes of samples, and has 6"):
        read(content[:-2])
    with pytest.raises(UserError, match="µ-law"):
        read(content[:20] + b"\7" + content[21:])
    monkeypatch.setattr("automl_ts.data.limits.MAX_VALUES", 3)
    with pytest.raises(UserError, match="limit"):
        read(content)
