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
