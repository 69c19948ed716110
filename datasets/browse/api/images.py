"""The API routes that list, show, search and purge images."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from django_filters.rest_framework import DjangoFilterBackend
from django_filters.utils import translate_validation
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import FILE, Body, DatasetView, IdField, ImageView, validate_request
from datasets.core.redactions import rendition_for
from datasets.core.serializers import ImageSerializer, image_payload, image_payloads, image_rows
from datasets.core.storage import RENDITION_SIDES
from datasets.deletion.services import purge_image
from datasets.filtering.filters import ImageFilter, filtered_images, filters_in, unsearchable_splits
from datasets.filtering.matches import first_image_id, next_matches
from datasets.filtering.ranked_search import save_upload, search_for
from datasets.filtering.serializers import FiltersField
from datasets.models import Image, Role
from moco_common.errors import MocoError
from worker.api import STARTED, IdCursorPagination, started

DETAILS = OpenApiParameter("details", bool, description="Include labels, tags, metadata and suggestions.")


class SizeSerializer(Body):
    size = serializers.ChoiceField(list(RENDITION_SIDES), default="view")


class PurgeSerializer(serializers.Serializer):
    steps_left = serializers.ListField(
        child=serializers.CharField(), help_text="What would remove the copies that had to stay."
    )


class SearchSerializer(Body):
    about = serializers.CharField(required=False, help_text="A description.")
    like = IdField(required=False, help_text="The id of an image to compare with.")
    picture = serializers.FileField(required=False, help_text="An image of your own to compare with.")
    filters = FiltersField(default=dict)


class ImageList(DatasetView, generics.GenericAPIView):
    role = Role.ANNOTATOR
    filter_backends = [DjangoFilterBackend]
    filterset_class = ImageFilter
    query_names = [DETAILS.name]
    queryset = Image.objects.none()  # tells the schema the model

    @extend_schema(parameters=[DETAILS], responses=ImageSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """A dataset's images with their submitted and approved captions."""
        hidden = unsearchable_splits(self.dataset, self.user, request.query_params)
        images = self.dataset.images.exclude(split__in=hidden) if hidden else self.dataset.images.all()
        paginator = self.pagination_class()
        details = request.query_params.get(DETAILS.name) == "true"
        rows = self._page(images, paginator)
        return paginator.get_paginated_response(
            image_payloads(rows, self.dataset, self.user, details=details)
        )

    def _page(self, images: QuerySet[Image], paginator: IdCursorPagination) -> list[dict[str, Any]]:
        """Return the page's rows. Going forward, it seldom has to read all the matches of a filter."""

        def page_of(matches: QuerySet[Image]) -> list[dict[str, Any]]:
            return paginator.paginate_queryset(image_rows(matches), self.request, self) or []

        if not filters_in(self.request.query_params):
            return page_of(images)
        filters = ImageFilter(self.request.query_params, images)
        if not filters.is_valid():
            raise translate_validation(filters.errors)
        cursor = paginator.decode_cursor(self.request)
        wanted = (paginator.get_page_size(self.request) or 0) + 1
        if not (cursor and cursor.reverse):
            start = int(cursor.position) + 1 if cursor and cursor.position else first_image_id(self.dataset)
            matches, is_all = next_matches(filters, start, wanted, 2 * wanted)
            rows = page_of(matches)
            if is_all or paginator.has_next:
                return rows
        return page_of(filters.qs)


class ImageDetail(ImageView):
    reading_role = Role.ANNOTATOR

    @extend_schema(responses=ImageSerializer)
    def get(self, request: Request, image_id: int) -> Response:
        """An image with its captions, labels, tags, metadata and suggestions."""
        return Response(image_payload(self.row, self.user))

    @extend_schema(responses={200: PurgeSerializer})
    def delete(self, request: Request, image_id: int) -> Response:
        """Purge the image from the dataset, its snapshots and storage. This cannot be undone."""
        return Response({"steps_left": purge_image(image=self.row)})


class ImageFile(ImageView):
    role = Role.ANNOTATOR

    @extend_schema(parameters=[SizeSerializer], responses=FILE)
    def get(self, request: Request, image_id: int) -> HttpResponse:
        """The image as an upright JPEG. For an annotator, its hidden regions are filled."""
        size = validate_request(SizeSerializer, request)["size"]
        return HttpResponse(rendition_for(self.user, self.row, size), content_type="image/jpeg")


class Searches(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(request=SearchSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Rank images by one of `about`, `like` and `picture`. The job's result has their ids in `images`."""
        query = validate_request(SearchSerializer, request)
        filters = query.pop("filters")
        if len(query) != 1:
            raise MocoError("Give one of about, like and picture.")
        if "picture" in query:
            query["picture"] = save_upload(dataset=self.dataset, file=query["picture"]).key
        if hidden := unsearchable_splits(self.dataset, self.user, filters):
            filters["except_splits"] = ",".join([*hidden, filters.get("except_splits", "")])
        filtered_images(self.dataset, filters)  # refuses a wrong filter now, not in the job
        subject = {name: str(value) for name, value in query.items()}
        return started(search_for(self.dataset, self.user, subject | filters))


urlpatterns = [
    path("datasets/<slug:slug>/images/", ImageList.as_view(), name="api-images"),
    path("datasets/<slug:slug>/searches/", Searches.as_view(), name="api-searches"),
    path("images/<int:image_id>/", ImageDetail.as_view(), name="api-image"),
    path("images/<int:image_id>/file/", ImageFile.as_view(), name="api-image-file"),
]
