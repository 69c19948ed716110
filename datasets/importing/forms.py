from django import forms

from datasets.formats.values import MAX_FIELD_LENGTH
from datasets.formats.video import DEFAULT_INTERVAL
from datasets.models import Split

ENCODINGS = {
    "": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1252": "Western European, for zip names too",
    "cp850": "Western European (DOS)",
    "cp866": "Cyrillic (DOS)",
    "mac_roman": "Western European (Mac)",
    "gb18030": "Simplified Chinese (GB18030, GBK)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
}


class ImportOptionsForm(forms.Form):
    replace_labels = forms.BooleanField(
        label="Replace labels",
        required=False,
        help_text="The files' labels take the place of an image's own.",
    )
    every = forms.FloatField(label="Seconds between frames", initial=DEFAULT_INTERVAL, min_value=0.01)
    batch_name = forms.CharField(label="Name of this batch", required=False, max_length=MAX_FIELD_LENGTH)
    tags = forms.CharField(required=False, max_length=MAX_FIELD_LENGTH, help_text="With commas between them.")
    split = forms.ChoiceField(
        label="Split",
        required=False,
        choices=[("", "As the files say"), *((name, f"All in {name}") for name in Split.values)],
    )
    test_percent = forms.IntegerField(
        label="Blind test split, %",
        required=False,
        min_value=0,
        max_value=100,
        help_text="Sets this share of new images with no split aside, to be captioned without suggestions.",
    )
    encoding = forms.ChoiceField(
        choices=ENCODINGS.items(), required=False, help_text="Used only for files that are not Unicode."
    )

    def clean_tags(self) -> list[str]:
        return self.cleaned_data["tags"].split(",")
