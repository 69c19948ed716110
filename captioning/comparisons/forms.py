from typing import Any

from django import forms
from django.http import QueryDict

from captioning.captioners.registry import list_captioners
from captioning.comparisons import services
from captioning.comparisons.selectors import comparable_captioners
from datasets.models import Dataset, Split


class StartForm(forms.Form):
    captioners = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple, required=False)
    split = forms.ChoiceField(choices=Split.choices, initial=Split.TEST)
    images = forms.IntegerField(
        min_value=1, max_value=services.MAX_IMAGES, initial=services.DEFAULT_IMAGES, label="Images to sample"
    )
    raters = forms.IntegerField(
        min_value=1,
        max_value=services.MAX_RATERS,
        initial=services.DEFAULT_RATERS,
        label="People to judge each pair",
        help_text="Agreement needs two or more.",
    )

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        super().__init__(data)
        field: Any = self.fields["captioners"]
        blocked = {spec.name for spec in list_captioners(dataset) if spec.obstacle(dataset)}
        field.choices = [pair for pair in comparable_captioners(dataset).items() if pair[0] not in blocked]
