from typing import Any

from moco_site.doctor import run_checks
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Check the database, broker, storage, device, Java, weights and stored files."
    needs_database = False  # a database that is down is a finding

    def run(self, **options: Any) -> dict[str, Any]:
        checks = [outcome._asdict() for outcome in run_checks()]
        return {"ok": all(check["status"] != "failed" for check in checks), "checks": checks}

    def has_failed(self, result: dict[str, Any]) -> bool:
        return not result["ok"]

    def describe(self, result: dict[str, Any]) -> str:
        return "\n".join(
            f"{check['status']:<8} {check['check']:<9} {check['message']}" for check in result["checks"]
        )
