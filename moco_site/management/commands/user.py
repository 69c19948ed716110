import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from datasets.core.selectors import get_dataset_by_slug
from datasets.models import Role, User
from moco_common.errors import MocoError
from moco_site.people import services
from moco_site.people.services import create_token
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Add a person, set their password, or make an API token for them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["add", "password", "token"])
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values, help="needed by `add`")
        parser.add_argument("--dataset", action="append", default=[], help="a dataset that they join")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from stdin")
        parser.add_argument(
            "--days", type=int, default=services.TOKEN_DAYS, help="until a token expires; 0 is never"
        )

    def run(self, **options: Any) -> dict[str, Any]:
        if options["action"] == "add":
            if not options["role"]:
                self.wrong_usage("`moco user add` needs --role.")
            datasets = [get_dataset_by_slug(slug) for slug in options["dataset"]]
            password = _read_password(options["password_stdin"])
            user = services.create_user(
                name=options["name"], role=options["role"], password=password, datasets=datasets
            )
        else:
            try:
                user = User.objects.get(username=options["name"])
            except User.DoesNotExist:
                raise MocoError(f"There is no person named {options['name']}.") from None
            if options["action"] == "token":
                return {"token": create_token(user=user, days=options["days"])}
            password = _read_password(options["password_stdin"])
            if password is not None:
                services.set_password(user=user, password=password)
        link = {"password_link": services.password_link(user)} if password is None else {}
        return {"name": user.username, "role": user.role, **link}

    def describe(self, result: dict[str, Any]) -> str:
        if "token" in result:
            return result["token"]
        if "password_link" in result:
            return f"{result['name']} can choose a password at this path: {result['password_link']}"
        return f"{result['name']} ({result['role']}) can sign in."


def _read_password(from_stdin: bool) -> str | None:
    """None when there is nobody to ask; the person then gets a one-time link."""
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    password = getpass.getpass("Password: ")
    if password != getpass.getpass("Again: "):
        raise MocoError("The two passwords differ.")
    return password
