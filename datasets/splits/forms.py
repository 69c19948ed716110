from django import forms


class SplitForm(forms.Form):
    unit = forms.ChoiceField(
        label="Sizes are", choices=[("ratios", "Ratios"), ("counts", "Numbers of images")]
    )
    train = forms.FloatField(min_value=0, initial=80)
    val = forms.FloatField(min_value=0, initial=10)
    test = forms.FloatField(min_value=0, initial=10)
    seed = forms.IntegerField(initial=0)
    only_unassigned = forms.BooleanField(label="Deal out only the unassigned images", required=False)
    keep_folders = forms.BooleanField(
        label="Keep each folder in one split, as for one flight", required=False
    )
