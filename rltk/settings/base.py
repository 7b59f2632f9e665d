"""Settings: frozen dataclasses whose fields carry their own help and bounds."""

import copy
import dataclasses
import operator
from typing import Any, Self, dataclass_transform

from rltk.errors import UserError
from rltk.settings.values import format_value, numbers_in, parse_value

_GIVEN = "_given"
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "above": (operator.gt, "above"),
    "maximum": (operator.le, "at most"),
}


def setting(
    default: Any,
    help: str,
    *,
    minimum: float | None = None,
    above: float | None = None,
    maximum: float | None = None,
    choices: tuple[str, ...] = (),
    may_change: bool = False,
    needs: str = "",
    before: Any = None,
) -> Any:
    """Declares a field of a `Settings` class.

    `may_change` lets it differ when a run resumes. `needs` is what another field must be for this
    one to matter, such as "head=c51" or "mode=ddpg|pretrain"; a command warns if it is not.
    `before` is the value that runs had before this field existed, which they keep on resuming.
    """
    metadata = {
        "default": default,
        "help": help,
        "minimum": minimum,
        "above": above,
        "maximum": maximum,
        "choices": choices,
        "may_change": may_change,
        "needs": needs,
        "before": before,
    }
    return dataclasses.field(default_factory=lambda: copy.copy(default), metadata=metadata)


def value_before(field: dataclasses.Field) -> Any:
    """The value that `field` has in a run from before it existed."""
    before = field.metadata["before"]
    return field.metadata["default"] if before is None else before


def read_setting(field: dataclasses.Field, text: str) -> Any:
    """The value that `text` gives `field`, or a `ValueError` that says why it gives none."""
    value = parse_value(field.type, text)
    if choices := field.metadata["choices"]:
        value = value.lower()
        if value not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
    for name, (holds, words) in _BOUNDS.items():
        bound = field.metadata[name]
        if bound is not None and not all(holds(x, bound) for x in numbers_in(value)):
            raise ValueError(f"must be {words} {bound:,}")
    if isinstance(value, str) and {"\n", "\r"} & set(value):
        raise ValueError("must be one line, as in a flagfile; in text, write \\n")
    return value


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclasses.dataclass(frozen=True)
class Settings:
    """Base class: a subclass is a frozen, keyword-only dataclass of `setting` fields.

    The same class serves Python callers and the command line, with the same checks. Class
    keywords change inherited defaults: `class Short(RunSettings, steps=100)`.
    """

    # A slot keeps `vars(settings)` to the fields.
    __slots__ = ("__dict__", "__weakref__", _GIVEN)

    def __init_subclass__(cls, **defaults: Any) -> None:
        inherited = {field.name: field for field in dataclasses.fields(cls)}
        for name, default in defaults.items():
            cls.__annotations__[name] = inherited[name].type
            setattr(cls, name, setting(**inherited[name].metadata | {"default": default}))
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __new__(cls, *_: Any, **given: Any) -> Self:
        settings = super().__new__(cls)
        object.__setattr__(settings, _GIVEN, frozenset(given))
        return settings

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_GIVEN: given_fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        older = {field.name: value_before(field) for field in dataclasses.fields(self)}
        for name, value in (older | {_GIVEN: frozenset(state)} | state).items():
            object.__setattr__(self, name, value)

    @classmethod
    def with_defaults(cls, **defaults: Any) -> type[Self]:
        """A subclass with other defaults, such as a command's own for `steps`."""
        return type(cls.__name__, (cls,), {"__doc__": cls.__doc__}, **defaults)

    def __post_init__(self) -> None:
        # Going through text guarantees that flags.cfg can repeat what Python callers pass.
        for field in dataclasses.fields(self):
            text = format_value(getattr(self, field.name))
            try:
                object.__setattr__(self, field.name, read_setting(field, text))
            except ValueError as error:
                shown = f"={text}:" if text.isprintable() else ""
                raise UserError(f"--{field.name}{shown} {error}") from None


def given_fields(settings: Settings) -> frozenset[str]:
    """The names of the fields that were passed to the constructor, not left to their default."""
    return getattr(settings, _GIVEN)
