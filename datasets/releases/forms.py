from django import forms


class ReleaseForm(forms.Form):
    version = forms.CharField()
    notes = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="What is new. The card also counts what changed since the release before.",
    )
