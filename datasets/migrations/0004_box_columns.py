from django.db import migrations


def rename_box_columns(apps, schema_editor):
    """For SQLite databases made when the columns had names that PostgreSQL reserves."""
    connection = schema_editor.connection
    with connection.cursor() as cursor:
        columns = {
            each.name for each in connection.introspection.get_table_description(cursor, "datasets_label")
        }
    for old, new in [("xmin", "x_min"), ("xmax", "x_max")]:
        if old in columns:
            schema_editor.execute(f"ALTER TABLE datasets_label RENAME COLUMN {old} TO {new}")


class Migration(migrations.Migration):
    dependencies = [("datasets", "0003_transfers")]
    operations = [migrations.RunPython(rename_box_columns, elidable=True)]
