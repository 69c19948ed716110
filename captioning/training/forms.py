"""The training form, made from the method's settings."""

from dataclasses import Field
from typing import Any

from django import forms

from captioning.ml.registry import METHODS, PRESETS, make_config
from captioning.training.services.models import dataset_defaults
from captioning.training.services.prompt_sets import prompt_set_names, prompts_for
from datasets.models import Dataset
from moco_common.errors import MocoError


class SettingsForm(forms.Form):
    def __init__(self, data: Any, *, dataset: Dataset, method: str, preset: str) -> None:
        self.dataset = dataset
        self.method = method
        self.preset = preset
        super().__init__(
            data, initial=make_config(method, preset, dataset_defaults(dataset, method)).values()
        )
        self.settings = METHODS[method].config.settings()
        for name, spec in self.settings.items():
            choices = prompt_set_names(dataset) if name == "prompts" else spec.metadata.get("choices")
            self.fields[name] = _form_field(spec, choices)

    def groups(self) -> dict[str, list[forms.BoundField]]:
        grouped: dict[str, list[forms.BoundField]] = {}
        for name, spec in self.settings.items():
            grouped.setdefault(spec.metadata["group"], []).append(self[name])
        return grouped

    def edited_names(self) -> list[str]:
        """Return the names of the settings that were sent with another value than the preset's."""
        return self.changed_data if self.is_bound else []

    def clean(self) -> None:
        try:
            self.config = make_config(self.method, self.preset, self.cleaned_data)
            prompts_for(self.dataset, self.config)
        except MocoError as error:
            raise forms.ValidationError(str(error)) from error


class MethodForm(forms.Form):
    method = forms.ChoiceField(choices=lambda: [(name, method.label) for name, method in METHODS.items()])
    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS])


def _form_field(spec: Field, choices: Any) -> forms.Field:
    about = spec.metadata
    common = {"label": about["label"], "help_text": about["hint"]}
    if choices:
        return forms.ChoiceField(choices=[(choice, choice) for choice in choices], **common)
    if isinstance(spec.default, bool):
        return forms.BooleanField(required=False, **common)
    if isinstance(spec.default, str):
        return forms.CharField(max_length=500, **common)
    kind = forms.IntegerField if isinstance(spec.default, int) else forms.FloatField
    return kind(min_value=about["least"], max_value=about["most"], **common)


class PromptSetForm(forms.Form):
    name = forms.SlugField(
        max_length=60,
        help_text="Saving under the name of one of your sets replaces it.",
        error_messages={"invalid": "Use letters, digits, - and _, with no spaces."},
    )
    prompts = forms.CharField(widget=forms.Textarea({"rows": 22}), help_text="One sentence a line.")


class TryForm(forms.Form):
    file = forms.FileField(label="An image of your own", required=False)
    name = forms.CharField(label="Or the name of one in this dataset", required=False)
    phrase = forms.CharField(
        label="Heat map for a phrase",
        required=False,
        max_length=300,
        help_text="Shows where the encoder finds it.",
    )
    guide = forms.CharField(
        required=False, max_length=300, help_text="A few words to steer the caption toward."
    )
