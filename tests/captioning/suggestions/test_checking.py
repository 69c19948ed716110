"""What `auto` makes of the checker's answers, the labels, the team's rules and the team's record."""

import pytest

from captioning.audit.details import CHECK, keep_checks_fresh
from captioning.captioners.outcomes import confidence_shifts
from captioning.captioners.rules import TeamRules
from captioning.captioners.word_kinds import can_replace
from captioning.learning.jobs import keep_learning
from captioning.models import CachedCheck, Learning
from captioning.retrieval.confidence import caption_confidence
from datasets.bulk.jobs import run_bulk_action
from datasets.claims.services.claims import claim_next
from datasets.claims.services.submissions import add_caption, submit_claim
from datasets.core.services import change_settings
from datasets.deletion.services import purge_image
from datasets.editor.selectors import similar_captions
from datasets.editor.serializers import claim_payload
from datasets.edits.captions import revise_caption
from datasets.models import Caption, CaptionFit, Suggestion
from tests.checks import check_of

pytestmark = pytest.mark.usefixtures("tiny_vlm", "distinct_sentences")


def offered(dataset, user):
    keep_learning()
    return claim_payload(claim_next(dataset=dataset, user=user))


@pytest.mark.also_on_postgres
def test_only_a_sentence_that_passed_starts_in_the_box(dataset, add_image, annotator, model):
    add_image()
    false, true = "A heron stands beside a red barn.", "Water runs past the reeds."
    model(false, false, false, true, wrong=["red"])
    claim = offered(dataset, annotator)
    first, second = claim["suggestions"]
    assert (claim["prefill"], first["verdict"], first["doubts"]) == (true, "usually true", [])
    assert (second["prefill"], second["verdict"]) == (False, "may be wrong")
    assert second["source"] == "written by the vision model"
    (doubt,) = second["doubts"]
    assert false[doubt["start"] : doubt["end"]] == "a red barn"
    assert doubt["alternatives"][:2] == ["a white barn", "a black barn"]
    assert false[slice(*doubt["clause"])] == " beside a red barn"


@pytest.mark.parametrize("has_probe", [True, False])
def test_the_box_is_empty_when_nothing_passes(dataset, add_image, annotator, model, has_probe):
    add_image()
    model("A heron stands by the water.", wrong=["heron"], has_probe=has_probe)
    claim = offered(dataset, annotator)
    assert claim["prefill"] is None
    assert claim["suggestions"][0]["doubts"][0]["alternatives"] == ["A tractor stands", "An eagle stands"]


@pytest.mark.parametrize(
    ("word", "others", "kept"),
    [
        ("road", "small river sandy lot rivers qqq", "river"),
        ("trees", "houses tall many bushes", "houses bushes"),
        ("sitting", "standing chair", "standing"),
        ("large", "small river", "small"),
    ],
)
def test_an_alternative_is_a_word_of_the_same_kind(word, others, kept):
    assert [other for other in others.split() if can_replace(word, other, True)] == kept.split()


def test_the_start_of_a_word_is_no_alternative_to_it(dataset, add_image, annotator, model):
    add_image()
    model("A heron stands by the tractorcade.", wrong=["tractorcade"])
    assert offered(dataset, annotator)["suggestions"][0]["doubts"][0]["alternatives"] == ["eagle"]


def test_a_less_sure_ending_stays_out_of_the_box(dataset, add_image, annotator, model, monkeypatch):
    monkeypatch.setattr("captioning.retrieval.doubts.MIN_ENDING_CONFIDENCE", 0)
    add_image()
    model("A heron stands by the water with a fish.", wrong=["fish"])
    claim = offered(dataset, annotator)
    assert (claim["prefill"], claim["suggestions"][0]["ending"]) == (
        "A heron stands by the water.",
        " with a fish.",
    )


