from pathlib import Path

import pytest

from tests.releases.interface import interface

RECORDS = sorted(Path(__file__).parent.glob("*/interface.txt"))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.parent.name)
def test_every_released_command_address_setting_and_python_name_still_exists(record):
    promised = set(record.read_text().splitlines())
    assert {line.split()[0] for line in promised} == {"command", "address", "setting", "python"}
    assert sorted(promised - interface()) == []
