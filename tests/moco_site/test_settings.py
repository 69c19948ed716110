import json
import subprocess

import pytest


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOCO_TIME_ZONE", "Mars"),
        ("MOCO_WEB_PROCESSES", "0"),
        ("MOCO_WORKER_SILENCE_SECONDS", "1"),
        ("DATABASE_URL", "postgres://moco:sec/ret@127.0.0.1/moco"),
        ("REDIS_URL", "127.0.0.1"),
        ("MOCO_PUBLIC_URL", "https://["),
    ],
)
def test_a_wrong_setting_is_named_without_a_traceback(name, value, server):
    environment = server.environment | {name: value}
    done = subprocess.run(server.command("doctor", "--json"), env=environment, capture_output=True, text=True)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error.split()[0], done.stderr) == (1, name, f"Error: {error}\n")
    assert "sec/ret" not in error
