from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from captioning.learning.current_model import choose_model, current_model, usable_models
from captioning.learning.effort import HELD_OUT, real_work, start_replay
from captioning.learning.steering import start_steering
from captioning.models import Learning
from datasets.access import dataset_page, get_dataset, person, require_role
from datasets.api import valid_input
from datasets.models import Dataset, Role
from datasets.pages import as_id, posted
from worker.models import Job
from worker.views import JobSerializer


class LearningForm(forms.ModelForm):
    class Meta:
        model = Learning
        fields = [
            "refresh",
            "retrain",
            "blip_model",
            "detector_model",
            "endpoint_url",
            "endpoint_model",
            "endpoint_key",
            "endpoint_per_minute",
        ]
        labels = {
            "refresh": "Keep suggestions and completions up to date",
            "retrain": "Train a new model as the captions grow",
            "blip_model": "Captioning model (blip)",
            "detector_model": "Object detector (detector)",
            "endpoint_url": "Address",
            "endpoint_model": "Model",
            "endpoint_key": "API key",
            "endpoint_per_minute": "Most requests a minute",
        }
        help_texts = {
            "refresh": "New images get suggestions, and new captions count within a minute.",
            "retrain": "From 200 captions, then each time there are a quarter more.",
            "blip_model": "Any transformers image-captioning model: its name, or a folder on the worker.",
            "detector_model": "A DETR model: its name, or a folder on the worker.",
            "endpoint_url": "Such as http://localhost:11434/v1. Images and guidelines are sent there.",
            "endpoint_key": "Never shown again. Left empty, it stays as it is, unless the address changes.",
        }
        widgets = {"endpoint_key": forms.PasswordInput({"autocomplete": "new-password"})}

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        url = values.get("endpoint_url", "")
        if url and not _is_web_address(url):
            self.add_error("endpoint_url", "Give an address that starts with http:// or https://.")
        if url and not values.get("endpoint_model"):
            self.add_error("endpoint_model", "Name the model that the server should use.")
        key = values.get("endpoint_key", "")
        if not (key.isascii() and key.isprintable()):
            self.add_error("endpoint_key", "A key has only plain letters, digits and signs.")
        if not key and url == self.instance.endpoint_url:
            values["endpoint_key"] = self.instance.endpoint_key
        return values


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
        )
    except ValueError:
        return False


@dataset_page(Role.ADMIN)
def learning_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    form = LearningForm(posted(request), instance=Learning.of(dataset))
    if form.is_valid():
        Learning.change(dataset, caught_up_with="", **form.cleaned_data)
        # A refresh that failed would otherwise wait before it tries the new settings.
        Job.objects.filter(kind="learn", scope=dataset.slug, status__in=Job.STOPPED).delete()
        messages.success(request, "The settings are saved.")
        return redirect("learning", dataset.slug)
    context = {
        "dataset": dataset,
        "form": form,
        "current": current_model(dataset),
        "models": usable_models(dataset),
        "verdicts": dataset.verdicts.select_related("model", "user")[:20],
        "job": Job.objects.filter(kind="learn", scope=dataset.slug).first(),
    }
    return render(request, "learning/settings.html", context)


@dataset_page(Role.ADMIN)
@require_POST
def choose_current(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    chosen = request.POST.get("model", "")
    model = get_object_or_404(dataset.trained_models, pk=as_id(chosen)) if chosen else None
    choose_model(dataset=dataset, model=model, user=person(request))
    messages.success(request, f"Suggestions now come from retrieval{f' and {model}' if model else ' alone'}.")
    return redirect("learning", dataset.slug)


@dataset_page(Role.REVIEWER)
def effort_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        require_role(person(request), Role.ADMIN)
        start_replay(dataset=dataset, split=request.POST.get("split", ""), user=person(request))
        return redirect("effort", dataset.slug)
    sources, typed = real_work(dataset)
    replays = Job.objects.filter(kind="effort", scope=dataset.slug)[:10]
    context = {"dataset": dataset, "sources": sources, "typed": typed, "replays": replays, "splits": HELD_OUT}
    return render(request, "learning/effort.html", context)


class SteerSerializer(serializers.Serializer):
    claim = serializers.IntegerField()
    text = serializers.CharField(allow_blank=True, max_length=2000)


class Steer(APIView):
    @extend_schema(request=SteerSerializer, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Ask for new suggestions for one of your claims, from a few words. The job's result has them."""
        claims = get_dataset(person(request), slug).claims.filter(user=person(request))
        values = valid_input(SteerSerializer, request)
        job = start_steering(claim=get_object_or_404(claims, pk=values["claim"]), text=values["text"])
        job.refresh_from_db()
        return Response(JobSerializer(job).data, status=202)
