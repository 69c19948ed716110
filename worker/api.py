"""The API route that reports on a job."""

from django.db.models import QuerySet
from rest_framework import generics, serializers

from worker.models import Job
from worker.services import visible_jobs


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = [
            "id",
            "kind",
            "title",
            "status",
            "stage",
            "done",
            "total",
            "seconds_left",
            "result",
            "error",
        ]


class JobApi(generics.RetrieveAPIView):
    """A job's progress, and its result or the cause of its failure."""

    serializer_class = JobSerializer
    lookup_url_kwarg = "job_id"
    queryset = Job.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Job]:
        return visible_jobs(self.request.user)
