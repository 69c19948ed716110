import pytest

from datasets.models import Label


@pytest.fixture
def demo(demo):
    """Without its labels, which would be one more source of suggestions."""
    Label.objects.all().delete()
    return demo
