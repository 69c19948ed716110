from typing import Any
from urllib.parse import urlsplit

from django import forms

from captioning.models import Learning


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
