import numpy as np

from captioning.audit.fits import keep_fits_fresh
from captioning.embeddings.content import ContentEncoders
from captioning.search.clusters import named_clusters
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import add_caption
from datasets.edits.captions import revise_caption
from datasets.filtering.map_layout import as_points
from datasets.models import CaptionFit
from worker.models import Job


def test_the_teams_new_captions_are_scored_once_for_each_version(
    dataset, add_image, annotator, settings, tmp_path, monkeypatch
):
    """Image n and the text "Scene n" share an axis of a made-up space."""
    settings.MOCO_IMAGE_TEXT_MODEL = str(tmp_path)
    axes = np.eye(20, dtype=np.float32)
    monkeypatch.setattr(ContentEncoders, "joint_images", lambda _, hashes, job: axes[list(map(int, hashes))])
    monkeypatch.setattr(
        ContentEncoders, "joint_texts", lambda _, texts, job: axes[[int(each[6:]) for each in texts]]
    )
    images = [add_image(sha256=f"{number:064}") for number in range(20)]
    captions = [
        add_caption(image=image, user=annotator, text=f"Scene {max(1, at)}")
        for at, image in enumerate(images)
    ]

    def poor():
        keep_fits_fresh()
        return list(CaptionFit.objects.filter(score__lt=CaptionFit.POOR).values_list("caption", flat=True))

    assert (poor(), CaptionFit.objects.count()) == ([captions[0].pk], 20)
    first = Job.objects.get()
    assert poor() and Job.objects.get() == first
    edit_caption(caption=captions[0], user=annotator, text="Scene 0", expected_version=1)
    assert (poor(), Job.objects.get().result) == ([], {"captions": 1})


def test_a_fit_outlives_a_review_and_goes_with_the_text_that_it_measured(dataset, add_image, reviewer):
    images = [add_image(text) for text in ("A car.", "A truck.", "A boat.")]
    car, truck, boat = (image.captions.get() for image in images)
    CaptionFit.objects.bulk_create(
        CaptionFit(caption=each, version=1, score=0) for each in (car, truck, boat)
    )
    revise_caption(caption=car, user=reviewer, text="A red car.")
    options = {"find": "truck", "replacement": "bus", "mode": "word", "match_case": False}
    ids = [image.pk for image in images]
    run_bulk_action(dataset=dataset, user=reviewer, action="replace", options=options, image_ids=ids)
    revise_caption(caption=boat, user=reviewer, note="Checked.")
    assert [each.caption for each in CaptionFit.objects.all()] == [boat]


def test_a_cluster_is_named_by_the_words_that_set_it_apart(add_image):
    texts = ["A photo of dogs, with a dog in snow."] * 8 + ["A photo of a boat."] * 8
    ids = [add_image(text, sha256="0" * 64).pk for text in texts]
    places = np.array([[100 * (number // 8) + number % 8, number % 8] for number in range(16)]) * [1, 1.0]
    places[8:, 1] += 100
    clusters = named_clusters(as_points(ids, places))
    assert sorted((each["name"], each["images"]) for each in clusters) == [("boat", 8), ("dog, snow", 8)]
