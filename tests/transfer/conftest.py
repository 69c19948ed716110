import itertools

import pytest

from tests.transfer.files import write


@pytest.fixture
def load(moco, tmp_path):
    """Writes the files to a new folder and imports it, into the dataset `d` unless `into` says otherwise."""
    numbers = itertools.count(1)

    def run(files, *arguments, into="d", folder=None, status=0):
        source = write(tmp_path / str(next(numbers)) / (folder or "source"), files)
        return moco("import", into, source, *arguments, status=status)

    return run