def test_borrowed_sentences_are_checked_too_and_each_only_once(dataset, add_image, annotator, model):
    for number in range(6):
        add_image(*(f"A barn number{number} has {count} doors." for count in "12345"))
    image = add_image()
    checked = model("A heron stands by the water.", wrong=["barn"])
    claim = offered(dataset, annotator)
    assert claim["prefill"] == "A heron stands by the water."
    borrowed = [offer for offer in claim["suggestions"] if offer["model"] == "retrieval"]
    assert borrowed and not any(offer["prefill"] for offer in borrowed)
    before = len(checked)
    change_settings(dataset=dataset, guidelines="Be brief.")
    keep_learning()
    assert len(checked) == before == CachedCheck.objects.count()
    purge_image(image=image)
    assert CachedCheck.objects.count() < before


def test_without_a_checker_nothing_has_the_highest_confidence(demo, settings):
    settings.MOCO_VLM = ""
    keep_learning()
    assert (
        {suggestion.verdict for suggestion in Suggestion.objects.all()}
        <= {"often true", "may be wrong"}
        != set()
    )


def test_the_sites_model_checks_for_one_that_cannot(dataset, add_image, annotator, model, tiny_vlm_folders):
    add_image()
    Learning.change(dataset, vlm_model=str(tiny_vlm_folders / "llava"))
    checked = model("A heron stands by the water.", has_probe=False)
    (offer,) = offered(dataset, annotator)["suggestions"]
    # Nothing has been measured with this checker.
    assert (checked, offer["verdict"]) == ([offer["text"]], "often true")


def test_the_teams_rules_apply_before_anything_is_offered(dataset, add_image, model):
    image = add_image()
    change_settings(
        dataset=dataset, glossary="truck: lorry", avoided_phrases="an aerial view of\nvery", max_words=9
    )
    model(
        "An aerial view of a lorry behind two lorries.",
        "A very long road runs north.",
        "Some trees.",
        "One road runs past one farm and then past another farm.",
    )
    keep_learning()
    assert [suggestion.text for suggestion in image.suggestions.all()] == ["A truck behind two trucks."]


@pytest.mark.parametrize(
    ("labels", "text", "is_allowed"),
    [
        (["Mi28"], "An Mi-28 Havoc hovers over a field.", True),
        (["Mi28"], "This image includes an Su-24 Fencer aircraft.", False),
        (["Mi28"], "Two su24s stand on a runway.", False),
        (["Mi28"], "A Fullback stands on a runway.", False),
        (["Mi28"], "An F-22 stands on a runway.", False),
        (["F16", "Su24"], "An F-16 leads an Su-24.", True),
        ([], "An F-22 stands on a runway.", True),
    ],
)
def test_an_aircraft_is_named_only_where_it_is_labelled(dataset, add_image, labels, text, is_allowed):
    image = add_image()
    for name in ("Mi28", "Su24", "Su34", "F16"):
        image.labels.create(name=name)
    assert (TeamRules(dataset).apply(text, labels) == text) == is_allowed


def test_the_probe_does_not_doubt_a_labels_name(dataset, add_image):
    add_image().labels.create(name="Mi28")
    text = "An Mi-28 Havoc flies over the sea."
    check = TeamRules(dataset).classes.trusting(text, check_of(text, wrong=["Mi", "Havoc", "sea"]), {"Mi28"})
    assert [text[word.start : word.end] for word in check.words if word.wrong_log_odds > 0] == ["sea"]


def test_only_a_labels_whole_name_is_trusted(dataset, add_image):
    add_image().labels.create(name="fire truck")
    text = "A fire truck is on fire."
    check = TeamRules(dataset).classes.trusting(text, check_of(text, wrong=["fire"]), {"fire truck"})
    assert [word.wrong_log_odds > 0 for word in check.words] == [False, False, True]


def test_a_persons_caption_is_not_doubted_for_its_length():
    sentence = "A heron stands by the still water at dusk, near some reeds. "
    short, long = (caption_confidence(check_of(sentence * count)) for count in (1, 8))
    assert long == pytest.approx(short)


