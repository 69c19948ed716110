from django.db import migrations, models
from django.db.models.functions import TruncDate


def tally_judgements(apps, schema_editor):
    """Earlier judgements have no time of their own, so they count on the day that their comparison began."""
    judgements = apps.get_model("captioning", "Judgement").objects
    for comparison in apps.get_model("captioning", "Comparison").objects.all():
        judgements.filter(pair__comparison=comparison).update(created_at=comparison.created_at)
    review_days = apps.get_model("datasets", "ReviewDay").objects
    days = judgements.values_list("pair__comparison__dataset", "user", TruncDate("created_at"))
    for dataset, user, day, count in days.annotate(models.Count("id")).order_by():
        review_days.update_or_create(
            dataset_id=dataset, user_id=user, day=day, defaults={"judgements": count}
        )


class Migration(migrations.Migration):
    dependencies = [
        ("captioning", "0009_judgements_have_a_time"),
        ("datasets", "0020_tally_past_work"),
    ]

    operations = [migrations.RunPython(tally_judgements, migrations.RunPython.noop)]
