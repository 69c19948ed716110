from django import forms

from captioning.ml.methods.caps.config import RESNETS
from captioning.ml.registry import PRESETS
from captioning.studies.designs import DESIGNS
from captioning.studies.jobs import DEFAULT_SEEDS, MAX_SEEDS


class StudyForm(forms.Form):
    name = forms.ChoiceField(choices=lambda: [(name, name) for name in DESIGNS])
    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS])
    seeds = forms.IntegerField(min_value=1, max_value=MAX_SEEDS, initial=DEFAULT_SEEDS)
    cnns = forms.CharField(
        label="CNNs, between commas",
        required=False,
        max_length=2000,
        widget=forms.TextInput({"placeholder": ", ".join(RESNETS)}),
    )
