from datetime import date
from typing import Any

from django import forms


class PeriodForm(forms.Form):
    """Its fields are `from` and `to`, and the first is a word of Python."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in ("from", "to"):
            widget = forms.DateInput({"type": "date"})
            self.fields[name] = forms.DateField(required=False, input_formats=["%Y-%m-%d"], widget=widget)

    @property
    def days(self) -> tuple[date | None, date | None]:
        return self.cleaned_data["from"], self.cleaned_data["to"]
