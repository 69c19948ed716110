from typing import Any

from django import forms

from datasets.core.attributes import attribute_names
from datasets.models import Attribute, Dataset


class SplitForm(forms.Form):
    unit = forms.ChoiceField(
        label="Sizes are", choices=[("ratios", "Ratios"), ("counts", "Numbers of images")]
    )
    train = forms.FloatField(min_value=0, initial=80)
    val = forms.FloatField(min_value=0, initial=10)
    test = forms.FloatField(min_value=0, initial=10)
    seed = forms.IntegerField(initial=0)
    group_by = forms.ChoiceField(label="Keep together by", required=False)
    mix_clips = forms.BooleanField(label="Let the frames of one clip go to different splits", required=False)
    only_unassigned = forms.BooleanField(label="Deal out only the unassigned images", required=False)
    keep_folders = forms.BooleanField(
        label="Keep each folder in one split, as for one flight", required=False
    )

    def __init__(self, dataset: Dataset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        names = attribute_names(dataset)
        self.fields["group_by"].choices = [("", "nothing else"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]
        if not names:
            del self.fields["group_by"]
        if Attribute.CLIP not in names:
            del self.fields["mix_clips"]
