"""Helpers for the forms of pages."""

import json
from typing import Any, Generic

from django import forms

from datasets.core.options import Declared, Option, build_options, options_in
from datasets.models import Dataset
from moco_common.errors import MocoError

OPENED_WITH = "opened_with"


class ChangesOnlyMixin(forms.BaseForm):
    """Makes a form of settings apply only what its sender changed, so that an old page undoes nothing.

    The form's initial values must be the stored ones. The page carries those that it was opened with in the
    hidden field `opened_with`. A request without that field sets every value.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = {
            name: _as_text(field, self[name].initial)
            for name, field in self.fields.items()
            if not isinstance(field.widget, forms.PasswordInput)
        }
        if self.data.get(OPENED_WITH):
            self._merge(stored)
        self.fields[OPENED_WITH] = forms.CharField(
            required=False, widget=forms.HiddenInput, initial=json.dumps(stored)
        )

    def _merge(self, stored: dict[str, list[str]]) -> None:
        try:
            opened = json.loads(self.data[OPENED_WITH])
            seen = {name: set(opened[name]) for name in stored if name in opened}
        except (ValueError, TypeError, RecursionError):
            raise MocoError("The form cannot be used as it is. Reload the page.") from None
        data = self.data.copy()  # type: ignore[attr-defined]
        for name, before in seen.items():
            field = self.fields[name]
            sent = set(_as_text(field, self[name].data))
            if _takes_many(field):
                data.setlist(name, sorted(set(stored[name]) - (before - sent) | (sent - before)))
            elif sent == before:
                data.setlist(name, stored[name])
        data[OPENED_WITH] = json.dumps(stored)
        self.data = data

    def clean(self) -> dict[str, Any] | None:
        self.cleaned_data.pop(OPENED_WITH, None)
        return super().clean()


def _takes_many(field: forms.Field) -> bool:
    return getattr(field.widget, "allow_multiple_selected", False)


def _as_text(field: Any, value: Any) -> list[str]:
    """Return a field's value as the strings that a page would send for it."""
    value = field.prepare_value(value)
    if _takes_many(field):
        offered = {str(choice) for choice, _ in field.choices}
        return sorted(offered.intersection(map(str, value or ())))
    return ["" if value is None else str(value).replace("\r\n", "\n")]


class OptionsForm(forms.Form, Generic[Declared]):
    """A form with a field for each option of the dataclass `declared`."""

    declared: type[Declared]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in options_in(self.declared):
            if option.in_form and option.attribute not in self.fields:
                self.fields[option.attribute] = _field_for(option)

    def options(self, **others: Any) -> Declared:
        """Return the dataclass for a valid form, with `others` for the values that it has no field for."""
        return build_options(self.declared, self.cleaned_data | others)

    def offer_snapshots(self, dataset: Dataset) -> None:
        """Show the option `snapshot` as a list of the dataset's snapshots."""
        snapshots = [(snapshot.number, str(snapshot)) for snapshot in dataset.snapshots.all()]
        self.fields["snapshot"].widget = forms.Select(choices=[("", "As it is now"), *snapshots])
        self.fields["snapshot"].help_text = ""


class CommaSeparatedField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        text = super().clean(value)
        return text.split(",") if text else []


def _field_for(option: Option) -> forms.Field:
    common = {"label": option.label, "help_text": option.help, "initial": option.default, "required": False}
    choices = option.choices or option.page_choices
    if option.type is bool:
        return forms.BooleanField(**common)
    if choices and option.is_tuple:
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **common)
    if choices:
        if not option.default:
            choices = {"": "As the files say", **choices}
        return forms.ChoiceField(choices=choices, **common)
    if option.is_tuple:
        common["help_text"] = f"{option.help} Put commas between them."
        return CommaSeparatedField(max_length=option.max_length, **common)
    if option.type is str:
        return forms.CharField(max_length=option.max_length, **common)
    number_field = forms.FloatField if option.type is float else forms.IntegerField
    return number_field(min_value=option.minimum, max_value=option.maximum, **common)
