from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST, require_safe

from datasets.claims.selectors.queue import next_returned_caption
from datasets.core.languages import is_right_to_left
from datasets.core.permissions import current_user, dataset_page, visible_datasets
from datasets.core.spelling import glossary_words, misspellings, preferred_terms
from datasets.core.views import parse_id
from datasets.core.wording_rules import listed_phrases
from datasets.editor.selectors import dataset_sentences, usual_words
from datasets.guidelines.selectors import guidelines_for
from datasets.guidelines.views import guidelines_response
from datasets.labels.wording import written_names
from datasets.models import Dataset, User

EDITOR_ROUTES: dict[str, str] = {"phrasesUrl": "phrases"}  # the apps above add theirs; each takes the slug


@dataset_page()
@require_safe
@never_cache
@ensure_csrf_cookie
def editor(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    glossary = preferred_terms(dataset.glossary)
    user = current_user(request)
    if (guidelines := guidelines_for(dataset, user)).is_unread:
        return guidelines_response(request, guidelines, before_editor=True)
    config = {
        "storageKey": _storage_key(dataset, user),
        "userId": user.pk,
        "claimsUrl": reverse("api-claims", args=[dataset.slug]),
        "spellingUrl": dataset.checks_spelling and reverse("spelling", args=[dataset.slug]),
        **{name: reverse(route, args=[dataset.slug]) for name, route in EDITOR_ROUTES.items()},
        "renewSeconds": min(60, dataset.claim_minutes * 20),
        "minWords": dataset.min_words,
        "maxWords": dataset.max_words,
        "maxLength": settings.MOCO_MAX_CAPTION_LENGTH,
        "usualWords": usual_words(dataset),
        "glossary": glossary,
        "avoidedPhrases": listed_phrases(dataset.avoided_phrases),
        "classNames": written_names(dataset),
        "blur": dataset.blur_images,
        "hasReturnedWork": next_returned_caption(dataset, user) is not None,
    }
    return render(
        request,
        "editor/editor.html",
        {
            "dataset": dataset,
            "config": config,
            "glossary": glossary,
            "direction": "rtl" if is_right_to_left(dataset.language) else "auto",
            "has_guidelines": not guidelines.is_empty,
        },
    )


def _storage_key(dataset: Dataset, user: User) -> str:
    # The time tells this dataset from one with the same id in an earlier database at this address.
    return f"moco:{dataset.pk}@{dataset.created_at.timestamp():.0f}:{user.pk}"


@require_safe
@never_cache
def editors(request: HttpRequest) -> HttpResponse:
    """List where the person's editors keep their work, so that any page can send what is left there."""
    user = current_user(request)
    found = [
        {
            "storageKey": _storage_key(dataset, user),
            "name": dataset.name,
            "url": reverse("editor", args=[dataset.slug]),
        }
        for dataset in visible_datasets(user)
    ]
    return JsonResponse({"editors": found})


@dataset_page()
@require_POST
def spelling(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    text = request.POST.get("text", "")[: settings.MOCO_MAX_CAPTION_LENGTH]
    return JsonResponse(misspellings(text, glossary_words(dataset.glossary)))


@dataset_page()
@require_safe
def phrases(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    sentences, last = dataset_sentences(dataset, parse_id(request.GET.get("after", "")))
    return JsonResponse({"sentences": sentences, "last": last})
