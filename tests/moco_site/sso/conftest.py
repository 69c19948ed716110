import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("provider.js")


@pytest.fixture(scope="session")
def start_provider():
    """`with start_provider(return_address) as issuer` runs npm's oidc-provider."""
    if not (shutil.which("node") and (SCRIPT.parents[3] / "node_modules/oidc-provider").is_dir()):
        pytest.skip("oidc-provider is not installed. `npm ci` installs it.")

    @contextmanager
    def start(return_address):
        with subprocess.Popen(["node", SCRIPT, return_address], stdout=subprocess.PIPE, text=True) as process:
            try:
                yield next(line.split()[1] for line in process.stdout if line.startswith("Issuer: "))
            finally:
                process.kill()

    return start
