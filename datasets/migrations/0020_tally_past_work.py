from collections import Counter, defaultdict
from itertools import chain, groupby, pairwise

from django.db import migrations, models
from django.db.models.functions import TruncDate
from django.utils import timezone

FOR_THE_AUTHOR = {"approved": "approvals", "returned": "returns"}


def tally_working_time(apps, schema_editor):
    captions = apps.get_model("datasets", "Caption").objects.filter(seconds__gt=0, author__isnull=False)
    work_days = apps.get_model("datasets", "WorkDay").objects
    days = captions.values_list("image__dataset", "author", TruncDate("created_at"))
    for dataset, user, day, seconds in days.annotate(models.Sum("seconds")).order_by():
        work_days.filter(dataset=dataset, user=user, day=day).update(seconds=seconds)


def status_changes(apps):
    """Yield the dataset, the author, the new status, who set it and when, for each change of a status."""
    revisions = apps.get_model("datasets", "Revision").objects.order_by("caption", "version")
    state = ["status", "changed_by", "changed_at"]
    rows = revisions.values_list(
        "caption",
        "caption__image__dataset",
        "caption__author",
        *state,
        *(f"caption__{name}" for name in state),
    )
    for (_, dataset, author), own in groupby(rows.iterator(), key=lambda row: row[:3]):
        own = list(own)
        versions = chain((row[3:6] for row in own), [own[-1][6:]])
        for before, after in pairwise(versions):
            if before[0] != after[0]:
                yield dataset, author, *after


def tally_decisions(apps, schema_editor):
    totals = defaultdict(Counter)
    for dataset, author, status, user, moment in status_changes(apps):
        is_decision = status in FOR_THE_AUTHOR or (status == "deleted" and author)
        if user in (None, author) or not is_decision:
            continue
        day = timezone.localdate(moment)
        totals[dataset, user, day]["reviews"] += 1
        if author and status in FOR_THE_AUTHOR:
            totals[dataset, author, day][FOR_THE_AUTHOR[status]] += 1
    review_day = apps.get_model("datasets", "ReviewDay")
    review_day.objects.bulk_create(
        review_day(dataset_id=dataset, user_id=user, day=day, **counts)
        for (dataset, user, day), counts in totals.items()
    )


def forget_decisions(apps, schema_editor):
    apps.get_model("datasets", "ReviewDay").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("datasets", "0019_derived_datasets_and_records")]

    operations = [
        migrations.RunPython(tally_working_time, migrations.RunPython.noop),
        migrations.RunPython(tally_decisions, forget_decisions),
    ]
