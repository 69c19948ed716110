"""Words of blind, purged and deleted captions reach no annotator, by any route and in any order."""

import random
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.urls import reverse

from captioning.comparisons.services import start_comparison
from captioning.completion.jobs import steering
from captioning.learning.jobs import keep_learning
from captioning.learning.settings import change_learning
from captioning.suggestions.jobs.precaption import start_precaption
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.claims import claim_next
from datasets.core.services import change_settings, create_dataset
from datasets.core.suggestions import SuggestionDraft, as_offer, offer_payload, readable_offers
from datasets.deletion.jobs import start_deletion
from datasets.deletion.services import purge_image
from datasets.models import Caption, Claim, Image, Suggestion
from datasets.review.services import decide
from tests import routes
from tests.test_permissions import ROUTES
from worker.models import Job

pytestmark = pytest.mark.also_on_postgres
SECRETS = {"blind": "zebra", "purged": "walrus", "deleted": "giraffe", "lost dataset": "penguin"}
PLACES = ["road", "river", "bridge", "field"]
QUERIES = ["", "?details=true", "?completion=true", "?state=submitted&completion=true"]


def everything_read(client, world):
    """Return the text of every route that answers a GET, for every row that an address can name."""
    rows = {
        "image": Image.objects.all(),
        "caption": Caption.objects.all(),
        "job": Job.objects.all(),
    }
    pages = {}
    for route in ROUTES:
        if "GET" not in route.methods or route.name in ("api-schema", "image-file", "api-image-file"):
            continue
        kind = getattr(route.arguments, "__name__", "")
        with transaction.atomic():
            if kind in rows:
                named = [[row.pk] for row in rows[kind]]
            else:
                named = [route.arguments(world) if route.arguments else []]
            for arguments in named:
                for query in QUERIES if route.arguments is routes.slug else [""]:
                    url = reverse(route.name, args=arguments) + query
                    response = client.get(url)
                    pages[url] = "" if response.streaming else response.content.decode(errors="replace")
                if response.status_code == 403 and kind not in ("caption", "job"):
                    break  # The route is closed to annotators, whatever the row.
            transaction.set_rollback(True)
    return pages


def leaks(pages, words):
    return sorted((url, word) for url, text in pages.items() for word in words if word in text)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.usefixtures("tiny_encoders", "distinct_sentences")
def test_no_route_shows_a_secret(seed, dataset, add_image, annotator, reviewer, admin, signed_in):
    other = create_dataset(name="Other")
    change_settings(dataset=dataset, captions_per_image=2, check_every=4)
    change_learning(dataset=dataset, start_from=other, retrain=False)
    bare = [add_image() for _ in range(5)]
    add_image(split="val")
    lenders = {
        fate: add_image(
            *(f"A {word} stands near the {place}." for place in PLACES[:2]),
            dataset=other if fate == "lost dataset" else dataset,
        )
        for fate, word in SECRETS.items()
    }
    for place in PLACES:
        add_image(f"One {SECRETS['lost dataset']} rests by a {place}.", dataset=other)
        plain = add_image(f"A truck waits beside the {place}.", f"Some trees line the {place}.")
    client = signed_in(annotator)
    own = Caption.objects.create(image=plain, text="My own words.", author=annotator, origin="typed")
    world = SimpleNamespace(dataset=dataset, image=bare[0], caption=own, annotator=annotator, admin=admin)

    def claim():
        return claim_next(dataset=dataset, user=annotator)

    def steer():
        held = dataset.claims.filter(state="open").first()
        for word in SECRETS.values():
            steering.start_steering(claim=held, text=word)

    def delete_captions():
        for caption in lenders["deleted"].captions.all():
            decide(caption=caption, user=reviewer, version=caption.version, action="delete")

    def move_to_test():
        ids = [lenders["blind"].pk]
        run_bulk_action(dataset=dataset, user=admin, action="move", options={"split": "test"}, image_ids=ids)

    # The copies are made, and every secret is on offer.
    keep_learning()
    borrowed_abroad = Suggestion.objects.filter(text__contains=SECRETS["lost dataset"], image__in=bare)
    dataset.images.filter(pk=borrowed_abroad[0].image_id).update(queue_position=-1)
    claim()
    steer()
    start_comparison(dataset=dataset, captioners=["auto", "retrieval"], split="val")
    offered = " ".join(Suggestion.objects.filter(automatic=True).values_list("text", flat=True))
    assert sum(word in offered for word in SECRETS.values()) >= 3
    held = client.get(f"/api/v1/datasets/{dataset.slug}/claims/?completion=true").text
    assert [word for word in SECRETS.values() if word not in held] == []

    steps = [
        move_to_test,
        delete_captions,
        lambda: purge_image(image=lenders["purged"]),
        lambda: start_deletion(dataset=other, confirmation=other.slug, user=admin),
        claim,
        claim,
        steer,
    ]
    random.Random(seed).shuffle(steps)
    steps.insert(
        seed, keep_learning if seed else lambda: start_precaption(dataset=dataset, model="retrieval")
    )
    for step in steps:
        step()

    new_claim = client.post(f"/api/v1/datasets/{dataset.slug}/claims/?completion=true").text
    pages = everything_read(client, world) | {"a new claim": new_claim}
    assert leaks(pages, ["truck waits"]) and leaks(pages, SECRETS.values()) == []
    stored = str(
        [*Suggestion.objects.values_list("text"), *Claim.objects.values_list("suggestions", "decoy")]
    )
    assert SECRETS["purged"] not in stored and SECRETS["lost dataset"] not in stored


def test_an_alternative_goes_with_the_caption_that_lent_its_word(dataset, add_image):
    lender = add_image("A zebra stands.")
    sources = {"A zebra": lender.captions.get().pk}
    doubt = {"start": 0, "end": 5, "alternatives": ["A zebra", "An owl"], "clause": None, "sources": sources}
    offer = as_offer(SuggestionDraft("A cow stands.", "vlm", doubts=[doubt]))
    assert "zebra" in str(offer_payload(readable_offers([offer], dataset)[0]))
    change_settings(dataset=dataset, blind_splits=["unassigned"])
    (shown,) = offer_payload(readable_offers([offer], dataset)[0])["doubts"]
    assert shown == {"start": 0, "end": 5, "alternatives": ["An owl"], "clause": None}


def test_steering_does_not_write_back_a_caption_that_was_purged_meanwhile(
    dataset, add_image, annotator, tiny_encoders, monkeypatch
):
    image = add_image()
    purged = add_image("A walrus stands.")
    add_image("A truck waits.")
    image.suggestions.create(rank=0, text="A walrus stands.", source_caption=purged.captions.get().pk)
    claim = claim_next(dataset=dataset, user=annotator)
    monkeypatch.setattr(steering, "_steerable", lambda dataset, job: purge_image(image=purged))
    steering.start_steering(claim=claim, text="walrus")
    claim.refresh_from_db()
    assert [offer["text"] for offer in claim.suggestions] == ["A truck waits."]
