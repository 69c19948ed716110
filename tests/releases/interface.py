"""Lists what a release promises to keep, one promise a line.

To record a release, run this file with that release's code on PYTHONPATH, and keep what it prints.
"""

import inspect
import os
import re
import runpy
from dataclasses import fields, is_dataclass
from importlib import import_module
from unittest.mock import patch

import django
import environ
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver

from moco_site import APPS

# Django gives these to every command. They are hidden from the help, and no release promises them.
DJANGO_FLAGS = {
    "--force-color",
    "--no-color",
    "--pythonpath",
    "--settings",
    "--traceback",
    "--verbosity",
    "--version",
    "--skip-checks",
}


def commands():
    for name, app in get_commands().items():
        if app in APPS:
            parser = load_command_class(app, name).create_parser("moco", name)
            yield from arguments(f"command {name.replace('_', '-')}", parser)


def arguments(command, parser):
    positional = [action for action in parser._actions if not action.option_strings]
    required = [
        action.option_strings[0] for action in parser._actions if action.option_strings and action.required
    ]
    count = sum(action.required for action in positional)
    yield f"{command} requires {count} arguments and the flags {required}"
    for action in parser._actions:
        if DJANGO_FLAGS.intersection(action.option_strings):
            continue
        for name in action.option_strings or [f"argument {positional.index(action) + 1}"]:
            yield f"{command} {name}" + ("" if action.nargs == 0 else " VALUE")
            for choice in action.choices or ():
                yield f"{command} {name} {choice}"
                if isinstance(action.choices, dict) and hasattr(action.choices[choice], "_actions"):
                    yield from arguments(f"{command} {choice}", action.choices[choice])


def addresses(patterns, prefix="/"):
    for pattern in patterns:
        # The name of a part of an address is not seen from outside, so only its type is kept.
        address = prefix + re.sub(r"<(\w+):\w+>", r"<\1>", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from addresses(pattern.url_patterns, address)
            continue
        yield f"address {address}"
        if api_view := getattr(pattern.callback, "cls", None):
            yield from (f"address {address} {method}" for method in api_view().allowed_methods)


def settings():
    """The environment variables that the settings module reads."""
    with patch.object(environ.Env, "get_value", autospec=True, side_effect=environ.Env.get_value) as read:
        runpy.run_path(import_module("moco_site.settings").__file__)
    return (f"setting {call.args[1]}" for call in read.call_args_list)


def python_names():
    metrics, model_file = import_module("captioning.metrics"), import_module("captioning.ml.model_file")
    for name in metrics.__all__:
        yield from members(f"python captioning.metrics.{name}", getattr(metrics, name))
    for name, value in vars(model_file).items():
        if not name.startswith("_") and getattr(value, "__module__", "") == model_file.__name__:
            yield from members(f"python {model_file.__name__}.{name}", value)
    yield from (f"python {model_file.__name__}.{name}" for name in getattr(model_file, "__all__", ()))


def members(name, value):
    yield name
    if inspect.isclass(value):
        yield from (f"{name}.{field.name}" for field in (fields(value) if is_dataclass(value) else ()))
        for member in vars(value):
            if not member.startswith("_"):
                yield from members(f"{name}.{member}", getattr(value, member))
    if inspect.isclass(value) or inspect.isroutine(value):
        parameters = inspect.signature(value).parameters.values()
        yield f"{name} requires {[each.name for each in parameters if each.default is each.empty]}"
        for place, each in enumerate(parameters, 1):
            position = "" if each.kind is each.KEYWORD_ONLY else f" at {place}"
            yield f"{name} takes {each.name}{position}"
            if isinstance(each.default, str | int | float | tuple):
                yield f"{name} defaults to {each.name}={each.default!r}"


def interface():
    return {*commands(), *addresses(get_resolver().url_patterns), *settings(), *python_names()}


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
    django.setup()
    print(*sorted(interface()), sep="\n")
