from typing import Any

from django import forms

from datasets.core.forms import OptionsForm
from datasets.core.languages import language_choices
from datasets.derived.options import DeriveOptions
from datasets.models import Dataset
from datasets.models.dataset import Style


class DeriveForm(OptionsForm[DeriveOptions]):
    declared = DeriveOptions
    language = forms.ChoiceField(required=False)
    style = forms.ChoiceField(choices=Style.choices)
    slug = forms.SlugField(
        label="Short name",
        max_length=80,
        required=False,
        help_text="Commands and exports use it. Left empty, it is made from this dataset's.",
    )

    def __init__(self, source: Dataset, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, initial={"style": source.style}, **kwargs)
        language: Any = self.fields["language"]
        language.choices = language_choices("The same as here")
