"""Threads and the inbox."""

import pytest

from datasets.claims.services.claims import skip_claim
from datasets.comments.selectors import WITHHELD, thread
from datasets.comments.services import add_comment
from datasets.inbox.selectors import inbox, unread_count
from datasets.inbox.services import mark_inbox_read
from datasets.review.services import decide
from datasets.team.services import send_back_work
from tests.api.test_routes import Api
from worker.models import Job

pytestmark = pytest.mark.also_on_postgres


def titles(user):
    return [item.title for item in inbox(user)]


def test_a_flag_starts_a_thread_and_its_answer_reaches_the_flagger(
    dataset, add_image, claim, annotator, reviewer, signed_in
):
    image, other = add_image(), add_image()
    skip_claim(claim=claim(), reason="Is this a lake?", flag=True)
    assert titles(reviewer) == ["annotator flagged an image"]
    grids = [signed_in(each).get(f"/datasets/{dataset.slug}/images/") for each in (annotator, reviewer)]
    assert [grid.context["images"] for grid in grids] == [[other], [image, other]]
    Api(reviewer)("POST", f"images/{image.pk}/flags/resolve/", 204, exclude=False, answer="A river.")
    comments = Api(annotator)("GET", f"images/{image.pk}/comments/")["results"]
    assert [(each["kind"], each["text"]) for each in comments] == [
        ("flag", "Is this a lake?"),
        ("answer", "A river."),
    ]
    assert (titles(annotator), titles(reviewer), unread_count(annotator)) == (
        ["reviewer answered a flag"],
        [],
        1,
    )
    mark_inbox_read(user=annotator)
    assert unread_count(annotator) == 0


@pytest.mark.parametrize(
    ("first", "second", "state"), [("keep", "exclude", "in the dataset"), ("exclude", "keep", "excluded")]
)
def test_an_old_page_does_not_overrule_the_decision_on_a_flag(
    add_image, claim, reviewer, admin, signed_in, first, second, state
):
    image = add_image()
    skip_claim(claim=claim(), reason="Is this a lake?", flag=True)
    path = f"/images/{image.pk}/flags/"
    signed_in(reviewer).post(path, {"action": first})
    page = signed_in(admin).post(path, {"action": second, "answer": "A river."})
    assert f"no longer flagged, and stays {state}" in page.text
    image.refresh_from_db()
    assert (image.excluded, thread(image, admin)[-1].text) == (first == "exclude", "A river.")


def test_a_mention_reaches_only_the_team(dataset, add_image, annotator, colleague, outsider):
    image = add_image()
    Api(annotator)("POST", f"images/{image.pk}/comments/", 201, text="Ask @outsider or @Colleague.")
    assert (titles(colleague), titles(outsider)) == (["annotator mentioned you"], [])
    dataset.members.remove(colleague)
    assert titles(colleague) == []
    assert (
        "limit is 2,000"
        in Api(annotator)("POST", f"images/{image.pk}/comments/", 400, text="a" * 2001)["detail"]
    )


def test_a_thread_does_not_reveal_a_blind_images_captions(add_image, annotator, colleague, reviewer):
    image = add_image("A red truck crosses the bridge.", split="test")
    add_comment(image=image, user=colleague, text="@annotator I wrote that it is a truck.")
    add_comment(image=image, user=reviewer, text="The first caption calls it a truck.")
    add_comment(image=image, user=reviewer, text="@annotator one says: RED truck, crosses the bridge")
    add_comment(image=image, user=reviewer, text="@annotator please name colours.")
    readable = [WITHHELD, "@annotator please name colours."]
    assert [each.text for each in thread(image, annotator)] == readable
    assert [each.text for each in inbox(annotator)] == readable[::-1]
    assert len(thread(image, reviewer)) == 4


def test_the_inbox_has_returned_work_and_for_admins_jobs(
    dataset, add_image, write, annotator, reviewer, admin
):
    add_image()
    caption = decide(caption=write("One."), user=reviewer, version=1, action="return", note="Say more.")
    assert [(each.title, each.text) for each in inbox(annotator)] == [
        ("A caption was returned to you", "Say more.")
    ]
    for kind, status in [("import", "failed"), ("train", "done"), ("export", "done")]:
        Job.objects.create(kind=kind, title=kind, status=status, finished_at=caption.changed_at)
    assert (sorted(titles(admin)), titles(reviewer)) == (["Failed: import", "Finished: train"], [])


def test_work_sent_back_at_once_is_one_item(dataset, add_image, write, annotator, reviewer):
    for _ in range(4):
        add_image()
    first, *_ = (write(f"Caption {number}.") for number in range(4))
    decide(caption=first, user=reviewer, version=1, action="return", note="Say more.")
    mark_inbox_read(user=annotator)
    send_back_work(dataset=dataset, author=annotator, user=reviewer, note="Name colours.")
    assert [(each.title, each.text, each.url) for each in inbox(annotator)] == [
        ("3 captions were returned to you", "Name colours.", f"/datasets/{dataset.slug}/caption/"),
        ("A caption was returned to you", "Say more.", f"/captions/{first.pk}/"),
    ]
    assert unread_count(annotator) == 1


def test_a_question_reaches_the_reviewers_and_the_reply_reaches_the_asker(
    add_image, annotator, colleague, reviewer, admin
):
    image = add_image(split="test")
    add_comment(image=image, user=annotator, text="Is this a lake?")
    assert titles(reviewer) == titles(admin) == ["annotator commented on an image"]
    add_comment(image=image, user=reviewer, text="It is a river.")
    assert [(item.title, item.text) for item in inbox(annotator)] == [
        ("reviewer wrote to you", "It is a river.")
    ]
    assert thread(image, colleague) == inbox(colleague) == []


def test_both_sides_are_told_of_a_hidden_comment(add_image, annotator, colleague, reviewer, signed_in):
    image = add_image("A red truck crosses the bridge.", split="test")
    path = f"images/{image.pk}/comments/"
    page = signed_in(colleague).post(f"/{path}", {"comment": "@annotator is it a lake?"}, follow=True)
    assert "your comment is hidden from annotator" in page.text
    assert "1 comment is hidden from you" in signed_in(annotator).get(image.get_absolute_url()).text
    added = Api(reviewer)("POST", path, 201, text="@colleague a red truck crosses the bridge")
    assert added["hidden_from"] == ["colleague"]
