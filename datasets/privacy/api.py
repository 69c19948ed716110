"""The API route that hides regions of an image."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import Body, ImageView, validate_request
from datasets.core.redactions import hidden_boxes
from datasets.core.serializers import BoxesField
from datasets.models import Role
from datasets.privacy.services import set_redactions


class RedactionsSerializer(Body):
    boxes = BoxesField(help_text="Each is xmin, ymin, xmax and ymax, in upright pixels.")
    previous = BoxesField(
        required=False,
        write_only=True,
        help_text="The boxes that you saw. If they changed, the answer is 409.",
    )


class Redactions(ImageView):
    role = Role.REVIEWER

    @extend_schema(responses=RedactionsSerializer)
    def get(self, request: Request, image_id: int) -> Response:
        """The regions that are hidden from annotators, endpoints and exports."""
        return Response({"boxes": hidden_boxes(self.row)})

    @extend_schema(request=RedactionsSerializer, responses=RedactionsSerializer)
    def put(self, request: Request, image_id: int) -> Response:
        """Replace the hidden regions. It can be undone like a bulk change."""
        set_redactions(image=self.row, user=self.user, **validate_request(RedactionsSerializer, request))
        return self.get(request, image_id)


urlpatterns = [path("images/<int:image_id>/redactions/", Redactions.as_view(), name="api-redactions")]
