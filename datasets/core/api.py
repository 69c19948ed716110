"""Helpers for the views of the API."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, Generic

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from datasets.core.options import Option, options_in
from datasets.core.permissions import Row, current_user, get_dataset, get_visible, require_role
from datasets.models import Dataset, Image, Role, User
from moco_common.errors import MocoError
from worker.api import IdCursorPagination, refuse_unknown_parameters
from worker.kinds import JobKind
from worker.models import Job

MAX_ID = 2**63 - 1
_UNSTORABLE = re.compile(r"\\u0000|[\ud800-\udfff]")  # as JSON writes them


FILE = {(200, "*/*"): OpenApiTypes.BINARY}
NO_CONTENT = {204: None}


class ScopedView(APIView):
    """The base of routes that check a role before they read the request, as the pages do."""

    role: str = Role.ADMIN
    reading_role: str | None = None  # for GET, where a lower role is enough
    pagination_class: Any = IdCursorPagination
    user: User

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.user = current_user(request)
        self.authorize(self.reading_role or self.role if request.method in SAFE_METHODS else self.role)

    def authorize(self, role: str) -> None:
        """Find what the address names, and refuse a user who may not see it or lacks the role."""
        require_role(self.user, role)

    def paginated(self, rows: QuerySet, serializer: type[serializers.BaseSerializer]) -> Response:
        paginator = self.pagination_class()
        page = paginator.paginate_queryset(rows, self.request, self)
        return paginator.get_paginated_response(serializer(page, many=True).data)


class DatasetView(ScopedView):
    """A route below `datasets/<slug>/`."""

    dataset: Dataset

    def authorize(self, role: str) -> None:
        self.dataset = get_dataset(self.user, self.kwargs["slug"], role)


class RowView(ScopedView, Generic[Row]):
    """A route whose only argument is the id of one of `rows`. The lookup `via` leads to a row's dataset."""

    rows: QuerySet[Row]
    via = "dataset"
    row: Row

    def authorize(self, role: str) -> None:
        (pk,) = self.kwargs.values()
        self.row = get_visible(self.user, self.rows.all(), pk, via=self.via, min_role=role)


class DatasetJobView(DatasetView):
    """A route whose only argument is the id of a job of `kind`, as for an import or an export."""

    kind: JobKind[Any]
    job: Job

    def authorize(self, role: str) -> None:
        (pk,) = self.kwargs.values()
        self.job = get_object_or_404(self.kind.all(), pk=pk)
        self.dataset = get_dataset(self.user, self.job.scope, role)


class Body(serializers.Serializer):
    """A request's values. It refuses an unknown name, so that a misspelt option is not silently ignored."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            if _UNSTORABLE.search(json.dumps(data, default=str, ensure_ascii=False).replace("\\\\", "")):
                raise MocoError("The request holds a null character or a lone surrogate.")
            known = [name for name, field in self.fields.items() if not field.read_only]
            if unknown := data.keys() - {*known, "csrfmiddlewaretoken"}:
                raise MocoError(f"There is no field {min(unknown)!r}. The fields are: {', '.join(known)}.")
        return super().to_internal_value(data)


class IdField(serializers.IntegerField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=1, max_value=MAX_ID, **kwargs)


class OneOrMany(serializers.ListField):
    """A list, or one text that stands for a list of one."""

    def to_internal_value(self, data: Any) -> list[Any]:
        return super().to_internal_value([data] if isinstance(data, str) else data)


class FiniteFloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


class OptionsBody(Body):
    """A request with a field for each option of the dataclass `declared`. `read_options` takes its values."""

    declared: type

    def get_fields(self) -> dict[str, serializers.Field]:
        options = {option.public_name: _field_for(option) for option in options_in(self.declared)}
        return super().get_fields() | options


def _field_for(option: Option) -> serializers.Field:
    if not option.is_tuple:
        nullable = option.default is None
        return _value_field(option, default=option.default, allow_null=nullable, help_text=option.description)
    return OneOrMany(
        child=_value_field(option),
        min_length=option.length,
        max_length=option.length,
        required=False,
        help_text=option.description,
    )


def _value_field(option: Option, **common: Any) -> serializers.Field:
    if option.type is bool:
        return serializers.BooleanField(**common)
    if option.choices:
        return serializers.ChoiceField(list(option.choices), **common)
    if option.type is str:
        return serializers.CharField(allow_blank=not option.is_tuple, max_length=option.max_length, **common)
    if option.minimum is not None:
        common["min_value"] = option.minimum
    if option.maximum is not None:
        common["max_value"] = option.maximum
    return FiniteFloatField(**common) if option.type is float else serializers.IntegerField(**common)


def validate_request(
    serializer_class: type[serializers.Serializer], request: Request, **options: Any
) -> dict[str, Any]:
    """Return the checked values of a request's body, or of its query if it is a GET or a DELETE."""
    has_body = request.method in ("POST", "PUT", "PATCH")
    serializer = serializer_class(data=request.data if has_body else request.query_params, **options)
    serializer.is_valid(raise_exception=True)
    if not has_body:
        refuse_unknown_parameters(request, serializer.fields)
    return dict(serializer.validated_data)


class ImageView(RowView[Image]):
    rows = Image.objects.select_related("dataset")
