"""Making a dataset for another kind of caption of the same images."""

from django.db import transaction

from datasets.core.languages import language_name
from datasets.core.services import create_dataset, free_slug
from datasets.derived.options import DeriveOptions
from datasets.models import Dataset, LabelWording
from datasets.models.dataset import WORD_LIMITS, Style
from moco_common.errors import MocoError
from moco_common.languages import language_code

# These are about the images, or keep a test split honest. All else starts afresh.
_INHERITED = ["synthetic", "blind_splits", "blur_images", "licence"]


@transaction.atomic
def derived_dataset(*, source: Dataset, slug: str, options: DeriveOptions) -> Dataset:
    """Return the dataset of this slug, which is new or was derived from `source` earlier."""
    language = language_code(options.language)
    if existing := Dataset.objects.filter(slug=slug).first():
        if existing.source_id != source.pk:
            raise MocoError(f"There is already a dataset {slug}, and it is not derived from {source.slug}.")
        if language not in ("", existing.language) or options.style not in ("", existing.style):
            raise MocoError(
                f"{slug} is already derived from {source.slug}, for another language or style. "
                "Choose another name, or change those in its settings."
            )
        return existing

    language = language or source.language
    style = options.style or source.style
    is_translation = language_name(language or "en") != language_name(source.language or "en")
    differences = [language_name(language)] if is_translation else []
    if style != source.style:
        differences.append(f"{style}s")
    min_words, max_words = WORD_LIMITS[Style(style)]
    derived = create_dataset(
        name=f"{source.name[:150]} ({', '.join(differences)})" if differences else slug,
        slug=slug,
        source=source,
        language=language,
        style=style,
        min_words=min_words,
        max_words=max_words,
        captions_per_image=1,
        shows_source_captions=is_translation,
        **{field: getattr(source, field) for field in _INHERITED},
    )
    if wording := LabelWording.objects.filter(dataset=source).values("template", "counting", "names").first():
        LabelWording.objects.create(dataset=derived, **wording)
    return derived


def suggested_slug(source: Dataset, options: DeriveOptions) -> str:
    """Return a slug such as birds-de or birds-long, which no unrelated dataset has."""
    parts = [source.slug[:60]]
    if options.language not in ("", source.language):
        parts.append(options.language.lower())
    if options.style and options.style != source.style:
        parts.append("long" if options.style == Style.PARAGRAPH else "short")
    slug = "-".join(parts)
    # It goes by the source's slug, because the source of an import's preview is not saved yet.
    is_made = Dataset.objects.filter(slug=slug, source__slug=source.slug).exists()
    return slug if is_made else free_slug(slug)
