import pytest

from datasets.core.services import change_settings
from moco_common.errors import MocoError


def test_settings_and_members_change_together_or_not_at_all(dataset, annotator):
    with pytest.raises(MocoError, match="fewest words"):
        change_settings(dataset=dataset, members=[], min_words=41)
    assert dataset.members.count() == 2
    change_settings(dataset=dataset, members=[annotator], min_words=40)
    change_settings(dataset=dataset, name="Meadows")
    assert (dataset.min_words, list(dataset.members.all())) == (40, [annotator])
