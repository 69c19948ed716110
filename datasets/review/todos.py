from collections.abc import Iterator

from django.template.defaultfilters import pluralize

from datasets.core.navigation import Todo, link, todo_source
from datasets.models import Caption, Dataset, Role, User
from datasets.review.selectors import open_flags, waiting_counts


@todo_source(order=0)
def returned_work(dataset: Dataset, user: User) -> Iterator[Todo]:
    returned = user.captions.filter(
        status=Caption.Status.RETURNED, image__dataset=dataset, image__excluded=False
    )
    if count := returned.exclude(image__in=open_flags(dataset).values("image")).count():
        text = f"{count:,} caption{pluralize(count, ' was,s were')} returned to you."
        yield Todo(text, "Rework", link("editor", dataset), count)


@todo_source(order=10, min_role=Role.REVIEWER)
def waiting_for_review(dataset: Dataset, user: User) -> Iterator[Todo]:
    if count := open_flags(dataset).values("image").distinct().count():
        text = f"{count:,} flagged image{pluralize(count, ' waits,s wait')} for an answer."
        yield Todo(text, "Answer", link("flagged", dataset), count)
    counts = waiting_counts(dataset, user)
    if count := counts["sample"]:
        text = f"{count:,} caption{pluralize(count, ' waits,s wait')} for review."
        yield Todo(text, "Review", link("review", dataset, "?order=risk"), count)
    if count := counts["late"]:
        text = f"{count:,} late caption{pluralize(count, ' waits,s wait')} for a decision."
        yield Todo(text, "Decide", link("review", dataset, "?queue=late"), count)
