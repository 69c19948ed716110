from django import forms

from datasets.core.forms import ChangesOnlyMixin


class EntryForm(ChangesOnlyMixin, forms.Form):
    label = forms.CharField(max_length=200, help_text="A new entry replaces one with the same label.")
    sentences = forms.CharField(
        widget=forms.Textarea({"rows": 5}), help_text="One a line. Training takes the first three."
    )
    source = forms.CharField(max_length=2000, required=False)
    licence = forms.CharField(max_length=200, required=False)


class WikipediaForm(forms.Form):
    contact = forms.RegexField(
        r"^[!-'*-~]*(@|://)[!-'*-~]+$",
        max_length=200,
        label="Your email or web address",
        help_text="Wikipedia asks for one with each request.",
        error_messages={"invalid": "Give an email address, or a web address that starts with https://."},
    )
    cnn_labels = forms.BooleanField(label="Also ImageNet's 1,000 labels", required=False, initial=True)
