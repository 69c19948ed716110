"""The routes through which the editor asks a worker: steering, and the next words."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from captioning.completion.jobs.next_words import next_words
from captioning.completion.jobs.steering import start_steering
from datasets.core.api import validate_request
from datasets.core.permissions import current_user, get_dataset
from worker.api import JobSerializer


class SteerSerializer(serializers.Serializer):
    claim = serializers.IntegerField()
    text = serializers.CharField(allow_blank=True, max_length=2000)


class Steer(APIView):
    @extend_schema(request=SteerSerializer, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Ask for new suggestions for one of your claims, from a few words. The job's result has them."""
        claims = get_dataset(current_user(request), slug).claims.filter(user=current_user(request))
        values = validate_request(SteerSerializer, request)
        job = start_steering(claim=get_object_or_404(claims, pk=values["claim"]), text=values["text"])
        job.refresh_from_db()
        return Response(JobSerializer(job).data, status=202)


@extend_schema(exclude=True)  # It serves the editor alone, and may change with it.
class NextWords(APIView):
    def post(self, request: Request, slug: str) -> Response:
        claims = get_dataset(current_user(request), slug).claims.filter(user=current_user(request))
        values = validate_request(SteerSerializer, request)
        claim = get_object_or_404(claims, pk=values["claim"])
        return Response({"words": next_words(claim=claim, text=values["text"])})


urlpatterns = [path("datasets/<slug:slug>/steer/", Steer.as_view(), name="api-steer")]
