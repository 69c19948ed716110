from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from moco_common.languages import is_unspaced, main_language


class Role(models.TextChoices):
    """The roles, in rising order of what they allow."""

    ANNOTATOR = "annotator"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=10, choices=Role, default=Role.ANNOTATOR)
    is_active = models.BooleanField(default=True)
    # Raising these voids the person's sessions, and their password links.
    session_number = models.PositiveIntegerField(default=0, db_default=0)
    link_number = models.PositiveIntegerField(default=0, db_default=0)
    inbox_read_at = models.DateTimeField(null=True, blank=True)

    USERNAME_FIELD = "username"
    objects: ClassVar[BaseUserManager] = BaseUserManager()

    def get_session_auth_hash(self) -> str:
        return super().get_session_auth_hash() + str(self.session_number or "")

    def has_role(self, min_role: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(min_role)

    def has_role_in(self, min_role: str, slug: str) -> bool:
        """Say whether the person may now act in this role in a dataset. An empty slug names none."""
        if not (self.is_active and self.has_role(min_role)):
            return False
        return self.is_admin or not slug or self.datasets.filter(slug=slug).exists()

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def can_review(self) -> bool:
        return self.has_role(Role.REVIEWER)


class Split(models.TextChoices):
    TRAIN = "train", "train"
    VAL = "val", "val"
    TEST = "test", "test"
    UNASSIGNED = "unassigned", "unassigned"


LEARNING_SPLITS = (Split.TRAIN, Split.UNASSIGNED)  # teams caption first and split later


class QueueOrder(models.TextChoices):
    IMPORTED = "imported", "As imported"
    RANDOM = "random", "Random"
    VARIED = "varied", "Most varied first"
    UNSURE = "unsure", "Least confident first"


class Style(models.TextChoices):
    SENTENCE = "sentence", "One sentence"
    PARAGRAPH = "paragraph", "A paragraph"


WORD_LIMITS = {Style.SENTENCE: (4, 40), Style.PARAGRAPH: (20, 150)}  # the fewest and the most, by default


def default_blind_splits() -> list[str]:
    return [Split.TEST.value]


class Dataset(models.Model):
    slug = models.SlugField(max_length=80, unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    synthetic = models.BooleanField(default=False)
    members = models.ManyToManyField(User, related_name="datasets", blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # The dataset whose images this one has. See datasets.core.copies.
    source = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="derived")
    shows_source_captions = models.BooleanField(default=False, db_default=False)
    # A blank language is taken for English.
    language = models.CharField(max_length=20, blank=True, default="", db_default="")
    style = models.CharField(
        max_length=10, choices=Style, default=Style.SENTENCE, db_default=Style.SENTENCE.value
    )

    # Call slots.recount() on every image after changing this.
    captions_per_image = models.PositiveSmallIntegerField(
        default=5, validators=[MinValueValidator(1), MaxValueValidator(100)]
    )
    distinct_authors = models.BooleanField(default=True)
    claim_minutes = models.PositiveSmallIntegerField(default=15, validators=[MinValueValidator(1)])
    blind_splits = models.JSONField(default=default_blind_splits, blank=True)
    review_percent = models.PositiveSmallIntegerField(default=0, validators=[MaxValueValidator(100)])
    # About one prefilled suggestion in this many is an attention check. 0 turns them off.
    check_every = models.PositiveSmallIntegerField(
        default=0, db_default=0, validators=[MaxValueValidator(100)]
    )
    queue_order = models.CharField(max_length=20, choices=QueueOrder, default=QueueOrder.IMPORTED)
    queue_sorted_at = models.DateTimeField(null=True, blank=True)

    guidelines = models.TextField(blank=True)
    guidelines_version = models.PositiveIntegerField(default=0, db_default=0)  # 0 until there are any
    glossary = models.TextField(blank=True)
    avoided_phrases = models.TextField(blank=True, db_default="", default="")  # one on each line
    min_words = models.PositiveSmallIntegerField(default=4)
    max_words = models.PositiveSmallIntegerField(default=40)
    check_spelling = models.BooleanField(default=True)
    blur_images = models.BooleanField(default=False)

    # What exports say about the dataset.
    licence = models.CharField(max_length=300, blank=True, db_default="")
    authors = models.TextField(blank=True, db_default="")
    citation = models.TextField(blank=True, db_default="")
    collection_method = models.TextField(blank=True, db_default="")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.slug])

    @property
    def origin(self) -> "Dataset":
        """The dataset that the images were imported into."""
        return self.source.origin if self.source else self

    @property
    def is_english(self) -> bool:
        return main_language(self.language) in ("", "en")

    @property
    def has_paragraphs(self) -> bool:
        return self.style == Style.PARAGRAPH

    @property
    def checks_spelling(self) -> bool:
        """The dictionary is English. In another language, only people's own browsers check."""
        return self.check_spelling and self.is_english

    @property
    def has_a_space_between_words(self) -> bool:
        """Say whether the database can count a caption's words by its spaces."""
        return not (self.has_paragraphs or is_unspaced(self.language))

    def has_captions_in(self, split: str) -> bool:
        return self.images.filter(split=split, excluded=False, caption_count__gt=0).exists()


class Snapshot(models.Model):
    """A frozen dataset. Its rows are in a file; datasets.snapshots writes and reads it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="snapshots")
    number = models.PositiveIntegerField()  # counts from 1 in each dataset
    name = models.CharField(max_length=200, blank=True)
    content_hash = models.CharField(max_length=64)
    counts = models.JSONField(default=dict)  # split: {"images", "captioned", "captions"}
    purged_images = models.PositiveIntegerField(default=0)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_snapshot_a_number")]

    def __str__(self) -> str:
        return f"Snapshot {self.number}" + (f" ({self.name})" if self.name else "")

    @property
    def file_name(self) -> str:
        return f"snapshots/{self.dataset_id}/{self.content_hash}.jsonl.gz"


class Release(models.Model):
    """A snapshot with a version, and with all that its exports say about the dataset. It never changes."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="releases", db_index=False)
    snapshot = models.ForeignKey(Snapshot, models.CASCADE, related_name="releases")
    version = models.CharField(max_length=40)
    notes = models.TextField(blank=True)
    details = models.JSONField()  # the fields of datasets.releases.services.Details
    previous_version = models.CharField(max_length=40, blank=True)
    changes = models.JSONField(default=dict)  # since that release: how many there were of each kind
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["dataset", "version"], name="one_release_a_version")]

    def __str__(self) -> str:
        return f"Release {self.version}"
