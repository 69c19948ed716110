from django.db import migrations


def keep_settings(apps, schema_editor):
    """Only new datasets tune a model unasked. One that has no row yet had retraining off."""
    Learning = apps.get_model("captioning", "Learning")
    without_row = apps.get_model("datasets", "Dataset").objects.exclude(
        pk__in=Learning.objects.values("dataset")
    )
    Learning.objects.bulk_create(
        Learning(dataset_id=pk, retrain=False) for pk in without_row.values_list("pk", flat=True)
    )
    Learning.objects.update(retrain_method="")


class Migration(migrations.Migration):
    dependencies = [("captioning", "0002_suggestions_that_see")]
    operations = [migrations.RunPython(keep_settings, migrations.RunPython.noop)]
