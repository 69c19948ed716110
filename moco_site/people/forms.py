from django import forms

from datasets.core.forms import ChangesOnlyMixin
from datasets.models import Dataset, Role
from moco_site.people.services import TOKEN_DAYS

ROLES_HELP = (
    "Annotators caption in their datasets. Reviewers also review and curate them. Admins do everything."
)


class FirstAdminForm(forms.Form):
    username = forms.CharField(max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = forms.CharField(
        strip=False,
        help_text="At least 8 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class AccessForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.ANNOTATOR, help_text=ROLES_HELP)
    datasets = forms.ModelMultipleChoiceField(
        Dataset.objects.all(), required=False, widget=forms.CheckboxSelectMultiple
    )


class NewPersonForm(AccessForm):
    field_order = ["username", "password"]
    username = forms.CharField(max_length=150)
    password = forms.CharField(
        required=False,
        strip=False,
        help_text="Leave it empty to get a link where they choose their own.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class PersonForm(ChangesOnlyMixin, AccessForm):
    is_active = forms.BooleanField(
        label="Can sign in",
        required=False,
        help_text="Turning it off ends their sessions and tokens. Captions stay.",
    )


class TokenForm(forms.Form):
    days = forms.TypedChoiceField(
        label="It expires",
        choices=[(30, "in 30 days"), (TOKEN_DAYS, "in a year"), (0, "never")],
        coerce=int,
        initial=TOKEN_DAYS,
        empty_value=TOKEN_DAYS,  # type: ignore[arg-type]
        required=False,
    )
