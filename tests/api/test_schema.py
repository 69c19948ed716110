"""Every operation of the API's description, with made-up input, as each kind of person.

TEST_API_EXAMPLES says how many requests of each kind to make up. Raise it after changing a route.
"""

import functools
import os
import re
from uuid import uuid4

import hypothesis
import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from django.urls import resolve
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from datasets.filtering import ranked_search as searches
from moco_site.people.services import create_token
from tests.test_permissions import ROUTES, world  # noqa: F401

EXAMPLES = int(os.environ.get("TEST_API_EXAMPLES", 3))
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
PLACEHOLDER = re.compile(r"\{(\w+)\}")


@functools.cache
def description():
    return SchemaGenerator().get_schema(public=True)


def operations():
    return [(method.upper(), path) for path, methods in description()["paths"].items() for method in methods]


def rule_for(method, path):
    example = PLACEHOLDER.sub("1", path.replace("{upload}", str(uuid4())))
    name = resolve(example).url_name
    return next((route for route in ROUTES if route.name == name and method in route.methods), None)


def test_the_description_is_complete_and_every_operation_has_a_permission_rule():
    assert [each for each in operations() if not rule_for(*each)] == []
    assert not GENERATOR_STATS


@pytest.fixture
def application(monkeypatch):
    """The site, without closing the connection that holds the test's transaction after each request."""
    monkeypatch.setattr(searches, "WAIT_SECONDS", 0)
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.also_on_postgres
def test_no_request_gets_a_server_error_or_an_undescribed_answer(world, application, subtests):  # noqa: F811
    schema = schemathesis.openapi.from_dict(description())
    people = [world.admin, world.reviewer, world.annotator, world.outsider]
    headers = [{"Authorization": f"Token {create_token(user=person)}"} for person in people]

    accepted = set()

    def check(operation, mode, arguments):
        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode, path_parameters=arguments))
        def send(case):
            for own in headers:
                with transaction.atomic():
                    response = case.call(app=application, headers=own)
                    transaction.set_rollback(True)
                case.validate_response(response, checks=CHECKS)
                if response.status_code < 300:
                    accepted.add(operation.label)

        send()

    for method, path in operations():
        with subtests.test(f"{method} {path}"), transaction.atomic():
            rule, operation = rule_for(method, path), schema[path][method]
            values = map(str, rule.arguments(world)) if rule.arguments else []
            arguments = dict(zip(PLACEHOLDER.findall(path), values, strict=True))
            check(operation, schemathesis.GenerationMode.POSITIVE, arguments)
            if operation.body:
                check(operation, schemathesis.GenerationMode.NEGATIVE, arguments)
            transaction.set_rollback(True)

    assert len(accepted) > len(operations()) / 2  # or the requests never reached the routes
