"""The API routes that list activities and undo one."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.activity.jobs import undo
from datasets.core.api import DatasetView, RowView
from datasets.edits.serializers import ActivitySerializer, activity_answer
from datasets.models import Activity, Role
from worker.api import STARTED, NewestFirstPagination


class Activities(DatasetView):
    role = Role.REVIEWER
    pagination_class = NewestFirstPagination

    @extend_schema(responses=ActivitySerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's bulk changes and fixes, newest first."""
        return self.paginated(self.dataset.activities.select_related("user"), ActivitySerializer)


class Undo(RowView[Activity]):
    role = Role.REVIEWER
    rows = Activity.objects.select_related("dataset")

    @extend_schema(request=None, responses={200: ActivitySerializer, **STARTED})
    def post(self, request: Request, activity_id: int) -> Response:
        """Undo an activity. `spared` counts the changes that stayed, because of later edits."""
        return activity_answer(undo(activity=self.row, user=self.user))


urlpatterns = [
    path("datasets/<slug:slug>/activities/", Activities.as_view(), name="api-activities"),
    path("activities/<int:activity_id>/undo/", Undo.as_view(), name="api-activity-undo"),
]
