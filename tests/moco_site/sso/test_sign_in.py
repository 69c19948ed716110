"""Signing in through a real OpenID Connect provider."""

import time

import pytest
import requests
from django.test import Client
from django.urls import reverse

from datasets.core.services import create_dataset
from datasets.models import User
from moco_common.errors import MocoError
from moco_site.models import Identity
from moco_site.people.services import create_token
from moco_site.sso.grants import Grant, read_grants

pytestmark = pytest.mark.also_on_postgres

SITE = "http://localhost"


@pytest.fixture(scope="module")
def issuer(start_provider):
    with start_provider(f"{SITE}/oidc/callback/") as issuer:
        yield issuer


@pytest.fixture
def provider(issuer, settings, dataset):
    settings.MOCO_OIDC_ISSUER = issuer
    settings.MOCO_OIDC_CLIENT_ID = "moco"
    settings.MOCO_OIDC_CLIENT_SECRET = "a secret"
    settings.MOCO_OIDC_NAME = "Institute"
    settings.MOCO_OIDC_GROUPS = read_grants("leads=admin; team=annotator:fields; seniors=reviewer")
    settings.MOCO_PUBLIC_URL = SITE


def visit_provider(client, page="/", **answers):
    """Go to the provider and sign in there. Return the address that it sends the browser back to."""
    with requests.Session() as browser:
        browser.trust_env = False
        form = browser.get(client.get("/oidc/start/", {"next": page})["Location"])
        answered = browser.get(form.url, params=answers, allow_redirects=False)
        return browser.get(answered.headers["Location"], allow_redirects=False).headers["Location"]


def come_back(client, address):
    """Return who is signed in afterwards, or else what the sign-in page says."""
    response = client.get(address.removeprefix(SITE), follow=True)
    user = response.wsgi_request.user
    return user if user.is_authenticated else " ".join(map(str, response.context["messages"]))


def sign_in(subject="1", name="kim", groups="team", client=None):
    client = client or Client()
    return come_back(client, visit_provider(client, subject=subject, name=name, groups=groups))


def test_groups_give_a_role_and_datasets_and_the_page_is_kept(provider, dataset, client):
    address = visit_provider(
        client, "/datasets/fields/?a=1", subject="1", name="kim", groups="team seniors x"
    )
    assert client.get(address.removeprefix(SITE))["Location"] == "/datasets/fields/?a=1"
    kim = User.objects.get(username="kim")
    assert (kim.role, list(kim.datasets.all()), kim.has_usable_password()) == ("reviewer", [dataset], False)
    assert client.get("/datasets/fields/").status_code == 200


def test_a_page_on_another_site_is_not_followed(provider, client):
    address = visit_provider(client, "https://example.org/", subject="1", name="kim", groups="team")
    assert client.get(address.removeprefix(SITE))["Location"] == "/"


def test_a_person_is_known_by_issuer_and_subject_alone(provider, admin, issuer):
    first = sign_in("1", "Admin")
    assert (first.username, first.role) == ("Admin-2", "annotator")
    assert sign_in("2", "Admin").username == "Admin-3"
    assert sign_in("1", "renamed") == first
    Identity.objects.filter(user=first).update(issuer="https://earlier.example.org")
    assert sign_in("1", "Admin") != first


def test_a_stranger_gets_nothing_until_an_admin_admits_them(provider, admin, signed_in):
    assert "you have no access here" in sign_in(groups="visitors")
    assert not User.objects.filter(username="kim").exists()
    assert "kim@example.org" in signed_in(admin).get("/people/").text
    for _ in range(2):
        signed_in(admin).post(reverse("sso-admit", args=[Identity.objects.get().pk]))
    kim = sign_in(groups="visitors")
    assert (kim.username, kim.role, kim.datasets.count()) == ("kim", "annotator", 0)


def test_leaving_the_groups_ends_rights_sessions_and_tokens(provider, client):
    kim = sign_in(groups="leads team", client=client)
    token = {"Authorization": f"Token {create_token(user=kim)}"}
    assert kim.role == "admin" and Client().get("/api/v1/datasets/", headers=token).status_code == 200
    demoted = sign_in(groups="seniors")
    assert (demoted.role, demoted.datasets.count()) == ("reviewer", 0)
    assert "you have no access here" in sign_in(groups="")
    assert client.get("/").status_code == 302
    assert Client().get("/api/v1/datasets/", headers=token).status_code == 401


def test_a_role_for_one_dataset_does_not_spread_to_another(provider, settings):
    birds = create_dataset(name="Birds")
    settings.MOCO_OIDC_GROUPS = read_grants("team=annotator:fields; birders=reviewer:birds")
    kim = sign_in(groups="team birders")
    assert (kim.role, list(kim.datasets.all())) == ("reviewer", [birds])


def test_someone_who_is_switched_off_stays_out(provider):
    User.objects.filter(pk=sign_in().pk).update(is_active=False)
    assert "switched off" in sign_in(groups="leads")
    assert User.objects.filter(username__startswith="kim").get().role == "annotator"


def test_a_wrong_state_or_another_browser_signs_nobody_in(provider, client):
    address = visit_provider(client, subject="1", name="kim", groups="team")
    assert "not started in this browser" in come_back(client, address.replace("state=", "state=x"))
    assert "not started in this browser" in come_back(Client(), address)
    assert come_back(client, address).username == "kim"


def test_an_expired_code_signs_nobody_in(provider, settings, client):
    settings.MOCO_OIDC_CLIENT_ID = "hasty"
    address = visit_provider(client, subject="1", name="kim", groups="team")
    time.sleep(2)
    assert "took too long" in come_back(client, address)


def test_cancelling_and_a_wrong_secret_are_explained(provider, settings, client):
    assert (
        come_back(client, visit_provider(client, cancel="yes")) == "The sign-in was cancelled at Institute."
    )
    settings.MOCO_OIDC_CLIENT_SECRET = "wrong"
    assert "Institute did not sign you in" in sign_in()


def test_local_accounts_work_while_the_provider_is_down(provider, start_provider, settings, admin, client):
    with start_provider(f"{SITE}/oidc/callback/") as settings.MOCO_OIDC_ISSUER:
        address = visit_provider(client, subject="1", name="kim", groups="team")
    assert "Institute does not answer" in come_back(client, address)
    assert "Institute does not answer" in come_back(client, "/oidc/start/")
    admin.set_password("correct horse battery")
    admin.save()
    client.post("/login/", {"username": "admin", "password": "correct horse battery"})
    assert client.get("/people/").status_code == 200


def test_rules_for_groups_are_read_as_people_type_them():
    assert read_grants(" cn=leads,ou=x = Admin ;\n/birds=annotator: a, b;") == [
        Grant("cn=leads,ou=x", "admin", []),
        Grant("/birds", "annotator", ["a", "b"]),
    ]
    with pytest.raises(MocoError, match="cannot be read at “leads=boss”"):
        read_grants("leads=boss")
