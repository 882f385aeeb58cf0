"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol, TypeVar

# Each role's words, in tiers: a word of an earlier tier is better evidence.
Tiers = tuple[frozenset[str], ...]


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(line.split()) for line in lines)


LABEL = _tiers(
    "label labels class classes target",
    "category variety species cultivar type activity gesture diagnosis status condition outcome "
    "grade fault",
)
GROUP = _tiers(
    "subject patient participant person user volunteer donor animal",
    "batch lot group groups",
)
SAMPLE = _tiers("sample specimen")
ID = _tiers(
    "recording record case series sequence segment window sample specimen spectrum file filename",
    "id name",
    "trial run session experiment",
)
REPLICATE = _tiers("replicate rep repeat repetition scan")
ROW_NUMBER = _tiers("row rownames rowid index idx unnamed no nr number #")
SPECTRAL = _tiers(
    "wavelength wavelengths wavenumber wavenumbers nm cm-1 lambda shift ppm mz m/z frequency"
)
TIME = _tiers(
    "time timestamp datetime t ts elapsed",
    "date day days hour hours minute minutes second seconds sec ms millis week month year step "
    "timestep timepoint frame tick position",
)

# Words that leave a name's meaning as it is: "subject id", "sample_no", "time (s)".
(_FILLERS,) = _tiers("id no nr num number name code index idx of s ms us ns sec min utc stamp")


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_C = TypeVar("_C", bound=_Named)


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    bare = re.sub(r"[(\[].*", "", spaced) or spaced
    return tuple(re.findall(r"cm-1|m/z|#|[^\W_]+", bare))


def name_key(name: str) -> str:
    """A name without its letter case and the marks between its words."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def tier(name: str, role: Tiers) -> int | None:
    """How good a name is as evidence of a role: 0 is best, and None is none.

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
    ranks = [rank for rank, known in enumerate(role) if word in known]
    if not ranks and role is ID and words[-1] == "id" and not says(name, GROUP, LABEL, REPLICATE):
        return 1
    return min(ranks, default=None)


def says(name: str, *roles: Tiers) -> bool:
    """Whether a name suggests any of these roles."""
    return any(tier(name, role) is not None for role in roles)


def is_metadata(name: str) -> bool:
    """Whether a name suggests something other than a measurement."""
    return says(name, LABEL, GROUP, ID, REPLICATE, ROW_NUMBER, TIME)


def ranked(columns: Iterable[_C], role: Tiers) -> list[_C]:
    """The columns whose names suggest a role, best first."""
    found = [(rank, column) for column in columns if (rank := tier(column.name, role)) is not None]
    return [column for _, column in sorted(found, key=lambda pair: (pair[0], pair[1].name))]


def best(columns: Iterable[_C], role: Tiers) -> list[_C]:
    """Those of them that are in the best tier."""
    found = ranked(columns, role)
    return [column for column in found if tier(column.name, role) == tier(found[0].name, role)]


def spectral_name(name: str) -> str:
    """What a column that `SPECTRAL` matches measures."""
    lower = name.lower()
    if "wavenumber" in lower or "cm-1" in lower:
        return "wavenumber"
    return "wavelength" if re.search("wavelength|nm|lambda|[µu]m", lower) else name
