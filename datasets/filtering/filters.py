"""The filters that the grid, its bulk actions, searches and the API share."""

from collections.abc import Mapping
from typing import Any

import django_filters
import numpy as np
from django import forms
from django.core.validators import RegexValidator
from django.db.models import QuerySet, Value
from django.db.models.functions import Left, Length, Replace

from datasets.core.permissions import hidden_splits
from datasets.filtering.map_layout import inside, load_points
from datasets.filtering.selections import unpack_ids
from datasets.filtering.text_index import images_with_text
from datasets.models import Attribute, Caption, Dataset, Finding, Image, Label, Origin, Selection, Split, User
from moco_common.errors import MocoError
from moco_common.languages import count_words
from worker.db.id_lists import fetch_ids, fetch_raw_ids, id_list

Images = QuerySet[Image]


COMPLETENESS = [("none", "none"), ("some", "too few"), ("full", "enough")]
STATUSES = [*Caption.Status.choices, ("included", "image included"), ("excluded", "image excluded")]
PRIVACY = [("unchecked", "not checked"), ("checked", "checked"), ("hidden", "has hidden regions")]
WORD_COUNT = Length("text") - Length(Replace("text", Value(" "), Value(""))) + 1
INDEXED_LETTERS = 300  # of a label's name; the migration named `filter_indexes` has this and WORD_COUNT too


class WholeNumberFilter(django_filters.NumberFilter):
    field_class = forms.IntegerField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, min_value=0, max_value=2**31 - 1, **kwargs)


def _choice(choices: Any, label: str, method: str | None = None) -> django_filters.ChoiceFilter:
    return django_filters.ChoiceFilter(choices=choices, label=label, method=method, empty_label="any")


def _check_selection(key: str) -> None:
    if not (key.isalnum() and Selection.objects.filter(key=key).exists()):
        raise forms.ValidationError("There is no such selection. Draw it on the map again.")


