"""Instrument formats. Each module is imported only when a file needs it."""

from automl_ts.plugin import Reader, hookimpl

# Version 4 has no banner: a type code, the rows and columns, a flag, a name's length, the name.
_MAT = rb"\w+ \d\.\d MAT-file|[\0-\x34]\0\0\0.{8}[\0\1]\0\0\0[\2-\x40]\0\0\0[A-Za-z]"


@hookimpl
def automl_ts_readers() -> list[Reader]:
    return [
        Reader(
            "JCAMP-DX",
            "Spectra as text (.jdx, .dx, .jcm)",
            f"{__name__}.jcamp:read",
            signature=rb"(?i)(\xef\xbb\xbf)?\s*##\s*TITLE\s*=.*##\s*JCAMP",
            suffixes=(".jdx", ".dx", ".jcm", ".jcamp"),
            options=("sheet",),
        ),
        # By signature alone, since text files are numbered .001 too.
        Reader(
            "OPUS",
            "Bruker OPUS spectra (.0, .1, .001, ...)",
            f"{__name__}.opus:read",
            signature=rb"\n\n\xfe\xfe",
            options=("sheet",),
            requires="brukeropus",
        ),
        Reader(
            "SPC",
            "Galactic and Thermo GRAMS spectra (.spc)",
            f"{__name__}.spc:read",
            suffixes=(".spc",),
            requires="spc-io",
        ),
        Reader(
            "SPA",
            "Thermo Nicolet OMNIC spectra (.spa, .spg)",
            f"{__name__}.spa:read",
            signature=rb"Spectral (Data|Exte) File",
            suffixes=(".spa", ".spg"),
        ),
        Reader(
            "WDF",
            "Renishaw WiRE Raman spectra and maps (.wdf)",
            f"{__name__}.wdf:read",
            signature=rb"WDF1.\0\0\0",
            suffixes=(".wdf",),
            requires="renishaw-wdf",
        ),
        Reader(
            "EDF",
            "EEG, ECG and other biosignals (.edf, .bdf)",
            f"{__name__}.edf:read",
            signature=rb"(0 {7}|\xffBIOSEMI).{160}\d\d\D\d\d\D\d\d",
            suffixes=(".edf", ".bdf"),
            requires="edfio",
        ),
        Reader(
            "WAV",
            "Sound and vibration (.wav)",
            f"{__name__}.wav:read",
            signature=rb"(RIFF|RIFX|RF64)....WAVE",
            suffixes=(".wav",),
        ),
        # By signature alone, since `save -ascii` writes a text table to a .mat file.
        Reader(
            "MAT",
            "MATLAB arrays (.mat)",
            f"{__name__}.mat:read",
            signature=_MAT,
            options=("sheet", "layout"),
        ),
    ]
