"""Declares a task's options once, as the fields of a dataclass.

The command's flags come from `add_flags`, the page's form from `OptionsForm`, and the API's serializer from
`OptionsBody`. An option is a `bool`, a `str`, a number, `int | None`, or a tuple. A field that is itself a
dataclass contributes its own options.
"""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any, TypeVar, get_args, get_origin

from moco_common.errors import MocoError

Declared = TypeVar("Declared")


@dataclass(frozen=True)
class Option:
    attribute: str  # its name in the dataclass, in a stored job and in the form
    type: Any  # of the value, or of each item of a tuple
    is_tuple: bool
    default: Any
    label: str
    help: str = ""
    name: str = ""  # in the API and as a flag, if that is not `attribute`
    choices: Mapping[str, str] | None = None  # each value, with its label
    page_choices: Mapping[str, str] | None = None  # for the page only, where any text is allowed elsewhere
    minimum: int | None = None
    maximum: int | None = None
    max_length: int | None = None
    length: int | None = None  # of a tuple that must have exactly that many items
    commas: bool = False  # whether the flag takes a tuple as "a,b", and not by being repeated
    metavar: str | None = None
    in_form: bool = True  # False if the page has controls of its own for it

    @property
    def public_name(self) -> str:
        return self.name or self.attribute

    @property
    def description(self) -> str:
        """The help for a reader who does not see the page's label."""
        if self.type is bool or not self.help:
            return f"{self.label}. {self.help}".strip()
        return self.help


def option(default: Any, label: str, help: str = "", **details: Any) -> Any:
    """Declare a dataclass field as an option. `details` are the other fields of `Option`."""
    return field(default=default, metadata={"option": {"label": label, "help": help, **details}})


def options_in(declared: Any) -> Iterator[Option]:
    for member in fields(declared):
        if is_dataclass(member.type):
            yield from options_in(member.type)
        elif "option" in member.metadata:
            inner_types = get_args(member.type)
            yield Option(
                attribute=member.name,
                type=inner_types[0] if inner_types else member.type,
                is_tuple=get_origin(member.type) is tuple,
                default=member.default,
                **member.metadata["option"],
            )


def read_options(declared: type[Declared], values: Mapping[str, Any], **others: Any) -> Declared:
    """Build the dataclass from a command's flags or an API request, and `others` for its other fields."""
    given = {option.attribute: values.get(option.public_name) for option in options_in(declared)}
    return build_options(declared, given | others)


def build_options(declared: type[Declared], values: Mapping[str, Any]) -> Declared:
    """Build the dataclass from values by attribute. One that is missing or empty takes its default."""
    for option in options_in(declared):
        _check_range(option, values.get(option.attribute))
    chosen: dict[str, Any] = {}
    for member in fields(declared):  # type: ignore[arg-type]
        value = values.get(member.name)
        if isinstance(member.type, type) and is_dataclass(member.type):
            chosen[member.name] = build_options(member.type, values)
        elif value not in (None, "", []):
            chosen[member.name] = tuple(value) if isinstance(value, list) else value
    return declared(**chosen)


def _check_range(option: Option, value: Any) -> None:
    if value is None or option.minimum is None or option.maximum is None:
        return
    if not option.minimum <= value <= option.maximum:
        name = option.public_name.replace("_", " ")
        raise MocoError(f"The {name} must be from {option.minimum:,} to {option.maximum:,}, not {value}.")


def add_flags(
    parser: ArgumentParser, declared: Any, *, required: Collection[str] = (), without: Collection[str] = ()
) -> None:
    for option in options_in(declared):
        if option.attribute not in without:
            flag = "--" + option.public_name.replace("_", "-")
            parser.add_argument(flag, required=option.attribute in required, **_flag_settings(option))


def _flag_settings(option: Option) -> dict[str, Any]:
    help = option.description.replace("%", "%%")
    if option.type is bool:
        action = BooleanOptionalAction if option.default else "store_true"  # the first adds --no-NAME
        return {"action": action, "default": option.default, "help": help}
    settings = {"type": option.type, "help": help, "metavar": option.metavar}
    if option.choices:
        settings["choices"] = list(option.choices)
    if option.commas:
        settings["type"] = partial(_split_at_commas, option)
    elif option.is_tuple:
        settings["action"] = "append"
        settings["help"] = f"{help} It can be repeated."
    return settings


def _split_at_commas(option: Option, text: str) -> list[Any]:
    refusal = ArgumentTypeError(f"give values with commas between them, such as {option.metavar}")
    try:
        items = [option.type(item) for item in text.split(",")]
    except ValueError:
        raise refusal from None
    if option.length not in (None, len(items)):
        raise refusal
    return items
