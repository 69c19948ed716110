"""The product's settings, on a throwaway data folder. TEST_DATABASE_URL chooses PostgreSQL."""

import atexit
import os
import shutil
import tempfile

test_folder = tempfile.mkdtemp(prefix="moco-test-")
atexit.register(shutil.rmtree, test_folder, ignore_errors=True)

# A developer's own settings must never point a test at real data.
for name in list(os.environ):
    if name == "REDIS_URL" or (name.startswith("MOCO_") and name != "MOCO_TEST_DATA"):
        del os.environ[name]
os.environ["MOCO_DATA_DIR"] = test_folder
os.environ["MOCO_VLM"] = os.environ["MOCO_IMAGE_TEXT_MODEL"] = "off"  # `tiny_vlm` turns them on
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

# Each pytest worker has one core. Libraries that start a thread for every core would only fight over them.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# Tests start hundreds of processes, and without cached bytecode each one compiles the project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from moco_site.settings import *  # noqa: E402, F403
from moco_site.settings import DATABASES  # noqa: E402

if not os.environ["DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {
        "NAME": f"{test_folder}/test.sqlite3"
    }  # threads cannot share one in memory
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"

CELERY_TASK_ALWAYS_EAGER = True
MOCO_HEARTBEAT_SECONDS = 3600
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
