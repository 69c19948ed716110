"""Helpers for the forms of pages."""

import json
from typing import Any

from django import forms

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
