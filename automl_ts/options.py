"""Declares an option once, as an annotated field of a dataclass.

The annotation gives the option's type and checks. From it come the command-line flag, the key in a
settings file, the entry in summary.json and the word in the command that repeats a run.
"""

from collections.abc import Iterator
from dataclasses import Field, dataclass, fields
from functools import cache
from numbers import Integral
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Strict, TypeAdapter, ValidationError

from automl_ts.errors import UserError

Marker = TypeVar("Marker")


@dataclass(frozen=True)
class Flag:
    """Offers an option on the command line, under the name of its field.

    Attributes:
        help: the sentence that `--help` prints.
        value: what `--help` calls the value, such as "SECONDS".
        default: what `--help` gives as the default.
        opposite: for an option that is true or false, the flag that makes it false.
    """

    help: str
    value: str | None = None
    default: str | None = None
    opposite: str | None = None


@dataclass(frozen=True)
class PerCommand:
    """Marks an option that belongs to one command or call, so that no settings file may set it."""


@dataclass(frozen=True)
class Unstored(PerCommand):
    """Marks an option that only this process can use, which `to_json` therefore leaves out."""


def _split_names(names: Any) -> Any:
    if not isinstance(names, str):
        return names
    return [name.strip() for name in names.split(",") if name.strip()]


def whole_number(least: int) -> AfterValidator:
    """Return a check that an option is None, or a whole number from `least`."""

    def check(value: Any) -> Any:
        if value is None or (isinstance(value, Integral) and least <= int(value) < 2**32):
            return value
        raise ValueError(f"it must be a whole number from {least}")

    return AfterValidator(check)


Texts: TypeAlias = Annotated[tuple[str, ...], Strict(False)]
Names: TypeAlias = Annotated[Texts, BeforeValidator(_split_names)]
"""A list of names, which may also be given as one text with commas."""


@dataclass(frozen=True)
class Options:
    """A base class whose fields are checked and converted when an instance is made.

    A field whose type is itself an `Options` class groups further options.
    """

    def __post_init__(self) -> None:
        owner: type = type(self)
        for option in fields(self):
            value = getattr(self, option.name)
            if getattr(value, "shape", None) == ():  # A grid made with numpy holds its scalars.
                value = value.item()
            try:
                checked = _adapter(owner, option.name).validate_python(value)
            except ValidationError as error:
                raise _mistake(option.name, value, error) from None
            object.__setattr__(self, option.name, checked)

    @classmethod
    def declared(cls) -> Iterator[Field[Any]]:
        """Yield the field of every option, with those of each group in the group's place."""
        for option in fields(cls):
            yield from group.declared() if (group := _group(option)) else [option]

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Make an instance from options that are given side by side, whatever their group."""
        for option in fields(cls):
            if (group := _group(option)) and option.name not in options:
                names = {member.name for member in group.declared()} & options.keys()
                options[option.name] = group.of(**{name: options.pop(name) for name in names})
        return cls(**options)

    def values(self) -> dict[str, Any]:
        """Return every option's value by its name. This undoes `of`."""
        found: dict[str, Any] = {}
        for option in fields(self):
            value = getattr(self, option.name)
            found |= value.values() if _group(option) else {option.name: value}
        return found

    def words(self) -> Iterator[str]:
        """Yield the command-line words that give every stored flag its present value."""
        values = self.values()
        for option in self.declared():
            flag, value = marker_of(option, Flag), values[option.name]
            if marker_of(option, Unstored) or flag is None or value in (option.default, None):
                continue
            name = f"--{option.name.replace('_', '-')}"
            if isinstance(value, bool):
                yield name if value else str(flag.opposite)
            else:
                text = ",".join(value) if isinstance(value, tuple) else str(value)
                yield from (name, text.removesuffix(".0") if isinstance(value, float) else text)

    def to_json(self) -> dict[str, Any]:
        """Return the options as plain data."""
        unstored = {option.name for option in fields(self) if marker_of(option, Unstored)}
        owner: type = type(self)
        return dict(_adapter(owner).dump_python(self, mode="json", exclude=unstored))


def marker_of(option: Field[Any], kind: type[Marker]) -> Marker | None:
    """Return the marker of this kind in an option's annotation, if it has one."""
    markers = getattr(option.type, "__metadata__", ())
    return next((marker for marker in markers if isinstance(marker, kind)), None)


def _group(option: Field[Any]) -> type[Options] | None:
    kind = option.type
    return kind if isinstance(kind, type) and issubclass(kind, Options) else None


@cache
def _adapter(owner: Any, name: str | None = None) -> TypeAdapter[Any]:
    """Return pydantic's validator for an `Options` class, or for the field of that name."""
    return TypeAdapter(owner.__dataclass_fields__[name].type if name else owner)


def _mistake(name: str, value: Any, error: ValidationError) -> UserError:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, UserError):
        return cause
    reason = str(cause or first["msg"].replace("Input", "it"))
    return UserError(f"The option {name} cannot be {value!r}: {reason}.")
