from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection

from datasets.demo.scenes import draw_scene
from datasets.models import Caption, Dataset, Role, User
from moco_site import repeated_forms
from moco_site.models import SentForm
from tests.pages import token_of
from worker import sending

REPLACE = {"action": "replace", "find": "truck", "replacement": "heavy truck", "mode": "word"}


def test_a_replace_sent_twice_is_applied_once_and_still_reported(dataset, add_image, reviewer, signed_in):
    image, client, grid = add_image("A truck."), signed_in(reviewer), f"/datasets/{dataset.slug}/images/"
    form = REPLACE | {"image": image.pk} | token_of(client.get(grid))
    client.post(f"{grid}bulk/", form)
    del client.cookies["messages"]  # A browser drops the first answer.
    page = client.post(f"{grid}bulk/", form, follow=True)
    assert Caption.objects.get().text == "A heavy truck."
    assert "1 caption changed" in page.text and "carried out once" in page.text

    client.post(f"{grid}bulk/", form | token_of(page))
    assert Caption.objects.get().text == "A heavy heavy truck."


def test_a_study_sent_twice_starts_once(demo, admin, signed_in, monkeypatch):
    monkeypatch.setattr(sending, "send_on_commit", lambda job: None)
    client, url = signed_in(admin), "/datasets/demo/studies/"
    form = token_of(client.get(url)) | {"name": "baselines", "preset": "quick", "seeds": 1}
    first, second = (client.post(url, form) for _ in range(2))
    assert (demo.studies.count(), first.url) == (1, second.url)


@pytest.mark.also_on_postgres
@pytest.mark.django_db(transaction=True)
def test_a_form_sent_four_times_at_once_makes_one_dataset(admin, signed_in):
    clients = [signed_in(admin) for _ in range(4)]
    form = token_of(clients[0].get("/")) | {"name": "Roads"}

    def send(client):
        try:
            return client.post("/", form).url
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, clients)) == {"/datasets/roads/import/"}
    assert Dataset.objects.count() == 1


def test_other_values_other_files_and_scripts_are_not_repeats(dataset, admin, signed_in):
    client = signed_in(admin)
    token = token_of(client.get("/"))
    for form in [token | {"name": "A"}, token | {"name": "B"}, {"name": "C"}, {"name": "C"}]:
        client.post("/", form)
    assert sorted(Dataset.objects.values_list("name", flat=True)) == ["A", "B", "C", "C", "Fields"]
    for number in (1, 1, 2):
        picture = SimpleUploadedFile("a.jpg", draw_scene(number).jpeg)
        client.post(f"/datasets/{dataset.slug}/images/", token | {"picture": picture})
    assert dataset.selections.count() == 2


def test_a_refused_form_can_be_sent_again(admin, signed_in):
    client, url = signed_in(admin), f"/people/{admin.pk}/"
    form, referer = token_of(client.get(url)) | {"role": "reviewer"}, {"Referer": f"http://testserver{url}"}
    assert "only admin" in client.post(url, form, headers=referer, follow=True).text
    User.objects.create(username="second", role=Role.ADMIN)
    client.post(url, form, headers=referer)
    admin.refresh_from_db()
    assert admin.role == Role.REVIEWER


def test_a_secret_is_made_once_and_never_stored(admin, signed_in):
    client = signed_in(admin)
    form = token_of(client.get("/account/")) | {"new_token": "1"}
    secret = client.post("/account/", form).context["new_token"]
    assert "shown only once" in client.post("/account/", form, follow=True).text
    assert admin.tokens.count() == 1
    assert secret not in str(list(SentForm.objects.values()))


def test_a_form_whose_first_sending_never_ended_is_not_run_again(admin, signed_in, monkeypatch):
    monkeypatch.setattr(repeated_forms, "WAIT_SECONDS", 0.2)
    client = signed_in(admin)
    form = token_of(client.get("/")) | {"name": "Roads"}
    client.post("/", form)
    SentForm.objects.update(location="")
    assert "has no answer yet" in client.post("/", form, follow=True).text
    assert Dataset.objects.count() == 1


def test_a_busy_database_is_a_503_here_too(admin, signed_in):
    def refuse(execute, sql, *rest):
        if "sentform" in sql:
            raise OperationalError("database is locked")
        return execute(sql, *rest)

    client = signed_in(admin)
    with connection.execute_wrapper(refuse):
        assert client.post("/", token_of(client.get("/")) | {"name": "Roads"}).status_code == 503


def test_a_form_that_was_carried_out_gets_its_answer_though_the_database_is_then_busy(admin, signed_in):
    def refuse(execute, sql, *rest):
        if sql.startswith("UPDATE") and "sentform" in sql:
            raise OperationalError("database is locked")
        return execute(sql, *rest)

    client = signed_in(admin)
    with connection.execute_wrapper(refuse):
        answer = client.post("/", token_of(client.get("/")) | {"name": "Roads"})
    assert answer.url == "/datasets/roads/import/"
