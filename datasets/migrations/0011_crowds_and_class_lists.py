import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("datasets", "0010_checked_suggestions"),
    ]

    operations = [
        migrations.AddField(
            model_name="label",
            name="is_crowd",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="ClassList",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("job_id", models.BigIntegerField()),
                ("categories", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="class_lists",
                        to="datasets.dataset",
                    ),
                ),
            ],
        ),
    ]
