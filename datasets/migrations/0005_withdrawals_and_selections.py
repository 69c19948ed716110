import django.db.models.deletion
from django.db import migrations, models


def return_images_to_their_flaggers(apps, schema_editor):
    """An image that was put back after a flag goes to its flagger again."""
    flags = apps.get_model("datasets", "Flag").objects
    own = flags.filter(image=models.OuterRef("image"), user=models.OuterRef("user"))
    resolved = own.filter(resolved_at__isnull=False)
    skipped = apps.get_model("datasets", "Claim").objects.filter(models.Exists(resolved), state="skipped")
    skipped.update(state="ended")


class Migration(migrations.Migration):
    dependencies = [("datasets", "0004_void_sessions_and_links")]

    operations = [
        migrations.AddField(
            model_name="claim",
            name="had_help",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="Selection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                ("images", models.TextField(blank=True)),
                ("picture", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="selections",
                        to="datasets.dataset",
                    ),
                ),
            ],
        ),
        migrations.RunPython(return_images_to_their_flaggers, migrations.RunPython.noop),
    ]
