from django import forms

from datasets.models import Split


class StartForm(forms.Form):
    split = forms.ChoiceField(choices=Split.choices)
    snapshot = forms.IntegerField(required=False, min_value=1, max_value=2**31 - 1)
    model = forms.CharField(required=False)
    name = forms.CharField(required=False, max_length=200)
    file = forms.FileField(required=False)
