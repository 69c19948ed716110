from django.db import models


class KnowledgeEntry(models.Model):
    """Sentences about a label, shared by all datasets. They are training text, and never captions."""

    class Origin(models.IntegerChoices):
        """Filling the store never replaces an entry of a higher origin."""

        WORDNET = 1
        WIKIPEDIA = 2
        ADMIN = 3

    key = models.CharField(max_length=600, unique=True)  # `class_key` of the label
    label = models.CharField(max_length=200)
    sentences = models.JSONField()
    source = models.CharField(max_length=2000, blank=True)
    licence = models.CharField(max_length=200, blank=True)
    origin = models.PositiveSmallIntegerField(choices=Origin)

    class Meta:
        ordering = ["key"]


class WikipediaPage(models.Model):
    """What Wikipedia answered for a title. It is never asked again."""

    title = models.CharField(max_length=200, unique=True)
    sentences = models.JSONField()  # none for a missing page, or one that only lists meanings
    url = models.CharField(max_length=2000, blank=True)
