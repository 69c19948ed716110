"""What the provider's groups give, as MOCO_OIDC_GROUPS says it. The settings import this."""

from typing import NamedTuple

from moco_common.errors import MocoError

ROLES = ("annotator", "reviewer", "admin")


class Grant(NamedTuple):
    group: str
    role: str
    datasets: list[str]  # slugs


def read_grants(text: str) -> list[Grant]:
    """Read rules such as "leads=admin; birds=annotator:birds,birds-de"."""
    grants = []
    for rule in filter(None, map(str.strip, text.replace("\n", ";").split(";"))):
        group, _, given = rule.rpartition("=")
        role, _, datasets = given.partition(":")
        role = role.strip().lower()
        if not group.strip() or role not in ROLES:
            raise MocoError(
                f"MOCO_OIDC_GROUPS cannot be read at “{rule}”. "
                "Write GROUP=ROLE or GROUP=ROLE:DATASET,DATASET, "
                f"where ROLE is one of {', '.join(ROLES)}, with ; between rules."
            )
        grants.append(
            Grant(group.strip(), role, [slug.strip() for slug in datasets.split(",") if slug.strip()])
        )
    return grants
