from datasets.models.captions import Caption, Origin, Revision
from datasets.models.claims import Assignment, Claim, Flag
from datasets.models.curation import Activity, Change, Finding, Layout, Selection
from datasets.models.dataset import Dataset, Release, Role, Snapshot, Split, User
from datasets.models.discussion import (
    Comment,
    GuidelineExample,
    GuidelineReading,
    GuidelineVersion,
    Recipient,
)
from datasets.models.images import Attribute, Batch, Image, Label
from datasets.models.imports import ClassList, LabelWording, Supply, UploadedFile, WaitingEntry
from datasets.models.suggestions import Neighbourhood, Suggestion, Vector
from datasets.models.tallies import CaptionFit, ReviewDay, StoredCount, WorkDay
