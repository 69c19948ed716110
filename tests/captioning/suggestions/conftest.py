import pytest

from captioning.captioners.vlm import VlmCaptioner
from captioning.ml.methods.vlm import checker
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Label
from tests.checks import check_of


@pytest.fixture
def demo(demo):
    """Without its labels, which would be one more source of suggestions."""
    Label.objects.all().delete()
    return demo


@pytest.fixture
def model(monkeypatch):
    """Sets what the model writes and which words are wrong. Returns the sentences that get checked."""

    def set_up(*sentences, wrong=(), has_probe=True):
        checked = []

        def check(model, features, texts):
            checked.extend(text for own in texts for text in own)
            return [[check_of(text, wrong, has_probe=has_probe) for text in own] for own in texts]

        def sample(self, images, job):
            return [[SuggestionDraft(text, "vlm", 0.5) for text in sentences] for _ in images]

        monkeypatch.setattr(checker, "check_sentences", check)
        monkeypatch.setattr(VlmCaptioner, "sample", sample)
        return checked

    return set_up
