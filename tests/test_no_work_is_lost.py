"""An old page, a refusal or a job at work writes over nothing."""

from contextlib import contextmanager

import pytest

from captioning.models import Learning
from datasets.audit.fixes import fix_finding
from datasets.audit.services import CaptionRow, FindingDraft, record_findings
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import submit_claim
from datasets.labels.jobs import start_conversion
from datasets.labels.wording import get_wording
from datasets.models import Caption, User
from datasets.review.selectors import waiting_captions
from tests.api.test_routes import Api
from tests.pages import fields_of
from worker.context import JobContext

pytestmark = pytest.mark.also_on_postgres


def test_an_old_labels_page_reverts_no_name_and_no_template(dataset, add_image, admin, signed_in):
    add_image().labels.create(name="car")
    client = signed_in(admin)
    url = f"/datasets/{dataset.slug}/labels/"
    old_page = fields_of(client.get(url))
    names = {"car": {"article": "a", "name": "jeep"}}
    Api(admin)("PUT", f"datasets/{dataset.slug}/labels/wording/", names=names, template="Here is {labels}.")
    client.post(url, old_page | {"action": "captions", "counting": "on"})
    assert (Caption.objects.get().text, get_wording(dataset).counting) == ("Here is a jeep.", True)


def test_a_conversion_keeps_a_correction_that_is_made_while_it_runs(
    dataset, add_image, reviewer, monkeypatch
):
    image = add_image()
    image.labels.create(name="car")
    start_conversion(dataset=dataset)
    writing = JobContext.writing

    @contextmanager
    def after_a_correction(job):
        options = {"class_name": "bus"}
        run_bulk_action(
            dataset=dataset, user=reviewer, action="set_class", options=options, image_ids=[image.pk]
        )
        with writing(job):
            yield

    monkeypatch.setattr(JobContext, "writing", after_a_correction)
    start_conversion(dataset=dataset)
    assert Caption.objects.get().text == "This image includes a bus."


def test_saving_settings_keeps_a_member_who_is_an_admin(dataset, reviewer, admin, signed_in):
    User.objects.filter(pk=reviewer.pk).update(role="admin")
    client = signed_in(admin)
    url = f"/datasets/{dataset.slug}/settings/"
    assert client.post(url, fields_of(client.get(url))).status_code == 302
    assert reviewer in dataset.members.all()


def test_a_refused_learning_form_keeps_the_typed_key_and_never_shows_the_stored_one(
    dataset, admin, signed_in
):
    client = signed_in(admin)
    url = f"/datasets/{dataset.slug}/learning/"
    typed = {"endpoint_url": "http://127.0.0.1:9/v1", "endpoint_key": "sk-typed"}
    refused = client.post(url, fields_of(client.get(url)) | typed)
    assert "Name the model" in refused.text
    client.post(url, fields_of(refused) | {"endpoint_model": "any"})
    assert Learning.of(dataset).endpoint_key == "sk-typed"
    assert "sk-typed" not in client.get(url).text + client.post(url, {"endpoint_url": "wrong"}).text


def test_a_late_caption_of_an_excluded_image_waits_for_a_reviewer(dataset, add_image, annotator, reviewer):
    image = add_image()
    claim = claim_next(dataset=dataset, user=annotator)
    run_bulk_action(dataset=dataset, user=reviewer, action="exclude", options={}, image_ids=[image.pk])
    caption, _ = submit_claim(claim=claim, text="A road.")
    assert list(waiting_captions(dataset, reviewer, "late")) == [caption]


def test_an_audit_card_shows_the_caption_that_a_merge_has_moved(dataset, add_image, reviewer, signed_in):
    kept = add_image()
    merged = add_image("Short", sha256=kept.sha256)
    short = CaptionRow(merged.captions.get().pk, merged.pk, "Short")
    drafts = [
        FindingDraft("duplicate", [kept.pk, merged.pk], 1, "The same."),
        FindingDraft("caption_length", [merged.pk], 1, "Too few words.", [short]),
    ]
    for draft in drafts:
        record_findings(dataset=dataset, kind=draft.kind, found=[draft])
    fix_finding(finding=dataset.findings.get(kind="duplicate"), user=reviewer, choice=str(kept.pk))
    page = signed_in(reviewer).get(f"/datasets/{dataset.slug}/audit/").text
    assert "Delete 1 caption" in page and '<mark class="text">Short</mark>' in page
