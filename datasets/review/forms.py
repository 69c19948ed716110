from collections.abc import Mapping
from typing import Any

from django import forms

from datasets.core.selectors import past_and_present_members
from datasets.models import Batch, Dataset, User
from moco_common.errors import MocoError


class CaptionChangeForm(forms.Form):
    version = forms.IntegerField()
    text = forms.CharField(required=False)
    restore = forms.IntegerField(required=False)
    delete = forms.BooleanField(required=False)


class DecisionForm(forms.Form):
    version = forms.IntegerField()
    action = forms.CharField()
    text = forms.CharField(required=False)
    note = forms.CharField(required=False, max_length=2000)


class QueueFilterForm(forms.Form):
    order = forms.ChoiceField(choices=[("", "Oldest first"), ("risk", "Riskiest first")], required=False)
    author = forms.ModelChoiceField(
        User.objects.none(), required=False, to_field_name="username", empty_label="Any author"
    )
    batch = forms.ModelChoiceField(Batch.objects.none(), required=False, empty_label="Any batch")

    def __init__(self, data: Mapping[str, Any], dataset: Dataset) -> None:
        super().__init__(data)
        fields: Any = self.fields
        fields["author"].queryset = past_and_present_members(dataset)
        fields["batch"].queryset = dataset.batches.filter(undone_at=None).order_by("-id")
        fields["batch"].label_from_instance = lambda batch: batch.name
        for name, field in fields.items():
            field.widget.attrs |= {"aria-label": name.capitalize(), "class": "small"}

    def asked(self) -> dict[str, Any]:
        """Return the checked values, or raise MocoError."""
        if not self.is_valid():
            raise MocoError(f"This dataset has no such {next(iter(self.errors))}.")
        return self.cleaned_data
