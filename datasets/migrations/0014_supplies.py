import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("datasets", "0013_copies_know_their_caption")]

    operations = [
        migrations.AddField("batch", "former_target", models.PositiveSmallIntegerField(null=True)),
        migrations.AddField("batch", "leaving_files", models.JSONField(default=list)),
        migrations.AddField("waitingentry", "later_jobs", models.JSONField(default=list)),
        migrations.CreateModel(
            name="Supply",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("has_file", models.BooleanField()),
                ("replaces_labels", models.BooleanField()),
                ("entries", models.TextField()),
                ("steps", models.JSONField()),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="supplies",
                        to="datasets.batch",
                    ),
                ),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="datasets.image"
                    ),
                ),
            ],
        ),
    ]
