"""The statistics page, on which every bar and word links to its images."""

import math
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from datasets.core.permissions import dataset_page
from datasets.core.tables import Table, download
from datasets.core.views import chart_of
from datasets.models import Dataset, Role, Split
from datasets.statistics.selectors import SplitRow, Statistics

CLOUD_WORDS = 120
MAX_BARS = 15
MAX_LABELS = 100
MAX_DOTS = 1000

Link = Callable[..., str]


@dataset_page(Role.REVIEWER)
@require_safe
def statistics_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    grid = reverse("images", args=[dataset.slug])

    def link(**filters: object) -> str:
        return f"{grid}?{urlencode({**filters, 'status': 'included'})}"

    figures = Statistics(dataset)
    charts = [chart for chart in _charts(figures, link) if any(one["points"] for one in chart["series"])]
    if name := request.GET.get("download"):
        return _download(figures, charts, name)
    splits = figures.splits()
    context = {
        "every": figures.every,
        "images": sum(row.images for row in splits),
        "captions": sum(row.captions for row in splits),
        "vocabulary": len(figures.words),
        "used_once": sum(uses == 1 for uses in figures.words.values()),
        "splits": splits,
        "agreement": figures.agreement(),
        "cloud": _cloud(figures, link),
        "charts": charts,
    }
    return render(request, "statistics/statistics.html", context)


def _cloud(figures: Statistics, link: Link) -> list[dict[str, Any]]:
    words = figures.commonest_words(CLOUD_WORDS)
    return [{"word": word, "uses": uses, "url": link(q=f'"{word}"')} for word, uses in words]


def _download(figures: Statistics, charts: list[dict[str, Any]], name: str) -> HttpResponse:
    """Return the numbers behind one figure as CSV. `name` is its title as a slug."""
    tables = {slugify(chart["title"]): _chart_table(chart) for chart in charts}
    tables["image-sizes"] = Table(["Width", "Height", "Images"], figures.sizes(None))
    tables["word-cloud"] = Table(["Word", "Uses"], figures.commonest_words(None))
    tables["splits"] = Table(SplitRow._fields, figures.splits())
    if name not in tables:
        raise Http404
    return download(tables[name], name, "csv")


def _chart_table(chart: dict[str, Any]) -> Table:
    rows = [
        [series["name"], point["x"], point["y"]] for series in chart["series"] for point in series["points"]
    ]
    return Table(["Series", chart["x"], chart["y"]], rows)


def _charts(figures: Statistics, link: Link) -> list[dict[str, Any]]:
    words = [
        {"x": word, "y": uses, "url": link(q=f'"{word}"')} for word, uses in figures.commonest_words(MAX_BARS)
    ]
    counts = [
        {"x": captions, "y": images, "url": link(count=captions)}
        for captions, images in figures.caption_counts()
    ]
    labels = [
        {"x": name, "y": images, "url": link(label=name)} for name, images in figures.labels(MAX_LABELS)
    ]
    return [
        _lengths(figures, link),
        _sizes(figures, link),
        chart_of("column", "Captions for each image", "Captions", "Images", counts),
        chart_of("bar", "Commonest words", "Word", "Uses", words),
        chart_of("bar", "Labels", "Label", "Images", labels),
    ]


def _sizes(figures: Statistics, link: Link) -> dict[str, Any]:
    """A dot's area grows with the number of images of its size."""
    sizes = figures.sizes(MAX_DOTS)
    points = [
        {
            "x": width,
            "y": height,
            "radius": 3 + 9 * math.sqrt((images - 1) / sizes[0][2]),
            "label": f"{width:,} × {height:,}: {images:,}",
            "url": link(width=width, height=height),
        }
        for width, height, images in sizes
    ]
    return chart_of("scatter", "Image sizes", "Width in pixels", "Height in pixels", points)


def _lengths(figures: Statistics, link: Link) -> dict[str, Any]:
    """In percent, so that splits of different sizes can be compared."""
    counted = {split: figures.texts[split].lengths for split in Split.values if figures.texts[split].lengths}
    lengths = sorted({length for by_length in counted.values() for length in by_length})
    series = [
        {
            "name": split,
            "points": [
                {
                    "x": length,
                    "y": 100 * by_length[length] / by_length.total(),
                    "url": link(words=length, split=split),
                }
                for length in lengths
            ],
        }
        for split, by_length in counted.items()
    ]
    return chart_of("column", "Caption lengths", "Words", "% of captions", []) | {"series": series}
