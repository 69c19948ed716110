from typing import Any

from django import forms

from datasets.exporting.writers import LAYOUTS
from datasets.models import Dataset, Split


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, layout.title) for name, layout in LAYOUTS.items()])
    splits = forms.MultipleChoiceField(choices=Split.choices, error_messages={"required": "Choose a split."})
    snapshot = forms.TypedChoiceField(label="Version", coerce=int, empty_value=None, required=False)
    approved_only = forms.BooleanField(label="Approved captions only", required=False)
    with_images = forms.BooleanField(label="Include the images", required=False)
    strip_location = forms.BooleanField(label="Remove location metadata from the images", required=False)

    def __init__(self, dataset: Dataset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        snapshots = [(each.number, str(each)) for each in dataset.snapshots.all()]
        self.fields["snapshot"].choices = [("", "As it is now"), *snapshots]  # type: ignore[attr-defined]
