"""What the routes do. tests/test_permissions.py checks who may use them."""

import io
import json
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from captioning.models import Learning
from datasets.demo.scenes import draw_scene
from datasets.models import Caption, Image, Origin
from moco_site.people.services import create_token


class Api:
    def __init__(self, user):
        self.client = Client(headers={"Authorization": f"Token {create_token(user=user)}"})

    def __call__(self, method, path, status=200, /, **body):
        """Send JSON, check the status, and return the answer."""
        data = json.dumps(body) if method in ("POST", "PUT", "PATCH") else ""
        response = self.client.generic(method, f"/api/v1/{path}", data, "application/json")
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def send(self, path, **form):
        return self.client.post(f"/api/v1/{path}", form).json()

    def result(self, started):
        job = self("GET", f"jobs/{started['job']}/")
        assert job["status"] == "done", job["error"]
        return job["result"]


@pytest.fixture
def api(admin):
    return Api(admin)


def photo(number):
    return SimpleUploadedFile(f"{number}.jpg", draw_scene(number).jpeg)


def test_files_go_from_an_import_to_a_downloaded_export(api):
    assert api("POST", "datasets/", 201, name="Our fields", slug="ours")["slug"] == "ours"
    table = SimpleUploadedFile("words.csv", b"a,b\n1.jpg,A road.\n2.jpg,A river.\n3.jpg,A field.\n")
    columns = ["image=a", "caption=b"]
    preview = api.send(
        "datasets/ours/imports/", file=[photo(1), photo(2), table], column=columns, dry_run="true"
    )
    assert api.result(preview)["images_added"] == 2 and not Image.objects.exists()
    started = api(
        "POST", "datasets/ours/imports/", 202, upload=preview["upload"], column=columns, tag="first"
    )
    assert api("GET", f"imports/{started['id']}/")["report"]["captions_added"] == 2
    assert len(api("GET", "datasets/ours/waiting/")["results"]) == 1
    images = api("GET", "datasets/ours/images/?details=true")["results"]
    assert [(each["name"], each["tags"]) for each in images] == [("1.jpg", ["first"]), ("2.jpg", ["first"])]

    api("POST", "datasets/ours/snapshots/", 201, name="Before")
    assert api("POST", "datasets/ours/splits/", counts=[1, 0, 1])["splits"] == {
        "train": 1,
        "val": 0,
        "test": 1,
    }
    export = api("POST", "datasets/ours/exports/", 202, format="coco", split="test")
    download = api.client.get(
        f"/api/v1/exports/{export['id']}/download/", headers={"Accept": "application/zip"}
    )
    assert download.streaming
    names = zipfile.ZipFile(io.BytesIO(b"".join(download.streaming_content))).namelist()
    assert [name for name in names if name.startswith("annotations/")] == ["annotations/captions_test.json"]
    assert sum(api("GET", "datasets/ours/snapshots/diff/?old=1&new=2")["counts"].values()) == 2

    api.result(api("DELETE", "datasets/ours/?confirm=ours", 202))
    assert [each["slug"] for each in api("GET", "datasets/")["results"]] == []


def test_a_failed_import_keeps_its_report_and_a_batch_can_be_undone(api, dataset):
    files = [photo(1), SimpleUploadedFile("broken.jpg", b"no image")]
    failed = api("GET", f"imports/{api.send('datasets/fields/imports/', file=files, strict='true')['id']}/")
    assert failed["status"] == "failed" and "broken.jpg" in str(failed["report"]["problems"])
    assert "Two files" in api.send("datasets/fields/imports/", file=[photo(1), photo(1)])["detail"]
    api.send("datasets/fields/imports/", file=[photo(1), photo(1)], name=["a/1.jpg", "b/1.jpg"])
    assert set(dataset.images.values_list("name", flat=True)) == {"a/1.jpg", "b/1.jpg"}
    (batch,) = api("GET", "datasets/fields/batches/")["results"]
    assert api.result(api("POST", f"batches/{batch['id']}/undo/", 202))["images_removed"] == 2


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("exports/", {"with_image": True}, "no field 'with_image'"),
        ("splits/", {"ratios": [80, 20]}, "ratios: Ensure this field has at least 3"),
        ("splits/", {}, "either ratios or counts"),
        ("imports/", {"path": "/somewhere"}, "MOCO_IMPORT_ROOTS"),
        ("imports/", {"column": "colour=a"}, "ROLE=NAME"),
        ("models/", {"method": "clipcap", "settings": {"encoder": "a\0"}}, "null character"),
        ("bulk/", {"action": "exclude"}, "either images or filters"),
        ("bulk/", {"action": "exclude", "filters": {"splits": "val"}}, "no filter 'splits'"),
        ("bulk/", {"action": "exclude", "filters": {"split": ""}}, "filters.split:"),
        ("bulk/", {"action": "exclude", "images": [999]}, "no image 999"),
        ("bulk/", {"action": "tag", "filters": {}}, "tag: This field is required"),
        ("suggestions/", {"model": "auto", "suggestions": []}, "own models"),
        (
            "suggestions/",
            {"model": "x", "suggestions": [{"name": "no.jpg", "text": "A."}]},
            "no image no.jpg",
        ),
    ],
)
def test_a_refusal_names_its_cause(api, dataset, route, body, words):
    assert words in api("POST", f"datasets/fields/{route}", 400, **body)["detail"]


