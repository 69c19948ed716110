from typing import Any

from django import forms

from datasets.core.attributes import attribute_names
from datasets.core.forms import OptionsForm
from datasets.models import Attribute, Dataset
from datasets.splits.options import SplitOptions
from datasets.splits.services import SPLITS


class SplitForm(OptionsForm[SplitOptions]):
    declared = SplitOptions
    unit = forms.ChoiceField(
        label="Sizes are", choices=[("ratios", "Ratios"), ("counts", "Numbers of images")]
    )
    train = forms.FloatField(min_value=0, initial=80)
    val = forms.FloatField(min_value=0, initial=10)
    test = forms.FloatField(min_value=0, initial=10)

    def __init__(self, dataset: Dataset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = attribute_names(dataset)
        choices = [("", "nothing else"), *zip(names, names, strict=True)]
        self.fields["group_by"].widget = forms.Select(choices=choices)
        if not names:
            del self.fields["group_by"]
        if Attribute.CLIP not in names:
            del self.fields["mix_clips"]

    def options(self, **others: Any) -> SplitOptions:
        sizes = {self.cleaned_data["unit"]: [self.cleaned_data[split] for split in SPLITS]}
        return super().options(**sizes, **others)
