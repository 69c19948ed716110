from django.db import migrations, models
from django.db.models.functions import TruncDate


def fill_in_the_past(apps, schema_editor):
    """Tally the captions that people have written, and start a thread with each open flag."""
    caption, comment, flag, work_day = (
        apps.get_model("datasets", name) for name in ("Caption", "Comment", "Flag", "WorkDay")
    )
    written = caption.objects.filter(author__isnull=False).exclude(origin__in=["imported", "template"])
    days = written.values_list("image__dataset", "author", TruncDate("created_at")).annotate(
        models.Count("id")
    )
    work_day.objects.bulk_create(
        work_day(dataset_id=dataset, user_id=user, day=day, captions=count)
        for dataset, user, day, count in days.order_by()
    )
    comment.objects.bulk_create(
        comment(
            image_id=each.image_id,
            author_id=each.user_id,
            kind="flag",
            text=each.reason,
            created_at=each.created_at,
        )
        for each in flag.objects.filter(resolved_at=None).order_by("id")
    )


class Migration(migrations.Migration):
    dependencies = [("datasets", "0007_quality_and_discussion")]

    operations = [migrations.RunPython(fill_in_the_past, migrations.RunPython.noop)]
