"""What manifest.json holds. A `Value` is in the notation of `automl_ts.model.values`."""

import math
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from automl_ts.data import Schema

FORMAT = 1
MANIFEST = "manifest.json"
ENGINE_STAGES = ("prepare", "scale", "columns")

Value: TypeAlias = Any


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Source(_Record):
    """The distribution that provided a component. An unpackaged one has no version."""

    plugin: str
    version: str | None

    def __str__(self) -> str:
        return f"{self.plugin} {self.version}" if self.version else self.plugin.strip("()")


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
    """A `Member`, with its stages as keys. `answers` are its probabilities for the probe."""

    recipe: Value
    weight: float = Field(ge=0)
    branches: list[list[str]] = Field(min_length=1)
    ranker: str | None
    classifier: str
    tilt: list[float]
    variables: int
    answers: list[list[float]]

    @property
    def keys(self) -> list[str]:
        in_branches = [key for branch in self.branches for key in branch]
        return [*in_branches, *filter(None, [self.ranker]), self.classifier]


class Manifest(_Record):
    """A `Model`. `stages` holds each stage once, however many members share it."""

    format: Literal[1]
    written_by: str
    data_schema: Schema = Field(alias="schema")
    classes: Value
    components: dict[str, Source]
    members: list[MemberRecord] = Field(min_length=1)
    stages: dict[str, StageRecord]
    probe: Value

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if {key for member in self.members for key in member.keys} != self.stages.keys():
            raise ValueError("the members' stages are not those that are stored")
        names = {stage.name for stage in self.stages.values()}
        if names - set(ENGINE_STAGES) != self.components.keys():
            raise ValueError("the stages' components are not those that are listed")
        if not math.isclose(sum(member.weight for member in self.members), 1, abs_tol=1e-4):
            raise ValueError("the members' weights do not sum to 1")
        classes = len(self.data_schema.classes)
        if any(len(row) != classes for m in self.members for row in (m.tilt, *m.answers)):
            raise ValueError("a member does not have one probability for each class")
        return self
