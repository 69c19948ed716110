"""The training form, made from the method's settings."""

from dataclasses import Field
from typing import Any

from django import forms

from captioning.ml.methods import METHODS, PRESETS, make_config
from captioning.training.prompt_sets import prompt_set_names, prompts_for
from datasets.models import Dataset
from worker.errors import MocoError


class SettingsForm(forms.Form):
    def __init__(self, data: Any, *, dataset: Dataset, method: str, preset: str) -> None:
        self.dataset, self.method, self.preset = dataset, method, preset
        super().__init__(data, initial=make_config(method, preset).values())
        self.settings = METHODS[method].config.settings()
        for name, spec in self.settings.items():
            choices = prompt_set_names(dataset) if name == "prompts" else spec.metadata.get("choices")
            self.fields[name] = _form_field(spec, choices)

    def groups(self) -> dict[str, list[forms.BoundField]]:
        grouped: dict[str, list[forms.BoundField]] = {}
        for name, spec in self.settings.items():
            grouped.setdefault(spec.metadata["group"], []).append(self[name])
        return grouped

    def clean(self) -> None:
        try:
            self.config = make_config(self.method, self.preset, self.cleaned_data)
            prompts_for(self.dataset, self.config)
        except MocoError as error:
            raise forms.ValidationError(str(error)) from error


class MethodForm(forms.Form):
    method = forms.ChoiceField(choices=lambda: [(name, each.label) for name, each in METHODS.items()])
    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS])


def _form_field(spec: Field, choices: Any) -> forms.Field:
    about = spec.metadata
    common = {"label": about["label"], "help_text": about["hint"]}
    if choices:
        return forms.ChoiceField(choices=[(each, each) for each in choices], **common)
    if isinstance(spec.default, bool):
        return forms.BooleanField(required=False, **common)
    if isinstance(spec.default, str):
        return forms.CharField(max_length=500, **common)
    kind = forms.IntegerField if isinstance(spec.default, int) else forms.FloatField
    return kind(min_value=about["least"], max_value=about["most"], **common)
