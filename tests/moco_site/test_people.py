import io

import pytest
from django.test import Client

from datasets.models import Role, User
from moco_site.models import ApiToken
from moco_site.people import services
from tests.live import PASSWORD


def sign_in(client, name, password=PASSWORD):
    return client.post("/login/", {"username": name, "password": password})


@pytest.mark.also_on_postgres
def test_the_first_admin_link_works_once(database, client):
    link, form = f"/setup/{services.setup_token()}/", {"username": "ada", "password": PASSWORD}
    assert client.post("/setup/guess/", form).status_code == 404
    assert "too short" in client.post(link, {**form, "password": "abc"}).text
    assert client.post(link, form).url == "/"
    assert Client().post(link, {**form, "username": "eve"}).status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("ada", Role.ADMIN)]


def test_a_used_setup_link_stays_void_when_the_site_loses_its_admin(db, client):
    link = f"/setup/{services.setup_token()}/"
    client.post(link, {"username": "ada", "password": PASSWORD})
    User.objects.update(role=Role.ANNOTATOR)  # as a provider's groups can

    refused = Client().post(link, {"username": "eve", "password": PASSWORD})
    assert refused.status_code == 404
    assert "Start the server again" in refused.text
    assert Client().get(f"/setup/{services.setup_token()}/").status_code == 200


def test_a_password_link_works_once(admin, annotator, signed_in, client):
    link = signed_in(admin).post(f"/people/{annotator.pk}/reset/").context["link"]
    client.post(client.get(link).url, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert sign_in(Client(), "annotator").url == "/"
    assert "no longer valid" in Client().get(link, follow=True).text


@pytest.mark.also_on_postgres
def test_ten_wrong_passwords_pause_that_name_alone(annotator, reviewer, client):
    for user in (annotator, reviewer):
        services.set_password(user=user, password=PASSWORD)
    statuses = [sign_in(client, "annotator", "wrong").status_code for _ in range(10)]
    assert statuses == [200] * 9 + [429]
    assert sign_in(client, "annotator").status_code == 429
    assert sign_in(client, "reviewer").status_code == 302


@pytest.mark.also_on_postgres
def test_the_last_admin_cannot_step_down(admin, signed_in):
    response = signed_in(admin).post(f"/people/{admin.pk}/", {"role": "annotator", "is_active": "on"})
    assert "only admin" in response.text
    assert User.objects.get().is_admin


@pytest.mark.also_on_postgres
def test_a_token_is_stored_hashed_and_can_be_revoked(moco, annotator, signed_in, client):
    token = moco("user", "token", "annotator")["token"]
    stored = ApiToken.objects.get()
    assert token not in (stored.digest, stored.prefix)
    headers = {"Authorization": f"Token {token}"}
    assert client.get("/api/v1/datasets/", headers=headers).status_code == 200
    signed_in(annotator).post(f"/account/tokens/{stored.pk}/revoke/")
    assert client.get("/api/v1/datasets/", headers=headers).status_code == 401


def test_the_command_adds_a_member(moco, dataset, monkeypatch, client):
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD + "\n"))
    moco("user", "add", "bo", "--role", "annotator", "--dataset", dataset.slug, "--password-stdin")
    sign_in(client, "bo")
    assert client.get(dataset.get_absolute_url()).status_code == 200
    assert "already" in moco("user", "add", "BO", "--role", "admin", status=1)["error"]
    assert "no dataset" in moco("user", "add", "cy", "--role", "admin", "--dataset", "x", status=1)["error"]


def test_pages_forbid_inline_and_foreign_code(database, client):
    policy = client.get("/login/")["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy


def test_a_new_password_link_voids_the_one_before(annotator, client):
    first, second = services.password_link(annotator), services.password_link(annotator)
    assert not client.get(first, follow=True).context["validlink"]
    assert client.get(second, follow=True).context["validlink"]


def test_switching_a_person_off_and_on_revives_nothing(annotator, admin, client, signed_in):
    session, link, token = (
        signed_in(annotator),
        services.password_link(annotator),
        services.create_token(user=annotator),
    )
    services.update_user(user=annotator, role="reviewer", is_active=True, datasets=[])
    assert session.get("/").status_code == 200
    for is_active in (False, True):
        services.update_user(user=annotator, role="reviewer", is_active=is_active, datasets=[])
    assert session.get("/").status_code == 302
    assert not client.get(link, follow=True).context["validlink"]
    assert client.get("/api/v1/datasets/", headers={"Authorization": f"Token {token}"}).status_code == 401
    annotator.refresh_from_db()
    assert signed_in(annotator).get("/").status_code == 200
