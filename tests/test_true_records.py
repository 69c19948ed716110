"""Counts, records and answers say only what is so."""

import errno
from uuid import uuid4

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.db import transaction
from django.urls import reverse

from captioning.comparisons.services import judge
from captioning.models import Pair
from datasets.activity.jobs import undo
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import add_caption
from datasets.core.services import change_settings
from datasets.review.records import team_stats
from datasets.review.services import decide
from datasets.team.services import send_back_work
from moco_common.errors import MocoError
from tests.api.test_routes import Api
from tests.routes import models as model_routes
from tests.routes import quality
from tests.test_permissions import ROUTES, world  # noqa: F401

pytestmark = pytest.mark.also_on_postgres


def outcomes(dataset, name):
    return team_stats(dataset)[1][name].outcomes


def test_tidying_turns_no_approval_into_a_fix_and_hides_no_fix(dataset, add_image, annotator, reviewer):
    approved, fixed = (add_caption(image=add_image(), user=annotator, text="a road") for _ in range(2))
    decide(caption=approved, user=reviewer, version=1, action="approve")
    decide(caption=fixed, user=reviewer, version=1, action="fix", text="a river")
    ids = [approved.image_id, fixed.image_id]
    activity = run_bulk_action(dataset=dataset, user=reviewer, action="tidy", options={}, image_ids=ids)
    assert (activity.caption_count, outcomes(dataset, "annotator")) == (2, {"approved": 1, "fixed": 1})
    undo(activity=activity, user=reviewer)
    assert outcomes(dataset, "annotator") == {"approved": 1, "fixed": 1}


@pytest.mark.parametrize("author", ["annotator", "admin"])
def test_an_undone_send_back_leaves_no_return(dataset, add_image, admin, author, request):
    author = request.getfixturevalue(author)
    caption = add_caption(image=add_image(), user=author, text="A road.")
    edit_caption(caption=caption, user=author, expected_version=1, text="A wet road.")
    activity = send_back_work(dataset=dataset, author=author, user=admin, note="More.")
    assert outcomes(dataset, author.username) == {"returned": 1}
    undo(activity=activity, user=admin)
    edit_caption(caption=caption, user=author, expected_version=4, text="A very wet road.")
    assert outcomes(dataset, author.username) == {"unreviewed": 1}


def test_a_deleted_caption_is_not_approved_past_the_target(dataset, add_image, annotator, reviewer, admin):
    change_settings(dataset=dataset, captions_per_image=1)
    image = add_image()
    caption = add_caption(image=image, user=annotator, text="A road.")
    decide(caption=caption, user=reviewer, version=1, action="delete")
    add_caption(image=image, user=admin, text="A river.")
    with pytest.raises(MocoError, match="no slot"):
        decide(caption=caption, user=reviewer, version=2, action="approve")
    image.refresh_from_db()
    assert (image.caption_count, image.free_slots) == (1, 0)


def test_a_pair_takes_no_more_judgements_than_it_wants(world):  # noqa: F811
    pair = Pair.objects.get(pk=quality.pair(world)[0])
    for user in (world.annotator, world.reviewer, world.annotator):
        judge(pair=pair, user=user, choice="tie")
    with pytest.raises(MocoError, match="finished judging"):
        judge(pair=pair, user=world.admin, choice="tie")
    assert pair.judgements.count() == pair.comparison.raters == 2


def test_every_paged_list_refuses_a_misspelt_filter(world):  # noqa: F811
    client = Api(world.admin).client
    lists = []
    for route in ROUTES:
        if not route.name.startswith("api-") or "GET" not in route.methods or route.name == "api-schema":
            continue
        with transaction.atomic():
            url = reverse(route.name, args=route.arguments(world) if route.arguments else [])
            answer = client.get(url)
            if answer.get("Content-Type") == "application/json" and "next" in answer.json():
                lists.append(route.name)
                assert "no parameter 'splits'" in client.get(f"{url}?splits=test").json()["detail"], url
            transaction.set_rollback(True)
    assert {"api-images", "api-jobs", "api-review"} <= set(lists)


def test_an_upload_to_a_full_disk_says_so(dataset, admin, signed_in, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(MemoryFileUploadHandler, "receive_data_chunk", fill_the_disk)
    client = signed_in(admin)
    client.raise_request_exception = False
    for route in ("import-upload", "api-upload"):
        form = {"names": "a.jpg", "files": SimpleUploadedFile("a.jpg", b"bytes")}
        answer = client.post(reverse(route, args=[dataset.slug, uuid4()]), form)
        assert answer.status_code == 507 and "The disk is full" in answer.text


def test_a_box_wholly_outside_its_image_is_refused(add_image, reviewer):
    image = add_image()
    path = f"images/{image.pk}/labels/"
    outside = [{"name": "car", "box": [image.width, 0, image.width + 9, 9]}]
    assert "outside the image" in Api(reviewer)("PUT", path, 400, labels=outside)["detail"]
    Api(reviewer)("PUT", path, labels=[{"name": "car", "box": [image.width - 1, 0, image.width + 9, 9]}])


def test_a_study_links_only_to_models_that_exist(world, signed_in):  # noqa: F811
    (kept,) = model_routes.model(world)
    row = {
        "label": "Ours",
        "oracle": False,
        "models": [kept, kept + 1],
        "scores": {"CIDEr": 1.0, "Bleu_1": 0.5},
        "intervals": {"CIDEr": [0.9, 1.1], "Bleu_1": [0.4, 0.6]},
        "cider_by_seed": [1.0],
        "cider_against_first": None,
    }
    result = {"rows": [row], "images": 10, "split": "test", "warnings": [], "unavailable": {}}
    study = world.dataset.studies.create(name="baselines", preset="quick", seeds=2, result=result)
    page = signed_in(world.admin).get(reverse("study", args=[study.pk])).text
    assert reverse("model", args=[kept]) in page and reverse("model", args=[kept + 1]) not in page
