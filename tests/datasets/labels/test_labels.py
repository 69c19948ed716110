import pytest

from datasets.edits.captions import revise_caption
from datasets.labels.wording import AIRCRAFT_TEMPLATE, ClassName, Wording, get_wording, save_wording
from datasets.models import Caption, Dataset, Suggestion
from moco_common.english import article_for, plural_of
from moco_common.errors import MocoError
from tests.datasets.files import captions_in

AIRCRAFT = Wording(is_aircraft=True, template=AIRCRAFT_TEMPLATE)


def labelled(load, **classes):
    rows = "".join(f"{name}.jpg,{each}\n" for name, names in classes.items() for each in names.split())
    load({f"{name}.jpg": n for n, name in enumerate(classes)} | {"labels.csv": "file,class\n" + rows})
    return Dataset.objects.get(slug="d")


@pytest.mark.parametrize("spelling", ["F18", "F-18", "f18", "FA18", "F/A-18", "f_18"])
def test_the_example_in_the_paper(spelling):
    assert AIRCRAFT.caption([spelling]) == "This image includes an F/A-18 Hornet aircraft."


@pytest.mark.parametrize(
    "phrase", ["an F-16", "an A-10", "a U-2", "an Su-57", "a MiG-31", "an Mi-8", "an RQ-4", "a US-2"]
)
def test_the_article_goes_by_sound_in_the_table_and_outside_it(phrase):
    article, name = phrase.split()
    assert f"includes {phrase}" in AIRCRAFT.caption([name.replace("-", "")])
    assert article_for(name) == article


def test_everyday_classes():
    articles = {
        "umbrella": "an",
        "unicycle": "a",
        "hour": "an",
        "SUV": "an",
        "bus": "a",
        "scissors": "",
        "tv": "a",
    }
    assert {name: article_for(name) for name in articles} == articles
    plurals = {
        "person": "people",
        "bus": "buses",
        "sheep": "sheep",
        "skis": "skis",
        "teddy bear": "teddy bears",
    }
    assert {name: plural_of(name) for name in plurals} == plurals


def test_classes_come_in_one_order_and_are_counted_only_on_request():
    names = ["F18", "F16", "f-16", "B2", "F16"]
    plain = "This image includes a B-2 Spirit, an F-16 Fighting Falcon and an F/A-18 Hornet aircraft."
    assert AIRCRAFT.caption(names) == AIRCRAFT.caption(reversed(names)) == plain
    counting = AIRCRAFT.with_changes("{labels} here.", True, {})
    assert counting.caption(names[1:]) == "A B-2 Spirit and three F-16 Fighting Falcon here."


@pytest.mark.parametrize("template", ["No names", "{labels} and {labels.__class__}"])
def test_a_wrong_template_is_refused(template):
    with pytest.raises(MocoError, match="template"):
        AIRCRAFT.with_changes(template, False, {})


def test_other_labels_are_not_taken_for_aircraft(load, moco):
    labelled(load, a="tornado", b="rainbow umbrella")
    moco("convert-labels", "d")
    assert captions_in("d") == {
        "a.jpg": ["This image includes a tornado."],
        "b.jpg": ["This image includes a rainbow and an umbrella."],
    }


@pytest.mark.also_on_postgres
def test_converting_again_updates_all_but_what_people_changed(load, moco, reviewer):
    dataset = labelled(load, plain="F18", approved="F18", edited="F18", deleted="F18", unknown="Xq7")
    assert moco("convert-labels", "d", "--dry-run")["captions_added"] == 5
    result = moco("convert-labels", "d")
    assert (result["captions_added"], result["unknown_classes"]) == (5, ["Xq7"])
    for name, change in [
        ("approved", {"status": "approved"}),
        ("edited", {"text": "Mine"}),
        ("deleted", {"status": "deleted"}),
    ]:
        revise_caption(caption=Caption.objects.get(image__name=f"{name}.jpg"), user=reviewer, **change)
    names = {"F18": ClassName("a", "Hornet", "")}
    save_wording(dataset=dataset, wording=get_wording(dataset).with_changes("See {labels}.", False, names))
    result = moco("convert-labels", "d")
    assert (result["captions_added"], result["captions_updated"], result["edits_kept"]) == (0, 3, 2)
    assert captions_in("d") == {
        "plain.jpg": ["See a Hornet."],
        "approved.jpg": ["See a Hornet."],
        "edited.jpg": ["Mine"],
        "deleted.jpg": [],
        "unknown.jpg": ["See an Xq7."],
    }
    updated = Caption.objects.get(image__name="approved.jpg")
    assert (updated.status, updated.version, updated.revisions.count()) == ("submitted", 3, 2)
    assert moco("convert-labels", "d")["captions_updated"] == 0


@pytest.mark.also_on_postgres
def test_captions_can_go_in_as_suggestions(load, moco):
    labelled(load, a="Mig31")
    assert [moco("convert-labels", "d", "--as-suggestions")["suggestions_added"] for _ in range(2)] == [1, 0]
    assert Suggestion.objects.get().text == "This image includes a MiG-31 Foxhound aircraft."
    assert not Caption.objects.exists()


def test_an_article_and_a_plural_follow_every_correction_of_a_name():
    def rename(wording, **typed):
        return wording.with_changes("{labels}.", True, {"awker": wording.name_of("awker")._replace(**typed)})

    wording = rename(Wording(False, "{labels}."), name="Hawker")
    assert wording.name_of("awker") == ("a", "Hawker", "Hawkers")
    assert rename(wording, name="airbus").name_of("awker") == ("an", "airbus", "airbuses")
    assert rename(wording, name="awker").edited == {}
    chosen = rename(wording, name="ox", article="the", plural="oxen")
    assert chosen.name_of("awker") == ("the", "ox", "oxen")
    assert rename(chosen, name="yak").name_of("awker") == ("the", "yak", "yaks")


@pytest.mark.parametrize(
    ("name", "one", "two"),
    [
        ("Man", "a Man", "Men"),
        ("Person", "a Person", "People"),
        ("Kitchen Knife", "a Kitchen Knife", "Kitchen Knives"),
        ("KNIFE", "a KNIFE", "KNIVES"),
        ("tomato", "a tomato", "tomatoes"),
        ("Leaf", "a Leaf", "Leaves"),
        ("Blouse", "a Blouse", "Blouses"),
        ("Lens", "a Lens", "Lenses"),
        ("Hovercraft", "a Hovercraft", "Hovercraft"),
        ("SUV", "an SUV", "SUVs"),
        ("F-16", "an F-16", "F-16"),
        ("Jeans", "Jeans", "Jeans"),
        ("People", "People", "People"),
    ],
)
def test_a_class_name_is_inflected_whatever_its_case(name, one, two):
    wording = Wording(False, "With {labels}.", counting=True)
    assert wording.caption([name]) == f"With {one}."
    assert wording.caption([name, name]) == f"With two {two}."