class ImageFilter(django_filters.FilterSet):
    base_filters: dict[str, django_filters.Filter]

    q = django_filters.CharFilter(method="with_text", label="Words in a caption", max_length=500)
    name = django_filters.CharFilter(lookup_expr="icontains", label="File name", max_length=500)
    split = _choice(Split.choices, "Split")
    captions = _choice(COMPLETENESS, "Captions", "with_captions")
    label = django_filters.CharFilter(method="with_label", label="Label")
    tag = django_filters.CharFilter(method="with_tag", label="Tag")
    metadata = django_filters.CharFilter(
        method="with_metadata",
        label="Metadata, as name=value",
        validators=[RegexValidator("=", "Write a name and a value, such as flight=7.")],
    )
    batch = WholeNumberFilter("batch_id", label="Batch")
    status = _choice(STATUSES, "Status", "with_status")
    author = django_filters.CharFilter(method="with_caption_by", label="Author")
    origin = _choice(Origin.choices, "Origin", "with_caption_by")
    guidelines = WholeNumberFilter(method="with_caption_by", label="Guidelines version")
    finding = _choice(Finding.Kind.choices, "Finding", "with_finding")
    privacy = _choice(PRIVACY, "Privacy", "with_privacy")
    count = WholeNumberFilter("caption_count", label="Caption count")
    words = WholeNumberFilter(method="with_word_count", label="Caption length in words")
    width = WholeNumberFilter(label="Width")
    height = WholeNumberFilter(label="Height")
    lasso = django_filters.CharFilter(
        method="in_lasso",
        label="Area of the map",
        validators=[
            RegexValidator(r"^\d{1,4}_\d{1,4}(-\d{1,4}_\d{1,4}){2,299}$", "Draw it on the map again.")
        ],
    )
    selection = django_filters.CharFilter(
        method="in_selection", label="Selected on the map", validators=[_check_selection]
    )
    except_splits = django_filters.CharFilter(method="outside_splits", label="Not in", max_length=100)

    def __init__(
        self, data: Any = None, queryset: Any = None, *, only_given: bool = True, **kwargs: Any
    ) -> None:
        """Without `only_given`, the form has every field. Copying them would take a third of a request."""
        if only_given and data is not None:
            self.base_filters = {name: filter_ for name, filter_ in self.base_filters.items() if name in data}
        super().__init__(data, queryset, **kwargs)

    def in_pieces(self) -> tuple[Images, list[QuerySet], str]:
        """Return the images whose own fields pass, each set of rows of which they need one, and `q`."""
        self._related: list[QuerySet] = []
        return super().filter_queryset(self.queryset), self._related, self.form.cleaned_data.get("q", "")

    def filter_queryset(self, queryset: Images) -> Images:
        images, related, text = self.in_pieces()
        for rows in related:
            images = images.filter(id__in=rows.values("image_id"))
        return images.filter(id__in=images_with_text(text)) if text else images

    def _having(self, images: Images, rows: QuerySet) -> Images:
        self._related.append(rows)
        return images

    def with_text(self, images: Images, name: str, text: str) -> Images:
        return images  # `in_pieces` hands the text on

    def with_captions(self, images: Images, name: str, how_many: str) -> Images:
        # Given the number itself, the database can use an index.
        target = next(iter(self.queryset.values_list("dataset__captions_per_image", flat=True)[:1]), 0)
        lookups: dict[str, dict[str, Any]] = {
            "none": {"caption_count": 0},
            "some": {"caption_count__gt": 0, "caption_count__lt": target},
            "full": {"caption_count__gte": target},
        }
        return images.filter(**lookups[how_many])

    def with_label(self, images: Images, name: str, label: str) -> Images:
        labels = Label.objects.alias(start=Left("name", INDEXED_LETTERS))
        labels = labels.filter(start=label[:INDEXED_LETTERS])
        return self._having(images, labels if len(label) < INDEXED_LETTERS else labels.filter(name=label))

    def with_tag(self, images: Images, name: str, tag: str) -> Images:
        return self.with_metadata(images, name, f"{Attribute.TAG}={tag}")

    def with_metadata(self, images: Images, name: str, pair: str) -> Images:
        key, _, value = map(str.strip, pair.partition("="))
        return self._having(images, Attribute.objects.filter(name=key, value=value))

    def with_status(self, images: Images, name: str, status: str) -> Images:
        if status not in Caption.Status.values:
            return images.filter(excluded=status == "excluded")
        return self.with_caption_by(images, name, status)

    def with_caption_by(self, images: Images, name: str, value: str) -> Images:
        """Keep the images that have one caption with the status, author, origin and guidelines asked for."""
        asked = self.form.cleaned_data
        statuses = [asked["status"]] if asked.get("status") in Caption.Status.values else Caption.LIVE
        given = [key for key in ("author", "origin", "guidelines") if asked.get(key) not in (None, "")]
        if name != next(iter(given), "status"):
            return images  # one of them asks for all, so that the captions are read once
        captions = Caption.objects.filter(status__in=statuses)
        if asked.get("author"):
            author = User.objects.filter(username=asked["author"]).first()
            captions = captions.filter(author=author) if author else captions.none()
        if asked.get("origin"):
            captions = captions.filter(origin=asked["origin"])
        if "guidelines" in given:
            captions = captions.filter(guidelines_version=asked["guidelines"])
        return self._having(images, captions)

    def with_finding(self, images: Images, name: str, kind: str) -> Images:
        links = Finding.images.through.objects
        return self._having(images, links.filter(finding__kind=kind, finding__state=Finding.State.OPEN))

    def with_privacy(self, images: Images, name: str, state: str) -> Images:
        if state == "hidden":
            return images.filter(redactions__isnull=False)
        return images.filter(privacy_checked=state == "checked")

    def with_word_count(self, images: Images, name: str, count: int) -> Images:
        live = Caption.objects.filter(status__in=Caption.LIVE)
        dataset = Dataset.objects.filter(pk__in=self.queryset.values("dataset")[:1]).first()
        if dataset is None or dataset.has_a_space_between_words:
            return self._having(images, live.alias(words=WORD_COUNT).filter(words=count))
        texts = live.filter(image__dataset=dataset).values_list("id", "text").iterator()
        return self._having(
            images, live.filter(id__in=id_list(pk for pk, text in texts if count_words(text) == count))
        )

    def outside_splits(self, images: Images, name: str, splits: str) -> Images:
        return images.exclude(split__in=splits.split(","))

    def in_selection(self, images: Images, name: str, key: str) -> Images:
        return images.filter(id__in=id_list(unpack_ids(Selection.objects.get(key=key).images)))

    def in_lasso(self, images: Images, name: str, outline: str) -> Images:
        if (image := images.select_related("dataset").first()) is None:
            return images
        corners = [(int(x), int(y)) for x, y in (corner.split("_") for corner in outline.split("-"))]
        return images.filter(id__in=id_list(inside(load_points(image.dataset), corners)))


def filters_in(query: Mapping[str, Any]) -> dict[str, str]:
    return {name: query[name] for name in ImageFilter.base_filters if query.get(name)}


def unsearchable_splits(dataset: Dataset, user: User, query: Mapping[str, Any]) -> list[str]:
    """Return the splits to leave out because the query would tell the user what their captions say."""
    return hidden_splits(user, dataset) if query.get("q") or query.get("words") else []


def filtered_images(dataset: Dataset, query: Mapping[str, Any]) -> Images:
    return valid_filters(dataset, query).qs


def filtered_ids(dataset: Dataset, query: Mapping[str, Any]) -> list[int]:
    """Return the sorted ids of the matching images. Text matches are joined here, twice as fast as in SQL."""
    filters = valid_filters(dataset, query)
    text = filters.form.cleaned_data.pop("q", "")
    ids = fetch_ids(filters.qs)
    return (ids[np.isin(ids, fetch_raw_ids(images_with_text(text)))] if text else ids).tolist()


def valid_filters(dataset: Dataset, query: Mapping[str, Any]) -> ImageFilter:
    filters = ImageFilter(query, dataset.images.all())
    if not filters.is_valid():
        faults = (
            f"{filters.form[name].label}: {' '.join(errors)}" for name, errors in filters.errors.items()
        )
        raise MocoError(f"The filter is not valid. {' '.join(faults)}")
    return filters
