"""A way to read a table, and how well the table supports it."""

from dataclasses import dataclass
from enum import Enum, auto

from automl_ts.data.roles import Roles


class Evidence(Enum):
    """What a table's structure says of a reading."""

    AGAINST = auto()
    POSSIBLE = auto()
    CERTAIN = auto()

    @classmethod
    def settled(cls, holds: object) -> "Evidence":
        """The evidence of a check that decides either way."""
        return cls.CERTAIN if holds else cls.AGAINST


@dataclass(frozen=True)
class Reading:
    """Roles that survived their checks. Unless they are certain, each row may yet be a case."""

    roles: Roles
    evidence: Evidence
