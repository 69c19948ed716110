from django import forms


class NewDatasetForm(forms.Form):
    name = forms.CharField(max_length=200, label="New dataset")
