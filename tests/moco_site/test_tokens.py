"""How long an API token lasts."""

import io
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from moco_site.models import ApiToken
from moco_site.people.services import create_token, password_link, update_user
from tests.live import PASSWORD

pytestmark = pytest.mark.also_on_postgres


def ask(token):
    return Client().get("/api/v1/me/", headers={"Authorization": f"Token {token}"})


def test_a_password_from_the_command_ends_the_tokens(annotator, moco, monkeypatch):
    token = create_token(user=annotator)
    assert ask(token).status_code == 200
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    moco("user", "password", "annotator", "--password-stdin")
    assert ask(token).status_code == 401


def test_a_password_from_a_link_ends_the_tokens(annotator):
    token = create_token(user=annotator)
    client = Client()
    form = client.get(password_link(annotator))["Location"]
    client.post(form, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert ask(token).status_code == 401


def test_a_token_lasts_a_year_unless_its_owner_chooses(annotator, signed_in, moco):
    client = signed_in(annotator)
    client.post("/account/", {"new_token": 1})
    client.post("/account/", {"new_token": 1, "days": 0})
    client.post("/api/v1/tokens/", {"days": 7})
    moco("user", "token", "annotator")
    lives = [
        token.expires_at and round((token.expires_at - token.created_at) / timedelta(days=1))
        for token in ApiToken.objects.order_by("id")
    ]
    assert lives == [365, None, 7, 365]


def test_the_account_page_shows_the_last_use_and_the_end(annotator, signed_in):
    token = create_token(user=annotator)
    client = signed_in(annotator)
    assert "no use recorded" in client.get("/account/").text
    ask(token)
    assert "last used" in client.get("/account/").text
    ApiToken.objects.update(expires_at=timezone.now())
    assert "has expired" in ask(token).json()["detail"]
    assert "expired" in client.get("/account/").text


def test_someone_who_is_switched_off_gets_no_password_link(annotator, admin, signed_in):
    update_user(user=annotator, role="annotator", is_active=False, datasets=[])
    client = signed_in(admin)
    assert "Make a password link" not in client.get(f"/people/{annotator.pk}/").text
    assert "cannot sign in" in client.post(f"/api/v1/people/{annotator.pk}/password-link/").json()["detail"]
