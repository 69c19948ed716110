from django import forms


class CaptionChangeForm(forms.Form):
    version = forms.IntegerField()
    text = forms.CharField(required=False)
    restore = forms.IntegerField(required=False)
    delete = forms.BooleanField(required=False)


class DecisionForm(forms.Form):
    version = forms.IntegerField()
    action = forms.CharField()
    text = forms.CharField(required=False)
    note = forms.CharField(required=False, max_length=2000)
