from typing import Any

from django import forms

from datasets.core.copies import relatives
from datasets.core.forms import OptionsForm
from datasets.core.languages import caption_kind
from datasets.exports.options import ExportParams
from datasets.models import Dataset, Split


class ExportForm(OptionsForm[ExportParams]):
    declared = ExportParams
    # The reverse of the option, so that a request that says nothing keeps no position.
    keep_location = forms.BooleanField(
        required=False, label="Keep positions, in the images and their metadata"
    )
    others = forms.MultipleChoiceField(
        label="Other kinds of caption", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, dataset: Dataset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.offer_snapshots(dataset)
        others: Any = self.fields["others"]
        others.choices = [
            (other.slug, f"{other.name}: {caption_kind(other)}") for other in relatives(dataset)
        ]
        versions = dataset.releases.values_list("version", flat=True)
        choices = [
            ("", "None, so no version"),
            *((version, version) for version in versions),
        ]
        self.fields["release"].widget = forms.Select(choices=choices)
        self.fields["release"].help_text = ""

    def options(self, **others: Any) -> ExportParams:
        return super().options(strip_location=not self.cleaned_data["keep_location"], **others)

    def clean_splits(self) -> list[str]:
        """The page ticks every split at first, where the option means all by naming none."""
        splits = self.cleaned_data["splits"]
        if not splits:
            raise forms.ValidationError("Choose a split.")
        return [] if set(splits) == set(Split.values) else splits
