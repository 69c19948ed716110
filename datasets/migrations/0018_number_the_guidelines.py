"""It stands alone, because PostgreSQL cannot index a table in the transaction that filled it."""

from django.db import migrations


def number_the_guidelines(apps, schema_editor):
    """Today's guidelines become version 1. Which ones the earlier captions were written under is unknown."""
    for dataset in apps.get_model("datasets", "Dataset").objects.all():
        if dataset.guidelines.strip():
            dataset.guideline_versions.create(number=1, text=dataset.guidelines)
            dataset.guidelines_version = 1
            dataset.save(update_fields=["guidelines_version"])
            for reading in dataset.readings.all():
                if reading.text.split() == dataset.guidelines.split():
                    dataset.readings.filter(pk=reading.pk).update(version=1)


class Migration(migrations.Migration):
    dependencies = [("datasets", "0017_releases")]
    operations = [migrations.RunPython(number_the_guidelines, migrations.RunPython.noop)]
