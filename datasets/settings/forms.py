from typing import Any

from django import forms

from datasets.core.forms import ChangesOnlyMixin
from datasets.core.languages import language_choices
from datasets.models import Dataset, Role, Split, User
from datasets.models.dataset import Style


class SettingsForm(ChangesOnlyMixin, forms.ModelForm):
    blind_splits = forms.MultipleChoiceField(
        choices=Split.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Captioned without suggestions or other people's captions, to judge models fairly.",
    )
    members = forms.ModelMultipleChoiceField(
        User.objects.exclude(role=Role.ADMIN).order_by("username"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Admins see every dataset. Add people on the People page.",
    )

    check_every = forms.TypedChoiceField(
        choices=[(0, "Off"), *((gap, f"About one image in {gap}") for gap in (5, 10, 20, 50))],
        coerce=int,
        empty_value=0,  # type: ignore[arg-type]
        required=False,
        label="Attention checks",
        help_text="The prefilled suggestion is now and then a plainly wrong one. The editor tells people so.",
    )

    language = forms.ChoiceField(required=False)
    style = forms.ChoiceField(choices=Style.choices, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["check_every"]
        if (gap := self.instance.check_every) not in dict(field.choices):
            field.choices = [*field.choices, (gap, f"About one image in {gap}")]
        language: Any = self.fields["language"]
        language.choices = language_choices("Not stated, and taken for English", also=self.instance.language)

    def clean_style(self) -> str:
        return self.cleaned_data["style"] or self.instance.style

    def clean_members(self) -> list[User]:
        """An admin has no box, and stays a member for the day when they are no admin."""
        return [*self.cleaned_data["members"], *self.instance.members.filter(role=Role.ADMIN)]

    class Meta:
        model = Dataset
        fields = [
            "name",
            "description",
            "language",
            "style",
            "shows_source_captions",
            "members",
            "captions_per_image",
            "distinct_authors",
            "claim_minutes",
            "blind_splits",
            "queue_order",
            "review_percent",
            "check_every",
            "guidelines",
            "glossary",
            "avoided_phrases",
            "min_words",
            "max_words",
            "check_spelling",
            "blur_images",
            "licence",
            "authors",
            "citation",
            "collection_method",
        ]
        labels = {
            "distinct_authors": "An image's captions must come from different people",
            "claim_minutes": "Minutes before an idle claim runs out",
            "review_percent": "Share of captions to review (%)",
            "avoided_phrases": "Phrases to avoid",
            "min_words": "Fewest words",
            "max_words": "Most words",
            "check_spelling": "Check spelling while people type",
            "shows_source_captions": "Show the source dataset's captions of the image, unless it is blind",
            "blur_images": "Blur each image until it is clicked",
        }
        help_texts = {
            "distinct_authors": "Turn this off to write all of them alone.",
            "review_percent": "0 turns review off, 100 reviews everything, and 20 a sample of one in five.",
            "queue_order": "A worker sorts the queue shortly after you save.",
            "guidelines": "In Markdown. People read them before their first image, and after each change.",
            "check_spelling": "In a language other than English, each person's browser does that, if it can.",
            "licence": "Its address, or its SPDX name, such as CC-BY-4.0.",
            "authors": "One on each line.",
            "collection_method": "How the images were gathered and captioned.",
            "glossary": "One term a line. After a colon, list the words it replaces: “truck: lorry, HGV”.",
            "avoided_phrases": "One on each line, such as “an aerial view of”. Suggestions leave them out.",
        }
        widgets = {
            "description": forms.Textarea({"rows": 2}),
            "guidelines": forms.Textarea({"rows": 9}),
            "glossary": forms.Textarea({"rows": 4}),
            "avoided_phrases": forms.Textarea({"rows": 3}),
            **{name: forms.Textarea({"rows": 2}) for name in ("authors", "citation", "collection_method")},
        }
