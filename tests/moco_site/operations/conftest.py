import shutil

import pytest

from tests.live import Server
from tests.services import Postgres, Redis, postgres_programs


@pytest.fixture
def postgres():
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture
def redis():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    with Redis() as running:
        yield running


@pytest.fixture
def machine(tmp_path, sqlite_template):
    """`machine("name", SETTING=…)` is an installation with a data folder of its own.

    Its SQLite database is already migrated. With `template=None`, it has no data folder yet.
    """
    made = []

    def make(name, template=sqlite_template, **environment):
        (tmp_path / name).mkdir()
        made.append(Server(tmp_path / name, template, **{"DATABASE_URL": "", **environment}))
        return made[-1]

    yield make
    for each in made:
        each.close()
