from django.db import models

from datasets.models.captions import Caption
from datasets.models.dataset import Dataset, User
from datasets.models.images import Image


class Activity(models.Model):
    """One piece of bulk work, or one fix, which can be undone as a whole."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="activities")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    title = models.TextField()
    image_count = models.IntegerField(default=0)
    caption_count = models.IntegerField(default=0)
    is_split = models.BooleanField(default=False, db_default=False)  # and so nobody's work on any one image
    created_at = models.DateTimeField(auto_now_add=True)
    undone_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    undone_at = models.DateTimeField(null=True)
    spared = models.IntegerField(default=0)  # changes that the undoing left, as they were edited since


class Change(models.Model):
    """The field values of one caption or image before and after an activity."""

    activity = models.ForeignKey(Activity, models.CASCADE, related_name="changes")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    caption = models.ForeignKey(Caption, models.CASCADE, null=True, related_name="+")
    before = models.JSONField()
    after = models.JSONField()
    undone = models.BooleanField(default=False)


class FindingKind(models.TextChoices):
    """In the worklist's order: what does most harm comes first."""

    SPLIT_LEAK = "split_leak", "Leaks between splits"
    DUPLICATE = "duplicate", "Identical images"
    NEAR_DUPLICATE = "near_duplicate", "Near-identical images"
    CAPTION_MISMATCH = "caption_mismatch", "Captions that do not fit"
    DOUBTFUL_DETAIL = "doubtful_detail", "Details that may be wrong"
    WRONG_LABEL = "wrong_label", "Labels that look wrong"
    MISSING_LABEL = "missing_label", "Suggested classes"
    CAPTION_OUTLIER = "caption_outlier", "Captions unlike the rest"
    DUPLICATE_CAPTION = "duplicate_caption", "Repeated captions"
    ALIKE_CAPTIONS = "alike_captions", "Captions that all say one thing"
    SPELLING = "spelling", "Likely typos"
    AVOIDED_PHRASE = "avoided_phrase", "Phrases to avoid"
    CAPTION_LENGTH = "caption_length", "Too short or long"
    FEW_CAPTIONS = "few_captions", "Too few captions"
    BLANK = "blank", "Blank images"
    DARK = "dark", "Dark images"
    BLURRED = "blurred", "Blurred images"
    TINY = "tiny", "Tiny images"


class FindingState(models.TextChoices):
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"


class Finding(models.Model):
    Kind = FindingKind
    State = FindingState

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="findings", db_index=False)
    kind = models.CharField(max_length=20, choices=FindingKind)
    key = models.CharField(max_length=64)  # the same in every audit, so that a dismissal lasts
    score = models.FloatField()  # higher is worse, within a kind
    message = models.TextField()
    images = models.ManyToManyField(Image, related_name="findings")
    # `captions`: [id, digest of its text] pairs; `word`, `correction`; `links`: pairs of hashes that matched
    evidence = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=FindingState, default=FindingState.OPEN)
    fix = models.ForeignKey(Activity, models.SET_NULL, null=True, related_name="findings")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "key"], name="one_finding_a_key")]
        indexes = [models.Index(fields=["dataset", "state", "kind", "-score"], name="finding_worklist")]


class Layout(models.Model):
    """Where each image lies on the dataset's map."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="layout")
    points = models.BinaryField()  # see datasets.filtering.map_layout
    clusters = models.JSONField(default=list)  # each has a `name`, `x`, `y` and `images`
    made_at = models.DateTimeField(auto_now=True)


class Selection(models.Model):
    """What an address of the grid stands for: some images, or an uploaded picture to search by."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="selections", db_index=False)
    key = models.CharField(max_length=32, unique=True)
    images = models.TextField(blank=True)  # see datasets.filtering.selections.pack_ids
    picture = models.TextField(blank=True)  # a small JPEG, in base64
    created_at = models.DateTimeField(auto_now_add=True)