def test_the_longest_class_name_counts(dataset, add_image):
    image = add_image()
    for name in ("dog", "hot dog", "person"):
        image.labels.create(name=name)
    rules = TeamRules(dataset)
    assert rules.apply("A hot dog on a plate.", ["hot dog"])
    assert not rules.apply("A hot dog on a plate.", ["dog"])
    assert not rules.apply("Two people walk a dog.", ["dog"])


@pytest.mark.parametrize("split", ["unassigned", "val"])
@pytest.mark.parametrize("captioner", ["auto", "retrieval"])
def test_no_captioner_offers_a_class_that_the_image_lacks(dataset, add_image, moco, model, split, captioner):
    for name in ("Su24", "Su34", "F16", "Mi28", "Mi28", "F18"):
        add_image(f"This image includes an {name} aircraft.", split="train").labels.create(name=name)
    image = add_image(split=split)
    image.labels.create(name="Mi28")
    model("An F-16 flies over the sea.", "An Mi-28 Havoc flies over the sea.")
    moco("precaption", dataset.slug, f"--model={captioner}", f"--split={split}")
    texts = [suggestion.text for suggestion in image.suggestions.all()]
    assert texts and all("Mi" in text for text in texts)


def test_the_grey_text_does_not_draw_on_another_class(dataset, add_image, model):
    for name in ("Su24", "Su34", "F16", "Mi28", "F18"):
        add_image(f"This image includes an {name} aircraft.").labels.create(name=name)
    image = add_image()
    image.labels.create(name="Mi28")
    model("An F-16 flies over the sea.", "An Mi-28 Havoc flies over the sea.")
    keep_learning()
    sentences = [text for text, _ in similar_captions(image) if " " in text]
    assert sentences and all("Mi" in text for text in sentences)


@pytest.mark.parametrize(
    ("rules", "words"), [({}, ["tractor", "eagle"]), ({"avoided_phrases": "eagle"}, ["tractor"])]
)
def test_the_grey_text_knows_the_words_that_the_checker_expected(dataset, add_image, model, rules, words):
    change_settings(dataset=dataset, **rules)
    image = add_image()
    model("A heron stands by the water.")
    keep_learning()
    texts, weights = zip(*similar_captions(image), strict=True)
    assert list(texts) == ["A heron stands by the water.", *words]
    assert sum(weights) == pytest.approx(1) and weights[0] > 0.9


def test_the_model_starts_sentences_with_the_labels_names(dataset, add_image, moco):
    image = add_image()
    for _ in range(2):
        image.labels.create(name="heron")
    moco("precaption", dataset.slug, "--model=vlm")
    assert any(suggestion.text.startswith("Two herons") for suggestion in image.suggestions.all())


@pytest.mark.also_on_postgres
@pytest.mark.parametrize(
    ("answer", "seconds", "is_returned", "direction"),
    [
        ("A heron stands by the water at dusk.", 10, False, 1),
        ("A stork stands by the water.", 10, False, -1),
        ("A heron stands by the water at dusk.", 10, True, -1),
        ("A heron stands by the water.", 0.5, False, 0),  # careless
    ],
)
def test_confidence_learns_from_careful_people(
    dataset, add_image, annotator, answer, seconds, is_returned, direction
):
    text = "A heron stands by the water."
    captions = []
    for number in range(20 if direction == 0 else 8):
        image = add_image(sha256=f"{number:064}")
        image.suggestions.create(rank=0, text=text, model="vlm", confidence=0.73, log_odds=1.0)
        claim = claim_next(dataset=dataset, user=annotator)
        captions.append(submit_claim(claim=claim, text=answer, started_from=text, seconds=seconds)[0])
    for caption in captions if is_returned else ():
        revise_caption(caption=caption, user=None, status=Caption.Status.RETURNED, note="No.")
    shift = confidence_shifts(dataset).get("vlm", 0)
    assert shift == 0 if direction == 0 else shift * direction > 0.4


