"""What manifest.json holds. A `Value` is in the notation of `automl_ts.model.values`."""

import math
from typing import Any, Final, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from automl_ts.data import Schema
from automl_ts.pipeline.pipeline import ENGINE_STAGES
from automl_ts.plugin.provenance import Provenance
from automl_ts.validation import Decision

FORMAT: Final = 3
MANIFEST = "manifest.json"

Value: TypeAlias = Any


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class StageRecord(_Record):
    """One fitted estimator.

    Attributes:
        name: its component, or one of `ENGINE_STAGES`.
        params: its constructor's arguments.
        state: its fitted attributes.
        objects: the entry that holds what is not plain data in those two.
    """

    name: str
    params: dict[str, Value]
    state: dict[str, Value]
    objects: str | None = None


class MemberRecord(_Record):
    """A `Member`, with its stages as keys. `answers` are its outputs for the probe."""

    recipe: Value
    weight: float = Field(ge=0)
    branches: list[list[str]] = Field(min_length=1)
    ranker: str | None
    head: str
    decision: Decision
    variables: int
    answers: list[list[float]]

    @property
    def keys(self) -> list[str]:
        in_branches = [key for branch in self.branches for key in branch]
        return [*in_branches, *filter(None, [self.ranker]), self.head]


class Manifest(_Record):
    """A `Model`.

    Attributes:
        target: what the task learnt from the labels, such as the classes.
        stages: each one once, however many members share it.
    """

    format: Literal[3]
    written_by: str
    data_schema: Schema = Field(alias="schema")
    task: str
    target: dict[str, Value]
    decision: Decision
    components: dict[str, Provenance]
    members: list[MemberRecord] = Field(min_length=1)
    stages: dict[str, StageRecord]
    probe: Value
    detector: Value = None
    fingerprints: list[int] = []
    sections: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if {key for member in self.members for key in member.keys} != self.stages.keys():
            raise ValueError("the members' stages are not those that are stored")
        names = {stage.name for stage in self.stages.values()}
        if names - set(ENGINE_STAGES) != self.components.keys():
            raise ValueError("the stages' components are not those that are listed")
        if not math.isclose(sum(member.weight for member in self.members), 1, abs_tol=1e-4):
            raise ValueError("the members' weights do not sum to 1")
        return self
