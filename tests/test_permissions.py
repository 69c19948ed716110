"""Every route, as each kind of person."""

import pkgutil
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from datasets.models import Caption, Origin
from tests import routes
from worker import sending

ROUTES = [
    route
    for module in pkgutil.iter_modules(routes.__path__)
    for route in import_module(f"tests.routes.{module.name}").ROUTES
]
RANKS = {"anyone": 0, "signed in": 1, "annotator": 1, "reviewer": 2, "admin": 3, "nobody": 4}


def route_names(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from route_names(pattern.url_patterns)
        else:
            yield pattern.name


def test_every_route_has_a_rule():
    assert set(route_names(get_resolver().url_patterns)) == {route.name for route in ROUTES}


@pytest.fixture
def world(dataset, add_image, admin, reviewer, annotator, outsider, monkeypatch):
    monkeypatch.setattr(sending, "send_on_commit", lambda job: None)
    image = add_image()
    caption = Caption.objects.create(image=image, text="A road.", author=annotator, origin=Origin.TYPED)
    cast = {"admin": admin, "reviewer": reviewer, "annotator": annotator, "outsider": outsider}
    return SimpleNamespace(dataset=dataset, image=image, caption=caption, **cast)


def expected(route, user, is_outsider):
    if user is None and route.least != "nobody":
        return "allowed" if route.least == "anyone" else "sign in"
    if route.least != "anyone" and route.arguments and route.in_dataset and is_outsider:
        return "hidden"
    if route.owner_only:
        return "allowed" if user.username == "annotator" else "hidden"
    return "allowed" if user and RANKS[user.role] >= RANKS[route.least] else "refused"


def outcome(response):
    if response.status_code == 401 or response.get("Location", "").startswith("/login/?next="):
        return "sign in"
    if response.status_code == 405 or response.status_code >= 500:
        return f"status {response.status_code}"
    return {403: "forbidden", 404: "hidden"}.get(response.status_code, "allowed")


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
@pytest.mark.also_on_postgres
def test_a_route_admits_only_whom_it_should(route, world, signed_in):
    for user in (None, world.outsider, world.annotator, world.reviewer, world.admin):
        for method in route.methods:
            with transaction.atomic():
                client = signed_in(user) if user else Client()
                url = reverse(route.name, args=route.arguments(world) if route.arguments else [])
                got = outcome(client.generic(method, url))
                transaction.set_rollback(True)
            wanted = expected(route, user, user == world.outsider)
            assert got in (("forbidden", "hidden") if wanted == "refused" else (wanted,)), (method, user)
