"""An activity as the API gives it."""

from rest_framework import serializers
from rest_framework.response import Response

from datasets.models import Activity
from worker.api import started
from worker.models import Job


class ActivitySerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(allow_null=True, help_text="Null if there was nothing to change.")
    user = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Activity
        fields = ["id", "title", "user", "image_count", "caption_count", "created_at", "undone_at", "spared"]


def activity_answer(done: Activity | Job) -> Response:
    """Answer for work that is done at once when it is small, and otherwise by a job."""
    return started(done) if isinstance(done, Job) else Response(ActivitySerializer(done).data)
