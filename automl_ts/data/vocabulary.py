"""What a column's name suggests about its role. Names rank readings, and data checks them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from automl_ts.data.table import Column

# Each role's words, in tiers: a word of an earlier tier is better evidence.
Tiers = tuple[frozenset[str], ...]


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(line.split()) for line in lines)


LABEL = _tiers(
    "label labels class classes target",
    "category variety species cultivar activity gesture diagnosis fault annotation",
    "type status condition outcome grade",
)
GROUP = _tiers(
    "subject patient participant person user volunteer donor animal",
    "batch lot group groups",
)
SAMPLE = _tiers("sample specimen")
ID = _tiers(
    "recording record case series sequence segment window sample specimen spectrum file filename",
    "id name",
    "trial run session experiment scenario take",
)
REPLICATE = _tiers("replicate rep repeat repetition scan")
ROW_NUMBER = _tiers("row rownames rowid index idx unnamed no nr number #")
SPECTRAL = _tiers(
    "wavelength wavelengths wavenumber wavenumbers nm cm-1 lambda shift ppm mz m/z frequency "
    "freq ramanshift 2theta twotheta"
)
CHANNEL = _tiers("channel channels ch chan sensor axis variable lead electrode eeg emg")
SPLIT = _tiers(
    "train training test testing val valid validation dev calibration cal holdout prediction pred"
)
SETUP = _tiers(
    "operator analyst technician instrument spectrometer device lab laboratory cuvette plate"
)
TIME = _tiers(
    "time timestamp datetime t ts elapsed",
    "date day days hour hours minute minutes second seconds sec secs ms millis week month year "
    "step timestep timepoint frame tick position",
)

# Words that leave a name's meaning as it is: "subject id", "sample_no", "time (s)".
(_FILLERS,) = _tiers("id no nr num number name code index idx of s ms us ns sec min utc stamp")


_UNIT = re.compile(
    r"[(\[].*[)\]]|\w{1,3}/\w{1,3}\S{0,2}|[mµμunk]?(?:[sgmv]|hz|pa)|sec|min|deg|dps|°.?|%|a\.?u\.?|cm-1",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    bare = re.sub(r"[(\[].*", "", spaced) or spaced
    return tuple(re.findall(r"cm-1|m/z|#|[^\W_]+", bare))


def is_unit(word: str) -> bool:
    """Return whether a header's cell looks like a unit, and not like a name."""
    return _UNIT.fullmatch(word) is not None


@lru_cache(maxsize=16_384)
def name_key(name: str) -> str:
    """Return a name without its letter case and spacing, and "900.0" as "900"."""
    key = re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", key)


def tier(name: str, role: Tiers) -> int | None:
    """Return how good a name is as evidence of a role: 0 is best, and None is no evidence.

    The last word that matters decides: "coffee type" is a type, but "sample weight" is no sample.
    """
    words = _words(name)
    if not words:
        return None
    if role is ROW_NUMBER:
        counts = words[0] in ("unnamed", "index") or set(words) <= role[0]
        return 0 if counts else None
    telling = [word for word in words if word not in _FILLERS] or list(words)
    word = telling[-1]
    if role is TIME and len(telling) > 1:
        # "time since start" is a time, but "reaction time" and "heart rate day" are measurements.
        word = "time" if telling[0] in ("time", "elapsed", "date") or "timestamp" in telling else ""
    if role is TIME and "stamp" in words and words[-1] in ("sec", "secs"):
        word = "time"
    ranks = [rank for rank, known in enumerate(role) if word in known]
    if (
        not ranks
        and role is ID
        and words[-1] == "id"
        and not says(name, GROUP, LABEL, REPLICATE, SPECTRAL)
    ):
        return 1
    return min(ranks, default=None)


def says(name: str, *roles: Tiers) -> bool:
    """Return whether a name suggests any of the given roles."""
    return any(tier(name, role) is not None for role in roles)


def mentions(name: str, role: Tiers) -> bool:
    """Return whether any word of a name suggests a role, however the name ends."""
    return any(word in known for word in _words(name) for known in role)


def names_a_clock(name: str) -> bool:
    """Return whether a name can only be a time. "T" may be a temperature."""
    return says(name, TIME[:1]) and _words(name)[0] != "t"


def is_metadata(name: str) -> bool:
    """Return whether a name suggests something other than a measurement."""
    return says(name, LABEL, GROUP, ID, REPLICATE, ROW_NUMBER, TIME)


def ranked(columns: Iterable["Column"], role: Tiers) -> list["Column"]:
    """Return the columns whose names suggest a role, best first."""
    found = [(rank, column) for column in columns if (rank := tier(column.name, role)) is not None]
    return [column for _, column in sorted(found, key=lambda pair: (pair[0], pair[1].name))]


def spectral_axis(name: str) -> tuple[str, str]:
    """Return what a column of coordinates measures, and its unit if the name gives one."""
    lower = name.lower().replace("μ", "µ").replace("⁻¹", "-1").replace("^", "")
    found = re.search(r"(?<![a-z])(nm|[µu]m|cm-1|1/cm|ppm|[km]?hz)(?![a-z])", lower)
    unit = found[1] if found else ""
    unit = {"1/cm": "cm-1", "um": "µm", "hz": "Hz", "khz": "kHz", "mhz": "MHz"}.get(unit, unit)
    if "shift" in lower and unit != "ppm":
        return "Raman shift", unit
    if unit == "cm-1" or "wavenumber" in lower:
        return "wavenumber", unit if unit == "cm-1" else ""
    if unit in ("nm", "µm") or re.search("wavelength|lambda", lower):
        return "wavelength", unit
    return re.sub(r"\s*[(\[].*", "", name) or name if unit else name, unit
