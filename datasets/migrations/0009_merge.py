from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("datasets", "0007_filter_indexes"), ("datasets", "0008_earlier_work_and_flags")]
