from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("moco_site", "0002_sent_form")]

    operations = [
        migrations.AddField("apitoken", "expires_at", models.DateTimeField(null=True)),
        migrations.AddField("apitoken", "last_used_at", models.DateTimeField(null=True)),
    ]
