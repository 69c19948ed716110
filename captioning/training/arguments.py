"""The command-line options that `moco train` and `moco study` share."""

from argparse import ArgumentParser, ArgumentTypeError

from captioning.ml.registry import PRESETS


def add_setting_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, default="quick")
    parser.add_argument(
        "--set",
        type=_pair,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change one of the preset's settings",
    )


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write it as KEY=VALUE, not {text!r}")
    return key.strip(), value
