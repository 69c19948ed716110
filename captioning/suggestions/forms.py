from typing import Any, cast

from django import forms
from django.conf import settings

from captioning.captioners.registry import runnable_captioners
from captioning.ml.methods.vlm.config import PROMPT
from captioning.models import Learning
from datasets.core.forms import ChangesOnlyMixin
from datasets.models import Dataset, Split


class PrecaptionForm(forms.Form):
    model = forms.ChoiceField()
    split = forms.ChoiceField(
        label="Images",
        required=False,
        choices=[
            ("", "Those that still need captions"),
            *((name, f"All in {name}") for name in Split.values),
        ],
    )

    def __init__(self, *args: Any, dataset: Dataset, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [(spec.name, spec.label) for spec in runnable_captioners(dataset)[0] if not spec.oracle]
        cast(forms.ChoiceField, self.fields["model"]).choices = choices


class CompareModelsForm(forms.Form):
    first = forms.CharField(
        label="One model", max_length=500, widget=forms.TextInput({"list": "model-names"})
    )
    second = forms.CharField(label="Another", max_length=500, widget=forms.TextInput({"list": "model-names"}))


class LearningForm(ChangesOnlyMixin, forms.ModelForm):
    retrain_method = forms.ChoiceField(
        label="What to train",
        required=False,
        choices=[
            ("vlm", "The vision-language model: from 30 captioned images, then as the captions double"),
            ("", "The current model's method: from 200 captions, then each time there are a quarter more"),
        ],
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        start_from = cast(forms.ModelChoiceField, self.fields["start_from"])
        start_from.queryset = Dataset.objects.exclude(pk=self.instance.dataset_id)
        start_from.empty_label = "None"
        self.fields["vlm_model"].widget.attrs["placeholder"] = settings.MOCO_VLM or "off"
        self.fields["vlm_model"].widget.attrs["list"] = "model-names"
        self.fields["vlm_prompt"].required = False
        # A refused form keeps the key that was just typed. The stored one is never shown.
        cast(forms.PasswordInput, self.fields["endpoint_key"].widget).render_value = self.is_bound

    def clean_vlm_prompt(self) -> str:
        return self.cleaned_data["vlm_prompt"] or PROMPT

    class Meta:
        model = Learning
        fields = [
            "refresh",
            "retrain",
            "retrain_method",
            "start_from",
            "vlm_model",
            "vlm_prompt",
            "blip_model",
            "detector_model",
            "endpoint_url",
            "endpoint_model",
            "endpoint_key",
            "endpoint_per_minute",
            "endpoint_options",
            "endpoint_checks",
        ]
        labels = {
            "refresh": "Keep suggestions and completions up to date",
            "retrain": "Train a new model as the captions grow",
            "start_from": "Start from another dataset",
            "vlm_model": "Vision-language model (vlm)",
            "vlm_prompt": "Prompt",
            "blip_model": "Captioning model (blip)",
            "detector_model": "Object detector (detector)",
            "endpoint_url": "Address",
            "endpoint_model": "Model",
            "endpoint_key": "API key",
            "endpoint_options": "Options",
            "endpoint_checks": "Let it check suggestions and captions too",
            "endpoint_per_minute": "Most requests a minute",
        }
        help_texts = {
            "refresh": "New images get suggestions, and new captions count within a minute.",
            "retrain": "The first one takes over at once, and a later one if it wins on validation images.",
            "start_from": "Suggestions use its captions too, and its model until this dataset has one.",
            "vlm_model": "Any chat-style transformers vision model: its name, or a folder on the worker.",
            "vlm_prompt": "The endpoint gets it too. Labels are added. A tuned model keeps its own.",
            "blip_model": "Any transformers image-captioning model: its name, or a folder on the worker.",
            "detector_model": "A DETR model: its name, or a folder on the worker.",
            "endpoint_url": "Such as http://localhost:11434/v1. It is sent images, labels and guidelines.",
            "endpoint_options": 'More request fields, such as {"max_tokens": 2000, "logprobs": null}.',
            "endpoint_checks": "That takes another request for each image, and sends it the team's captions.",
            "endpoint_key": "Never shown again. Left empty, it stays as it is, unless the address changes.",
        }
        widgets = {
            "endpoint_options": forms.TextInput,
            "endpoint_key": forms.PasswordInput({"autocomplete": "new-password"}),
        }
