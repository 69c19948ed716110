from django import forms

from captioning.evaluation.options import EvaluationOptions
from datasets.core.forms import OptionsForm


class StartForm(OptionsForm[EvaluationOptions]):
    declared = EvaluationOptions
    file = forms.FileField(required=False)
