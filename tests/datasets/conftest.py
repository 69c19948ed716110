import itertools

import pytest

from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from datasets.models import User
from tests.datasets.files import write as write_files


@pytest.fixture
def claim(dataset, annotator):
    def claim_for(user=annotator):
        dataset.refresh_from_db()
        return claim_next(dataset=dataset, user=user)

    return claim_for


@pytest.fixture
def write(claim, annotator):
    def write_next(text, user=annotator, **details):
        return submit_claim(claim=claim(user), text=text, **details)[0]

    return write_next


@pytest.fixture
def colleague(dataset):
    user = User.objects.create(username="colleague")
    dataset.members.add(user)
    return user


@pytest.fixture
def load(moco, tmp_path):
    """Writes the files to a new folder and imports it, into the dataset `d` unless `into` says otherwise."""
    numbers = itertools.count(1)

    def run(files, *arguments, into="d", folder=None, status=0):
        source = write_files(tmp_path / str(next(numbers)) / (folder or "source"), files)
        return moco("import", into, source, *arguments, status=status)

    return run
