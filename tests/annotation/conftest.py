import pytest

from datasets.annotation.services.claims import claim_next
from datasets.annotation.services.submissions import submit_claim
from datasets.models import User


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
