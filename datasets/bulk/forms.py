"""The options of each bulk action."""

from typing import Any

from django import forms

from datasets.core.captions import one_line
from datasets.formats.values import MAX_FIELD_LENGTH
from datasets.models import Split


class ReplaceForm(forms.Form):
    find = forms.CharField(max_length=500, strip=False)
    replacement = forms.CharField(max_length=2000, strip=False, required=False)
    mode = forms.ChoiceField(choices=[(name, name) for name in ("plain", "word", "regex")])
    match_case = forms.BooleanField(required=False)


class MoveForm(forms.Form):
    split = forms.ChoiceField(choices=Split.choices)


class SendBackForm(forms.Form):
    note = forms.CharField(max_length=2000)


class NameField(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, max_length=MAX_FIELD_LENGTH)

    def to_python(self, value: Any) -> str:
        return one_line(super().to_python(value) or "")


class TagForm(forms.Form):
    tag = NameField("Tag")


class SetClassForm(forms.Form):
    class_name = NameField("Class")


class MergeClassForm(SetClassForm):
    old_class = NameField("Class to change")


BULK_FORMS = {
    "replace": ReplaceForm,
    "tidy": forms.Form,
    "move": MoveForm,
    "exclude": forms.Form,
    "include": forms.Form,
    "mark_checked": forms.Form,
    "mark_unchecked": forms.Form,
    "send_back": SendBackForm,
    "tag": TagForm,
    "untag": TagForm,
    "set_class": SetClassForm,
    "merge_class": MergeClassForm,
}
