"""The `moco` command: Django's command runner, with hyphenated names and a short help."""

import io
import json
import os
import sys

from moco_common import __version__
from moco_common.errors import MocoError
from moco_site import APPS


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "moco_site.settings"
    import django
    from django.core.management import execute_from_command_line, get_commands

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # reports quote names that the locale may lack
    name, *arguments = sys.argv[1:] or ["--help"]
    if name == "--version":
        print(__version__)
        return
    try:
        django.setup()
    except MocoError as error:
        if "--json" in arguments:
            print(json.dumps({"error": str(error)}))
        sys.exit(f"Error: {error}")
    if name in ("-h", "--help", "help") and not arguments:
        print(_help())
        return
    module = name.replace("-", "_")
    if module != "help" and module not in get_commands():
        print(f"Unknown command: {name}\n\n{_help()}", file=sys.stderr)
        sys.exit(2)
    execute_from_command_line(["moco", module, *arguments])


def _help() -> str:
    from django.core.management import get_commands, load_command_class

    lines = ["Usage: moco COMMAND [options]", ""]
    for name, app in sorted(get_commands().items()):
        if app in APPS:
            lines.append(f"  {name.replace('_', '-'):<16}{load_command_class(app, name).help}")
    return "\n".join([*lines, "", "`moco COMMAND --help` lists a command's options."])
