import socket
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.editor_site import DATASET, Site

pytestmark = pytest.mark.browser


def test_typed_text_survives_the_trip_to_the_provider(start_provider, chromium, tmp_path, sqlite_template):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start_provider(f"http://127.0.0.1:{port}/oidc/callback/") as issuer:
        environment = {
            "MOCO_OIDC_ISSUER": issuer,
            "MOCO_OIDC_CLIENT_ID": "moco",
            "MOCO_OIDC_CLIENT_SECRET": "a secret",
            "MOCO_OIDC_NAME": "Institute",
            "MOCO_OIDC_GROUPS": "leads=admin",
        }
        with (
            closing(Site(tmp_path, sqlite_template, **environment)) as site,
            chromium.new_context() as context,
        ):
            site.python(DATASET.format(slug="d", images=2, suggestions=[], settings={}))
            site.port = port
            site.start("--no-workers")
            page = context.new_page()

            def sign_in():
                page.get_by_role("link", name="Continue with Institute").click()
                for label, answer in {"Subject": "7", "Name": "kim", "Groups": "leads"}.items():
                    page.get_by_label(label).fill(answer)
                page.get_by_role("button", name="Go on").click()

            page.goto(f"http://127.0.0.1:{port}/datasets/d/caption/")
            sign_in()
            expect(page.locator("#image-name")).to_have_text("1.jpg")
            page.keyboard.type("Half a thought")
            context.clear_cookies(name="moco_session")
            page.reload()
            sign_in()
            expect(page.locator("#text")).to_have_value("Half a thought")

            page.goto(f"http://127.0.0.1:{port}/datasets/d/settings/")
            page.get_by_label("Name", exact=True).fill("Typed before the sign-in ran out")
            context.clear_cookies(name="moco_session")
            page.get_by_label("Name", exact=True).press("Enter")
            sign_in()
            expect(page.get_by_label("Name", exact=True)).to_have_value("Typed before the sign-in ran out")
