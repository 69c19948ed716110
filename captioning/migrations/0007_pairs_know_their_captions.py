from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("captioning", "0006_checked_suggestions")]

    operations = [
        migrations.AddField("pair", "first_source", models.BigIntegerField(null=True)),
        migrations.AddField("pair", "second_source", models.BigIntegerField(null=True)),
    ]
