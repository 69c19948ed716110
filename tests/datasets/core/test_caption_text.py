import pytest

from datasets.core.captions import clean_text
from datasets.models import Dataset
from moco_common.errors import MocoError


@pytest.mark.parametrize(
    "text", ["\u200b", "\ufeff \u2060\u200f", "\u3164", "\u2800", "\u0301", "\x9b", "\xad"]
)
def test_a_caption_that_shows_nothing_is_empty(text):
    with pytest.raises(MocoError, match="empty"):
        clean_text(text, Dataset())


@pytest.mark.parametrize("text", ["می\u200cرود", "👩\u200d🚒", "坦克", "7"])
def test_joiners_and_other_scripts_are_kept(text):
    assert clean_text(text, Dataset()) == text
