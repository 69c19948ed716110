from django.db import migrations, models

UNKNOWN_CAPTION = 0
BATCH_SIZE = 5000


def find_sources(apps, schema_editor):
    """Find each borrowed suggestion's caption by its text. One with no caption is no longer shown."""
    suggestion_model = apps.get_model("datasets", "Suggestion")
    borrowed = suggestion_model.objects.filter(model="retrieval")
    texts = set(borrowed.values_list("text", flat=True).iterator())
    if not texts:
        return
    by_text = {}
    by_image = {}
    captions = apps.get_model("datasets", "Caption").objects.filter(status__in=["submitted", "approved"])
    for pk, image_id, text in captions.order_by("id").values_list("id", "image_id", "text").iterator():
        if text in texts:
            by_text.setdefault(text, pk)
            by_image.setdefault((image_id, text), pk)
    rows = [
        (by_image.get((lender, text)) or by_text.get(text, UNKNOWN_CAPTION), pk)
        for pk, lender, text in borrowed.values_list("id", "borrowed_from", "text").iterator(BATCH_SIZE)
    ]
    with schema_editor.connection.cursor() as cursor:
        cursor.executemany("UPDATE datasets_suggestion SET source_caption = %s WHERE id = %s", rows)


class Migration(migrations.Migration):
    dependencies = [("datasets", "0012_forget_wrong_pixels")]

    operations = [
        migrations.AddField("suggestion", "source_caption", models.BigIntegerField(null=True)),
        migrations.AddIndex(
            "suggestion",
            models.Index(
                fields=["source_caption"],
                condition=models.Q(source_caption__isnull=False),
                name="suggestion_by_source",
            ),
        ),
        migrations.RunPython(find_sources, migrations.RunPython.noop),
        migrations.RemoveField("suggestion", "borrowed_from"),
    ]