def test_the_teams_record_can_keep_a_source_out_of_the_box(dataset, add_image, annotator, model, monkeypatch):
    add_image()
    model("A heron stands by the water.")
    monkeypatch.setattr("captioning.learning.live.confidence_shifts", lambda dataset: {"vlm": -9})
    assert offered(dataset, annotator)["prefill"] is None


@pytest.mark.also_on_postgres
def test_review_and_the_audit_point_at_a_wrong_detail(
    dataset, add_image, annotator, reviewer, signed_in, moco, model
):
    change_settings(dataset=dataset, review_percent=100, avoided_phrases="stands by")
    model(wrong=["barn"])
    texts = ["A heron stands by the water.", "A <b> flies over a red barn."]
    sound, wrong = (add_caption(image=add_image(), user=annotator, text=text) for text in texts)
    keep_checks_fresh()
    page = signed_in(reviewer).get(f"/datasets/{dataset.slug}/review/?order=risk")
    assert [image.pk for image in page.context["images"]] == [wrong.image_id, sound.image_id]
    assert page.text.count('<mark class="doubt"') == 1
    assert (
        'A &lt;b&gt; flies over a <mark class="doubt" title="The model doubts this">red barn</mark>'
        in page.text
    )
    findings = {finding["kind"]: finding["images"] for finding in moco("audit", dataset.slug)["findings"]}
    assert (findings["doubtful_detail"], findings["avoided_phrase"]) == (["2.jpg"], ["1.jpg"])

    revise_caption(caption=wrong, user=reviewer, text="A kite flies over a field.")
    assert not CaptionFit.objects.filter(caption=wrong)
    keep_checks_fresh()
    assert CaptionFit.objects.get(caption=wrong).doubts == []


def test_captions_are_not_put_again_and_again_to_a_model_that_cannot_check(
    add_image, annotator, settings, tiny_vlm_folders
):
    settings.MOCO_VLM = str(tiny_vlm_folders / "llava")
    add_caption(image=add_image(), user=annotator, text="A heron stands by the water.")
    keep_checks_fresh()
    first = CHECK.all().get()
    keep_checks_fresh()
    assert CHECK.all().get() == first


def test_one_page_says_what_is_suggesting_and_how_well(
    dataset, add_image, annotator, reviewer, admin, signed_in, model
):
    add_image()
    model("A heron stands by the water.")
    keep_learning()
    submit_claim(claim=claim_next(dataset=dataset, user=annotator), text="A heron stands by the water.")
    for address in ("suggestions", "precaption", "learning", "effort"):
        page = signed_in(admin).get(f"/datasets/{dataset.slug}/{address}/")
        assert "smolvlm, untuned" in page.text and "Save settings" in page.text
        assert page.context["verdict_records"] == [{"verdict": "usually true", "offered": 1, "kept": 1}]
    assert "Save settings" not in signed_in(reviewer).get(f"/datasets/{dataset.slug}/suggestions/").text


@pytest.mark.also_on_postgres
def test_correcting_a_label_withdraws_the_sentences_that_name_the_old_class(dataset, add_image, reviewer):
    corrected = add_image()
    other = add_image()
    for image in (corrected, other):
        image.labels.create(name="truck")
        for rank, text in enumerate(["A truck on a wide road.", "A wide road in the sun."]):
            image.suggestions.create(rank=rank, text=text, model="vlm", automatic=True)
    options = {"class_name": "bus"}
    run_bulk_action(
        dataset=dataset, user=reviewer, action="set_class", options=options, image_ids=[corrected.pk]
    )
    assert list(corrected.suggestions.values_list("text", flat=True)) == ["A wide road in the sun."]
    assert other.suggestions.count() == 2
