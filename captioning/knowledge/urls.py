from django.urls import path

from captioning.knowledge import pages
from datasets.annotation.views import EDITOR_ROUTES

EDITOR_ROUTES["knowledgeUrl"] = "knowledge-labels"

urlpatterns = [
    path("datasets/<slug:slug>/models/knowledge/", pages.knowledge_page, name="knowledge"),
    path("datasets/<slug:slug>/models/knowledge/fill/", pages.fill_knowledge, name="knowledge-fill"),
    path(
        "datasets/<slug:slug>/models/knowledge/download/", pages.download_knowledge, name="knowledge-download"
    ),
    path("datasets/<slug:slug>/models/knowledge/labels/", pages.label_knowledge, name="knowledge-labels"),
]