def test_pushed_suggestions_reach_the_editor_and_replace_their_own_earlier_ones(api, add_image, annotator):
    image = add_image()
    image.suggestions.create(rank=0, text="A lake.", model="auto", automatic=True)
    for suggestion in ({"name": image.name, "text": "A path."}, {"image": image.pk, "text": "A road."}):
        pushed = api("POST", "datasets/fields/suggestions/", 201, model="ours", suggestions=[suggestion])
    assert pushed == {"images": 1, "suggestions_added": 1}
    claim = Api(annotator)("POST", "datasets/fields/claims/", 201)
    assert (claim["prefill"], [each["text"] for each in claim["suggestions"]]) == (
        "A road.",
        ["A road.", "A lake."],
    )


def test_an_annotator_reads_nothing_of_others_on_a_blind_image(add_image, annotator):
    image = add_image("A secret road.", split="test")
    image.suggestions.create(rank=0, text="A secret lake.", model="auto")
    api = Api(annotator)
    for path in (f"images/{image.pk}/", "datasets/fields/images/?details=true"):
        assert "secret" not in str(api("GET", path))
    api("GET", f"captions/{image.captions.get().pk}/", 403)


def test_a_reviewer_decides_edits_in_bulk_and_undoes(add_image, reviewer, annotator):
    image, api = add_image(), Api(reviewer)
    caption = Caption.objects.create(image=image, text="A rod.", author=annotator, origin=Origin.TYPED)
    assert [each["id"] for each in api("GET", "datasets/fields/review/?queue=all")["results"]] == [caption.pk]
    fixed = api("POST", f"captions/{caption.pk}/decide/", version=1, action="fix", text="A road.")
    assert (fixed["status"], fixed["version"]) == ("approved", 2)
    assert api("PUT", f"captions/{caption.pk}/", 409, version=1, text="A way.")["current"] == "A road."

    change = {
        "action": "replace",
        "filters": {"q": "road"},
        "options": {"find": "road", "replacement": "lane"},
    }
    assert api("POST", "datasets/fields/bulk/", **change, dry_run=True)["edits"][0]["after"] == {
        "text": "A lane."
    }
    activity = api("POST", "datasets/fields/bulk/", **change)
    api("POST", f"activities/{activity['id']}/undo/")
    history = api("GET", f"captions/{caption.pk}/")["history"]
    assert [each["text"] for each in history] == ["A road.", "A lane.", "A road.", "A rod."]

    labels = [{"name": "car", "box": [1, 2, 30, 40]}, {"name": "road", "box": None}]
    assert api("PUT", f"images/{image.pk}/labels/", labels=labels)["labels"] == labels
    assert "Someone else" in api("PUT", f"images/{image.pk}/labels/", 400, labels=[], previous=[])["detail"]
    assert api("GET", "datasets/fields/statistics/")["labels"] == {"car": 1, "road": 1}


def test_people_and_settings_change_only_in_what_is_sent(api, dataset, add_image):
    image = add_image()
    person = api("POST", "people/", 201, username="bo", datasets=["fields"])
    assert api("PATCH", f"people/{person['id']}/", role="reviewer")["datasets"] == ["fields"]
    changed = api("PATCH", "datasets/fields/settings/", captions_per_image=2)
    image.refresh_from_db()
    assert (changed["name"], len(changed["members"]), image.free_slots) == ("Fields", 3, 2)
    api("DELETE", f"datasets/fields/members/{person['id']}/", 204)
    assert not dataset.members.filter(username="bo").exists()
    endpoint = {"endpoint_url": "https://models.example/v1", "endpoint_model": "m", "endpoint_key": "sesame"}
    assert "sesame" not in str(api("PATCH", "datasets/fields/learning/", **endpoint))
    api("PATCH", "datasets/fields/learning/", refresh=False)
    assert Learning.of(dataset).endpoint_key == "sesame"


def test_a_model_is_tried_moved_scored_and_compared(api, trained, demo):
    image = demo.images.first()
    assert api.result(api("POST", f"models/{trained.pk}/try/", 202, image=image.pk))
    file = b"".join(api.client.get(f"/api/v1/models/{trained.pk}/download/").streaming_content)
    copy = api.send("datasets/demo/models/upload/", file=SimpleUploadedFile("m.safetensors", file))
    assert api("GET", f"models/{copy['id']}/")["ready"]
    first, second = (
        api("POST", "datasets/demo/evaluations/", 202, model=model, metrics="cider")["id"]
        for model in (trained.pk, copy["id"])
    )
    assert len(api("GET", f"evaluations/{first}/images/")["results"]) == 4
    cider = api("GET", f"datasets/demo/evaluations/compare/?first={first}&second={second}")["metrics"][
        "CIDEr"
    ]
    assert (cider["first"], cider["difference"]) == (
        api("GET", f"evaluations/{first}/")["scores"]["CIDEr"],
        0,
    )
    assert api.result(api("POST", "datasets/demo/searches/", 202, like=image.pk))["images"][0] == image.pk


def test_a_finding_is_listed_and_fixed(api, add_image, tiny_encoders):
    first = add_image()
    add_image(sha256=first.sha256)
    api.result(api("POST", "datasets/fields/audits/", 202))
    (finding,) = api("GET", "datasets/fields/findings/?kind=duplicate")["results"]
    assert (
        api("POST", f"findings/{finding['id']}/fix/", choice=next(iter(finding["fixes"])))["state"] == "fixed"
    )
    assert Image.objects.filter(excluded=True).count() == 1
